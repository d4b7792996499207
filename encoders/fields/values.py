"""The distinct values of a batch. Most headers repeat, and are worth judging only once."""

from typing import NamedTuple

import numpy as np

from encoders.fields.kinds import ORDINARY, Holds, kinds_in
from encoders.fields.repeats import find_repeats
from encoders.fields.tree import ESCAPED_PERCENT, PLUS_SIGN, UNPACKED, Nodes
from encoders.kernel import Bools, Bytes, Hashes, Ints, bare, kernel
from encoders.key import Key
from encoders.lanes import BLOCK, copy_blocks
from encoders.normalise import plain_byte
from encoders.siphash import combine, hash_text
from encoders.text import Text

_ZERO = ord("0")
_FLAGGED = {
    UNPACKED: Holds.PACKED_TEXT,
    PLUS_SIGN: Holds.PLUS_SIGN,
    ESCAPED_PERCENT: Holds.ESCAPED_PERCENT,
}
_KINDS_OF_FLAGS = np.array(
    [sum(kind for flag, kind in _FLAGGED.items() if flags & flag) for flags in range(256)]
)
_NUMBERS = Holds.NEGATIVE_NUMBER | Holds.ZERO | Holds.FRACTION | Holds.HUGE_NUMBER
SPELLING = np.uint64(ORDINARY | _NUMBERS | Holds.LONG_TEXT | Holds.VERY_LONG_TEXT)
"""The kinds that tell one harmless credential or host name from another."""
_WHOSE = np.uint64(Holds.PUBLIC_ADDRESS | Holds.PRIVATE_ADDRESS)


class Values(NamedTuple):
    """Two fields share a value if they hold the same text and kinds under the same last name."""

    text: Text
    """Decoded, in lower case, with a space for each `+` and a `0` for each digit."""
    names: Hashes
    private: Bools
    """A credential or a host, whose words the shared model must not see."""
    kinds: Hashes
    """Bits of `Holds`."""

    @property
    def shared_kinds(self) -> Hashes:
        """Those that the shared model may see."""
        return self.kinds & ~((SPELLING | _WHOSE) * self.private)


def distinct_values(
    key: Key, data: Bytes, nodes: Nodes, leaves: Ints, names: Hashes, private: Bools
) -> tuple[Values, Ints]:
    """The values, and each field's number among them. `names` and `private` are by node."""
    starts, ends, tags = _spans(nodes, leaves, names, private)
    # Exact repeats are quick to find, which leaves few to lower-case and to hash with the key.
    spelt, spelling_of = find_repeats(data, starts, ends, tags)
    spellings, kinds = (
        Text(*_plain(data, starts[spelt], ends[spelt])),
        np.empty_like(spelt, np.uint64),
    )
    _fold_digits(*spellings, nodes, leaves[spelt], kinds)
    kept, value_of = _distinct(hash_text(key, spellings), tags[spelt], kinds)
    firsts = leaves[spelt[kept]]
    values = Values(spellings.take(kept), names[firsts], private[firsts], kinds[kept])
    return values, value_of.take(spelling_of)


@kernel
def _spans(nodes: Nodes, leaves: Ints, names: Hashes, private: Bools) -> tuple[Ints, Ints, Hashes]:
    """Each field's start and end, and all else that tells its value from another."""
    starts, ends = np.empty_like(leaves), np.empty_like(leaves)
    tags = np.empty(len(leaves), np.uint64)
    for number in range(len(leaves)):
        leaf = np.uint64(leaves[number])
        node = nodes[leaf]
        starts[number], ends[number] = node["start"], node["end"]
        tags[number] = names[leaf] + np.uint64(_KINDS_OF_FLAGS[node["flags"]] | private[leaf])
    return starts, ends, tags


@kernel
def _plain(data: Bytes, starts: Ints, ends: Ints) -> tuple[Bytes, Ints]:
    offsets = np.zeros(len(starts) + 1, np.int64)
    for number in range(len(starts)):
        offsets[number + 1] = offsets[number] + ends[number] - starts[number]
    out = np.empty(offsets[-1] + BLOCK, np.uint8)
    for number in range(len(starts)):
        copy_blocks(data, starts[number], ends[number], out, offsets[number])
    for at in range(len(out)):
        out[at] = plain_byte(out[at])
    return out[: offsets[-1]], offsets


@kernel
def _distinct(texts: Hashes, tags: Hashes, kinds: Hashes) -> tuple[Ints, Ints]:
    """The first field of each value, and each field's value. The hashes are keyed, so no sender
    can crowd the table."""
    size = 2
    while size < 2 * len(texts):
        size *= 2
    slots, identities = np.full(size, -1, np.int32), np.empty_like(texts)
    firsts, numbers = np.empty(len(texts), np.int64), np.empty(len(texts), np.int64)
    count = 0
    for field in range(len(texts)):
        identity = combine(combine(texts[field], tags[field]), kinds[field])
        slot = np.int64(identity >> np.uint64(1)) & (size - 1)
        while slots[slot] >= 0 and identities[slots[slot]] != identity:
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], identities[count], firsts[count] = count, identity, field
            count += 1
        numbers[field] = slots[slot]
    return firsts[:count], numbers


@bare
def _fold_digits(text: Bytes, offsets: Ints, nodes: Nodes, firsts: Ints, kinds: Hashes) -> None:
    """Write each value's kinds first. Nothing else depends on which digits it has."""
    for number in range(len(firsts)):
        kinds[number] = _KINDS_OF_FLAGS[nodes[firsts[number]]["flags"]]
    for number in range(len(firsts)):
        kinds[number] |= np.uint64(kinds_in(text[offsets[number] : offsets[number + 1]]))
    for at in range(len(text)):
        digit = np.uint8(text[at] - _ZERO)
        text[at] -= digit if digit < 10 else np.uint8(0)
