"""Keyed hashes that every worker computes alike with no shared state: audit draws and case ids."""

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Bools, Floats, Hashes, kernel
from encoders.siphash import combine

_ACTIONS = {"escalate": 1, "review": 2, "close": 3}


def audit_draw(alerts: Hashes, rates: Floats) -> Bools:
    """Nobody without the key can tell which alerts will be audited."""
    drawn: Bools = (alerts >> np.uint64(11)) < rates * 2.0**53
    return drawn


def cases(
    entities: Hashes, actions: NDArray[np.object_], groups: Hashes, audit: Bools, alerts: Hashes
) -> list[str]:
    """Alerts share a case by entity, action, rule and content. An audit draw stands alone."""
    numbers = np.fromiter(map(_ACTIONS.__getitem__, actions), np.uint64, len(actions))
    hashes = np.where(audit, alerts, paired(paired(entities, numbers), groups))
    return hashes.astype("<u8").tobytes().hex(" ", 8).split(" ")


@kernel
def paired(firsts: Hashes, seconds: Hashes) -> Hashes:
    out = np.empty_like(firsts)
    for i in range(len(out)):
        out[i] = combine(firsts[i], seconds[i])
    return out
