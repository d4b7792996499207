"""A fetch, read by column and inflated in pieces, gives the records that aiokafka gives."""

import random
import tracemalloc
from contextlib import suppress
from hashlib import sha256

import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from service.stream import compression, fetches
from service.stream.compression import CutValue
from service.stream.fetches import FetchedRuns
from service.stream.records import Records
from tests.servers.batches import batch_of, compressed_batch, sealed

STAMPED_BY_BROKER, TRANSACTIONAL, MARKER = 1 << 3, 1 << 4, 3 << 4


def ours(data, aborted=(), offset=0):
    for run in FetchedRuns(data, aborted, offset):
        yield from run


def aiokafkas(data):
    batches = MemoryRecords(data)
    while batches.has_next():
        yield from batches.next_batch()


def plain(*values, **options):
    return batch_of([(None, value, []) for value in values], **options)


def facts(record):
    value = record.value or b""
    whole = (len(value), sha256(value).hexdigest())
    if isinstance(value, CutValue):
        whole = (value.size, value.sha256)
    headers = [(name, text or b"") for name, text in record.headers]
    return record.offset, record.timestamp, value[:100], whole, headers


@pytest.mark.parametrize("codec", range(5))
def test_pieces_give_the_same_records_as_the_whole(codec, monkeypatch):
    monkeypatch.setattr(compression, "PIECE_BYTES", 2000)
    monkeypatch.setattr(fetches, "RUN_RECORDS", 7)
    draw, cut = random.Random(codec), 0

    def field(*sizes):
        size = draw.choice([None, 0, *(draw.randrange(size) for size in sizes)])
        return None if size is None else (draw.randbytes(8) * size)[:size]

    def record():
        headers = [("customer", field(9))] * draw.randrange(3)
        return field(20, 2500), field(100, 1000, 2100, 9000), headers

    for _ in range(60):
        batches = [[record() for _ in range(draw.randrange(1, 30))] for _ in range(3)]
        data = b"".join(
            batch_of(records, draw.choice([0, codec]), 100 * at, flags=STAMPED_BY_BROKER * (at % 2))
            for at, records in enumerate(batches)
        )
        # A fetch may end in the middle of a batch.
        data = data[: len(data) - draw.choice([0, 20])]
        offset = draw.choice([0, 9, 130])
        whole = [facts(record) for record in aiokafkas(data) if record.offset >= offset]
        joined = Records.joined(list(FetchedRuns(data, (), offset)))
        assert list(map(facts, ours(data, (), offset))) == list(map(facts, joined)) == whole
        cut += sum(isinstance(record.value, CutValue) for record in joined)
    assert bool(cut) == bool(codec)


@pytest.mark.parametrize("codec", [1, 3, 4])
def test_a_batch_is_never_whole_in_memory(codec):
    values = [b"A" * 500_000] * 60 + [b"B" * 30_000_000]
    data = plain(*values, codec=codec)
    list(ours(plain(b"compiled")))
    tracemalloc.start()
    try:
        records = ours(data)
        sizes = [getattr(record.value, "size", len(record.value)) for record in records]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert sizes == [len(value) for value in values]
    assert peak < 16 << 20


@pytest.mark.parametrize("size", [10, 1_500_000, 3_000_000])
@pytest.mark.parametrize("declared", [0, 2, 4])
def test_a_wrong_count_of_records_is_an_error(size, declared):
    data = bytearray(compressed_batch([b"x" * size] * 3))
    data[57:61] = declared.to_bytes(4)
    with pytest.raises(CorruptRecordException):
        list(ours(sealed(data)))


def test_aborted_records_and_markers_are_passed_over():
    parts = [
        plain(b"aborted", base=0, producer=7, flags=TRANSACTIONAL),
        plain(b"another's", base=1, producer=8, flags=TRANSACTIONAL),
        plain(b"aborted too", base=2, producer=7, flags=TRANSACTIONAL),
        plain(b"", base=3, producer=7, flags=MARKER),
        plain(b"committed", base=4, producer=7, flags=TRANSACTIONAL),
        plain(b"", base=5, producer=7, flags=MARKER),
        plain(b"aborted again", base=6, producer=7, flags=TRANSACTIONAL),
    ]
    runs = FetchedRuns(b"".join(parts), [(7, 6), (7, 0)], 0)
    assert [record.value for run in runs for record in run] == [b"another's", b"committed"]
    assert runs.next_fetch_offset == 7


def test_a_damaged_batch_is_an_error_after_the_records_before_it():
    damaged = plain(b"second", base=1).replace(b"second", b"secant")
    runs = FetchedRuns(plain(b"first") + damaged + plain(b"third", base=2), (), 0)
    assert [record.value for record in next(runs)] == [b"first"]
    with pytest.raises(CorruptRecordException):
        next(runs)
    assert (list(runs), runs.next_fetch_offset) == ([], 1)


@pytest.mark.parametrize("codec", [0, 1])
def test_a_log_in_the_format_before_kafka_0_11_is_read(codec):
    builder = LegacyRecordBatchBuilder(1, codec, 1 << 20)
    builder.append(0, 5, None, b"old")
    data = bytes(builder.build()) + plain(b"new", base=1)
    assert [(record.offset, record.value) for record in ours(data)] == [(0, b"old"), (1, b"new")]


def test_no_malformed_batch_is_read_outside_itself():
    draw, refused = random.Random(0), 0
    sound = batch_of([(b"key", b"value %d" % n, [("name", b"text")]) for n in range(4)])
    for _ in range(3000):
        data = bytearray(sound)
        for _ in range(draw.randrange(1, 4)):
            data[draw.randrange(57, len(data))] = draw.choice([0, 1, 127, 255, draw.randrange(256)])
        refused += 1
        with suppress(CorruptRecordException):
            for run in FetchedRuns(sealed(data) + plain(b"outside")[:-1], (), 0):
                places = run.table[:, 2:].ravel().tolist()
                assert [61, *places, len(data)] == sorted([61, *places, len(data)])
                assert all(b"outside" not in record.value for record in run)
            refused -= 1
    assert 0 < refused < 3000
