"""Many byte strings in one array, which is how kernels take a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from encoders.kernel import Bytes, Ints


class Text(NamedTuple):
    data: Bytes
    offsets: Ints
    """String `i` is `data[offsets[i]:offsets[i + 1]]`."""

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Text":
        offsets = np.zeros(len(strings) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)), out=offsets[1:])
        return cls(np.frombuffer(bytearray().join(strings), np.uint8), offsets)

    def string(self, index: int) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes()
