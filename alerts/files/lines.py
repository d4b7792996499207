"""JSON Lines that stay in the chunk they came in, until somebody asks for one."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import chain, pairwise
from typing import overload

import numpy as np
from numpy.typing import NDArray

_OPEN, _CLOSE, _RETURN = b"{}\r"


class Lines(Sequence[bytes]):
    """Line `i` is `data[offsets[i]:offsets[i + 1]]`, with its end."""

    def __init__(self, data: bytes, offsets: NDArray[np.int64]) -> None:
        self.data, self.offsets = data, offsets

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[bytes]:
        return (self.data[start:end] for start, end in pairwise(self.offsets.tolist()))

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> "Lines": ...
    def __getitem__(self, index: int | slice) -> "bytes | Lines":
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            return Lines(self.data, self.offsets[start : max(start, stop) + 1])
        return self.data[self.offsets[:-1][index] : self.offsets[1:][index]]


def whole_lines(data: bytes, longest: int) -> Lines | None:
    """The lines that have ended, if each begins and ends as an object does and none is too long."""
    raw = np.frombuffer(data, np.uint8)
    offsets = np.fromiter(chain([0], map(len, BytesIO(data))), np.int64).cumsum()
    offsets = offsets if data.endswith(b"\n") or not data else offsets[:-1]
    if np.diff(offsets, append=len(data)).max() > longest or (raw[offsets[:-1]] != _OPEN).any():
        return None
    last = offsets[1:] - 2
    closed = raw[last - (raw[last] == _RETURN)] == _CLOSE
    return Lines(data, offsets) if closed.all() else None
