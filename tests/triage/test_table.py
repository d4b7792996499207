"""The kernels' hash table holds what a dict would."""

import random

import numpy as np

from triage.context.table import Table, is_full, read, row_type, write


def test_it_finds_every_key_and_no_other_as_it_grows():
    draw, table, held = random.Random(0), Table.of(np.zeros(0, row_type())), {}

    def key():
        # Many share both their first slot and their tag.
        return np.uint64(draw.randrange(1, 60) << 40 | draw.randrange(30) << 20 | draw.randrange(2))

    for number in range(1, 4000):
        if is_full(table):
            table, expired, crowded_out = table.with_room(10**6)
            assert len(expired) == len(crowded_out) == 0
        written, time = key(), draw.randrange(1000)
        write(table, written, time, number)
        held[written] = max(time, held.get(written, (0, 0))[0]), number
        row = read(table, sought := key())
        assert (row["time"], row["touched"]) == held.get(sought, (0, 0))
    assert sorted(table.rows["key"]) == sorted(held)
