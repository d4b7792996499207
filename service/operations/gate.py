"""Whether a model does worse than the live one on this home's held-out labels."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from alerts.label import Label
from encoders.kernel import Bools
from models.bundle import Bundle
from service.operations.context import Context
from service.store import labels, revisions
from triage.assessment import assess
from triage.fitting import fit_profile
from triage.profile import Profile

TOLERANCE = 0.005
"""Two trainings on the same labels differ by about this share of them."""

_ONE_SIDED_95 = 1.645
_BATCH = 4096


def objection(context: Context, live: Bundle, candidate: Bundle) -> str | None:
    """Why the candidate must not replace the live model, if there is a reason."""
    held = _held_out(context, candidate)
    if not held:
        return None
    attack = np.array([label.attack for own in held.values() for label in own])

    def right(bundle: Bundle, profile_of: Callable[[Bundle, str], Profile | None]) -> Bools:
        calls = [_calls(bundle, profile_of(bundle, entity), own) for entity, own in held.items()]
        return np.asarray(np.concatenate(calls) == attack)

    def blind_profile(bundle: Bundle, entity: str) -> Profile:
        with context.database.read() as connection:
            own = labels.read(connection, entity, bundle.manifest.kind)
            rest = [label for label in own if label.fold != "tune"]
        return fit_profile(bundle, rest)

    before, after = (right(bundle, lambda *_: None) for bundle in (live, candidate))
    if not (worse(before, after) or worse(before[attack], after[attack])):
        return None
    # A shared model may suit an unusual entity less than its own did, yet serve it better once
    # corrected. But a correction can also hide a model that is plainly wrong.
    if all(after[side].mean() > 0.5 for side in (attack, ~attack) if side.any()):
        old, new = (right(bundle, blind_profile) for bundle in (live, candidate))
        if new.sum() > old.sum() and new[attack].sum() >= old[attack].sum():
            return None
    return (
        f"it does worse on {len(attack):,} held-out labels: {(~after).sum():,} errors and "
        f"{(~after & attack).sum():,} missed attacks, against the live model's "
        f"{(~before).sum():,} and {(~before & attack).sum():,}"
    )


def worse(before: Bools, after: Bools) -> bool:
    """A paired sign test of which labels each got right: chance alone must not block a model."""
    lost, gained = int((before & ~after).sum()), int((after & ~before).sum())
    return lost - gained > max(_ONE_SIDED_95 * math.sqrt(lost + gained), TOLERANCE * len(before))


def _held_out(context: Context, bundle: Bundle) -> dict[str, list[Label]]:
    """One label of each episode of the tune fold, so that one scan does not decide."""
    kind, held = bundle.manifest.kind, {}
    with context.database.read() as connection:
        for revision in revisions.every(connection, kind=kind):
            tune = labels.read(connection, revision.entity, kind, "tune")
            if own := {(x.episode, x.attack): x for x in tune if not x.authorised}:
                held[revision.entity] = list(own.values())
    return held


def _calls(bundle: Bundle, profile: Profile | None, held: Sequence[Label]) -> Bools:
    calls = []
    for start in range(0, len(held), _BATCH):
        alerts = [label.alert for label in held[start : start + _BATCH]]
        owner = np.zeros(len(alerts), np.int64)
        calls.append(assess(bundle, bundle.encode(alerts), owner, [profile]).logit >= 0)
    return np.concatenate(calls)
