"""Many byte strings in one array, which is how kernels take a batch."""

from collections import defaultdict
from collections.abc import Sequence, Sized
from itertools import accumulate, chain, count, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from encoders.kernel import Bytes, Ints
from encoders.vectors import take_rows

_Value = TypeVar("_Value")


class Text(NamedTuple):
    data: Bytes
    offsets: Ints
    """String `i` is `data[offsets[i]:offsets[i + 1]]`."""

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Text":
        return cls(np.frombuffer(bytearray().join(strings), np.uint8), _offsets(strings))

    @classmethod
    def of_strings(cls, strings: Sequence[str]) -> "Text":
        """In UTF-8. Where a character is a byte, all are encoded at once."""
        if (joined := "".join(strings)).isascii():
            return cls(np.frombuffer(bytearray(joined, "ascii"), np.uint8), _offsets(strings))
        return cls.of([string.encode("utf-8", "surrogatepass") for string in strings])

    @classmethod
    def joined(cls, texts: Sequence["Text"]) -> "Text":
        """The strings of one text after another."""
        starts = accumulate((len(text.data) for text in texts), initial=0)
        ends = [text.offsets[1:] + start for text, start in zip(texts, starts, strict=False)]
        return cls(np.concatenate([text.data for text in texts]), np.concatenate([[0], *ends]))

    def string(self, index: int) -> bytes:
        return self.data[self.offsets.item(index) : self.offsets.item(index + 1)].tobytes()

    def strings(self) -> list[bytes]:
        data, bounds = self.data.tobytes(), self.offsets.tolist()
        return [data[start:end] for start, end in pairwise(bounds)]

    def take(self, rows: Ints) -> "Text":
        """The first strings in their order are not copied, unless that would keep many more."""
        count, offsets = len(rows), self.offsets
        in_order = count and rows[-1] == count - 1 and (np.diff(rows) == 1).all()
        if in_order and 2 * offsets[count] >= offsets[-1]:
            return Text(self.data[: offsets[count]], offsets[: count + 1])
        offsets, data = take_rows(self.offsets, self.data, rows)
        return Text(data, offsets)


def numbered(values: Sequence[_Value]) -> tuple[list[_Value], Ints]:
    """The distinct values, and each value's place among them."""
    if values and values[0] == values[-1] and values.count(values[0]) == len(values):
        return [values[0]], np.zeros(len(values), np.int64)
    numbers: dict[_Value, int] = defaultdict(count().__next__)
    places = np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
    return list(numbers), places


def _offsets(strings: Sequence[Sized]) -> Ints:
    return np.fromiter(chain([0], map(len, strings)), np.int64, len(strings) + 1).cumsum()
