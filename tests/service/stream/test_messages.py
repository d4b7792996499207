"""aiokafka reads from our batches the messages that were packed."""

import random
from zlib import crc32

import numpy as np
from aiokafka.record.memory_records import MemoryRecords

from encoders.text import Text
from service.stream.messages import Messages, PackedBatch


def messages_of(pairs, rows):
    return Messages(*map(Text.of, zip(*pairs, strict=True)), np.array(rows))


def unpacked(messages, limit=1 << 30):
    pairs = []
    while messages:
        packed = PackedBatch(messages, limit, 1234)
        packed._set_producer_state(5, 6, 7)
        batch = MemoryRecords(packed.to_bytes()).next_batch()
        assert batch.validate_crc()
        assert (batch.producer_id, batch.producer_epoch, batch.base_sequence) == (5, 6, 7)
        records = list(batch)
        assert [(r.offset, r.timestamp) for r in records] == [
            (n, 1234) for n in range(len(records))
        ]
        assert batch.next_offset == len(records) == packed.record_count()
        assert packed.size() <= limit or len(records) == 1
        pairs += [(record.key, record.value) for record in records]
        messages = messages[len(records) :]
    return pairs


def test_batches_hold_every_message_in_order_within_their_limit():
    draw = random.Random(0)
    for _ in range(100):
        sizes = draw.choices([0, 1, 63, 64, 500, 8191, 8192], k=draw.choice([1, 10, 200]))
        pairs = [(draw.randbytes(draw.choice([1, 32, 70])), draw.randbytes(size)) for size in sizes]
        rows = draw.sample(range(len(pairs)), draw.randint(1, len(pairs)))
        limit = draw.choice([100, 9000, 900_000])
        assert unpacked(messages_of(pairs, rows), limit) == [pairs[row] for row in rows]


def test_messages_of_several_texts_are_joined_in_order():
    first = messages_of([(b"a", b"1"), (b"b", b"2"), (b"c", b"3")], [2, 0])
    assert unpacked(Messages.joined([first[1:], first[:1]])) == [(b"a", b"1"), (b"c", b"3")]
    joined = Messages.joined([first, Messages.one(b"d", b"4")])
    assert unpacked(joined) == [(b"c", b"3"), (b"a", b"1"), (b"d", b"4")]


def test_a_key_decides_its_partition():
    pairs = [(b"%d" % number, b"") for number in range(50)]
    spread = messages_of(pairs, range(50)).spread(3)
    assert {number: unpacked(own) for number, own in spread.items()} == {
        number: [pair for pair in pairs if crc32(pair[0]) % 3 == number] for number in range(3)
    }
