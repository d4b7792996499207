"""Keyed hashes that every worker computes alike with no shared state: audit draws and case ids."""

from collections.abc import Sequence

import numpy as np

from encoders.kernel import Bools, Floats, Hashes, kernel
from encoders.key import Key
from encoders.siphash import combine, hash_strings


def audit_draw(alerts: Hashes, rates: Floats) -> Bools:
    """Nobody without the key can tell which alerts will be audited."""
    drawn: Bools = (alerts >> np.uint64(11)) < rates * 2.0**53
    return drawn


def scoped(key: Key, scopes: Hashes, strings: Sequence[str]) -> Hashes:
    """Each string's hash within its scope."""
    return paired(scopes, hash_strings(key, strings))


@kernel
def paired(firsts: Hashes, seconds: Hashes) -> Hashes:
    out = np.empty_like(firsts)
    for i in range(len(out)):
        out[i] = combine(firsts[i], seconds[i])
    return out


def spelt(hashes: Hashes) -> list[str]:
    return hashes.astype("<u8").tobytes().hex(" ", 8).split()
