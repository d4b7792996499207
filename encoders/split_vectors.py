"""A batch's vectors, each in two parts: one that other alerts share, and the rest.

Most of a request's buckets come from its headers, and a client sends the same ones every time. So
a sum over that part is made once for each run of alerts that share it.
"""

from typing import NamedTuple

import numpy as np

from encoders.features import BLANK, Windows
from encoders.fields.repeats import find_repeats
from encoders.kernel import Bools, Bytes, Floats, Ints, inlined, kernel
from encoders.lanes import BLOCK, copy_block
from encoders.vectors import BUCKETS, Buckets, Vectors, take_rows

_U = np.uint64
_STEP = BLOCK // 2
_SHARED = 255
"""The stamp of a shared part's buckets. The stamps of alerts rise, and stay below it."""


class BucketParts(NamedTuple):
    """Alert `i` has the buckets of the rows `shared[i]` and `own[i]`. None is in both."""

    rows: Windows
    shared: Ints
    own: Ints

    def whole(self) -> Windows:
        """A row for each alert."""
        bounds, buckets = self.rows.take(np.column_stack([self.shared, self.own]).ravel())
        return Windows(bounds[::2].copy(), buckets)


class SplitVectors(NamedTuple):
    """Vector `i` is the rows `shared[i]` and `own[i]` of a `Vectors`, times `scales[i]`."""

    bounds: Ints
    buckets: Buckets
    values: Floats
    shared: Ints
    own: Ints
    scales: Floats

    @classmethod
    def weighed(cls, parts: BucketParts, idf: Floats) -> "SplitVectors":
        """Presence times IDF, scaled to unit length."""
        values, squares = _weights(*parts.rows, idf)
        scales = 1 / np.sqrt(squares.take(parts.shared) + squares.take(parts.own))
        return cls(*parts.rows, values, parts.shared, parts.own, scales)

    @classmethod
    def sharing_nothing(cls, vectors: Vectors) -> "SplitVectors":
        bounds, count = np.append(vectors.bounds, vectors.bounds[-1]), vectors.rows
        rows = np.full(count, count), np.arange(count)
        return cls(bounds, vectors.buckets, vectors.values, *rows, np.ones(count, np.float32))

    def turns(self, rows: Ints) -> Ints:
        """Places in `rows`, in an order that makes neighbours of those that share a part."""
        return np.argsort(self.own.take(rows))

    def whole(self) -> Vectors:
        rows = np.column_stack([self.shared, self.own]).ravel()
        bounds, buckets = take_rows(self.bounds, self.buckets, rows)
        values = take_rows(self.bounds, self.values, rows)[1]
        values *= np.repeat(self.scales, np.diff(bounds[::2]))
        return Vectors(bounds[::2].copy(), buckets, values)


def parts_of(windows: Windows, bag_bounds: Ints, members: Ints, common: Bools) -> BucketParts:
    """The buckets of each bag's windows, each once. Its `common` windows make its shared part."""
    spelt, ends, rest_bounds, rest = _sort_members(bag_bounds, members, common)
    tags = np.zeros(len(ends) - 1, np.uint64)
    _, kinds = find_repeats(spelt.view(np.uint8), 8 * ends[:-1], 8 * ends[1:], tags)
    order = np.argsort(kinds.astype(np.uint16), kind="stable")
    bounds, buckets, shared, own = _unite(*windows, ends, spelt, rest_bounds, rest, kinds, order)
    return BucketParts(Windows(bounds, buckets), shared, own)


@kernel
def _sort_members(bounds: Ints, members: Ints, common: Bools) -> tuple[Ints, Ints, Ints, Ints]:
    """The common members and each bag's bounds among them; then the bounds and the others."""
    commons, others = np.zeros(len(members) + 1, np.int64), np.empty(len(members) + 1, np.int64)
    common_bounds, count = np.zeros_like(bounds), 0
    for bag in range(len(bounds) - 1):
        for at in range(_U(bounds[bag]), _U(bounds[bag + 1])):
            commons[_U(count)] = others[at - _U(count)] = members[at]
            count += common[_U(members[at])]
        common_bounds[bag + 1] = count
    return commons, common_bounds, bounds - common_bounds, others


@kernel
def _unite(
    bounds: Ints,
    buckets: Buckets,
    common_bounds: Ints,
    commons: Ints,
    other_bounds: Ints,
    others: Ints,
    kinds: Ints,
    order: Ints,
) -> tuple[Ints, Buckets, Ints, Ints]:
    padded, most = np.concatenate((buckets, np.zeros(_STEP, np.uint16))), _STEP
    for window in commons[: common_bounds[-1]]:
        most += bounds[_U(window + 1)] - bounds[_U(window)]
    for window in others[: other_bounds[-1]]:
        most += bounds[_U(window + 1)] - bounds[_U(window)]
    out, ends = np.empty(most, np.uint16), np.zeros(2 * len(order) + 1, np.int64)
    shared, own = np.empty_like(kinds), np.empty_like(kinds)
    seen, kind, part, row = np.zeros(BUCKETS, np.uint8), -1, 0, 0
    for turn, bag in enumerate(order):
        stamp = 1 + turn % (_SHARED - 1)
        for bucket in range(BUCKETS if stamp == 1 else 0):
            seen[bucket] = _SHARED if seen[bucket] == _SHARED else 0
        if kinds[bag] != kind:
            for at in range(_U(ends[part]), _U(ends[part + 1])):
                seen[out[at]] = 0
            span = common_bounds[bag], common_bounds[bag + 1]
            ends[row + 1] = _add(bounds, padded, commons, span, seen, _SHARED, out, ends[row])
            kind, part, row = kinds[bag], row, row + 1
        span = other_bounds[bag], other_bounds[bag + 1]
        ends[row + 1] = _add(bounds, padded, others, span, seen, stamp, out, ends[row])
        shared[bag], own[bag], row = part, row, row + 1
    return ends[: row + 1], out[: ends[row]], shared, own


@inlined
def _add(
    bounds: Ints,
    buckets: Buckets,
    windows: Ints,
    span: tuple[int, int],
    seen: Bytes,
    stamp: int,
    out: Buckets,
    size: int,
) -> int:
    """Append those buckets of some windows that have no stamp as high, and return the new size."""
    end = size
    # First all side by side, since the end of each short loop would be mispredicted.
    for member in range(_U(span[0]), _U(span[1])):
        start, stop = bounds[_U(windows[member])], bounds[_U(windows[member] + 1)]
        for copied in range(0, stop - start, _STEP):
            copy_block(buckets, start + copied, out, end + copied)
        end += stop - start
    for at in range(_U(size), _U(end)):
        bucket = out[at]
        out[_U(size)], before = bucket, seen[bucket]
        size += (before < stamp) | (bucket == BLANK)
        seen[bucket] = max(before, np.uint8(stamp))
    return size


@kernel
def _weights(bounds: Ints, buckets: Buckets, idf: Floats) -> tuple[Floats, Floats]:
    """Each bucket's weight, and each row's sum of squares."""
    values, squares = np.empty(len(buckets), np.float32), np.empty(len(bounds) - 1, np.float32)
    for row in range(len(squares)):
        start, end, total = _U(bounds[row]), _U(bounds[row + 1]), np.float32(0)
        for at in range(start, end):
            values[at] = idf[buckets[at]]
        for at in range(start, end):
            total += values[at] * values[at]
        squares[row] = total
    return values, squares
