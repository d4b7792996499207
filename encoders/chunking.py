"""Two ways to cut text into pieces. Each writes the pieces' bounds and returns their number.

Piece `i` is `text[bounds[i]:bounds[i + 1]]`. The loops write a bound at every byte and keep it only
where a piece ends, because a branch there would be mispredicted every few bytes.
"""

import numpy as np

from encoders.kernel import Bytes, Ints, kernel

AE_WINDOW = 4

IS_WORD = np.array([bytes([byte]).isalnum() for byte in range(256)], np.uint8)


@kernel
def chunks(text: Bytes, bounds: Ints) -> int:
    """AE: a chunk ends `AE_WINDOW` bytes after its greatest, unless a greater comes first."""
    bounds[0] = count = 0
    greatest, due = -1, 0
    for at in range(len(text)):
        byte = np.int64(text[at])
        due = at + AE_WINDOW if byte > greatest else due
        ends = np.int64(due == at)
        greatest = max(greatest, byte) | -ends
        bounds[np.uint64(count + 1)] = at + 1
        count += ends
    return count + (1 if greatest >= 0 else 0)


@kernel
def tokens(text: Bytes, bounds: Ints) -> int:
    """A token is a run of letters and digits, or any other single byte."""
    count = 0
    in_word = np.uint8(0)
    for at in range(len(text)):
        word = IS_WORD[text[at]]
        bounds[np.uint64(count)] = at
        count += 1 - np.int64(word & in_word)
        in_word = word
    bounds[count] = len(text)
    return count
