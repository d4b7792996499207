"""What a model and an entity's profile make of a batch, before any policy is applied."""

from dataclasses import dataclass

import numpy as np

from encoders.encoded import Encoded
from encoders.kernel import Bools, Floats, Ints
from filters import precedents
from models import correction
from models.bundle import Bundle
from models.novelty import Reference
from triage.profile import Profile

_DECIDED_LOGIT = 3.0


@dataclass(frozen=True)
class Scores:
    """Each array has a row for each alert."""

    logit: Floats
    closing_score: Floats
    """What the miss budget's threshold is compared with. Infinite where nothing may close."""
    zds: Floats
    cluster: Ints
    """An index into the profile's clusters, or -1."""
    confusing: Bools
    families: Ints
    """An index into the model's concepts, or -1."""

    @property
    def p_attack(self) -> Floats:
        return (0.5 + 0.5 * np.tanh(self.logit / 2)).astype(np.float32)


def assess(bundle: Bundle, encoded: Encoded, owner: Ints, profiles: list[Profile | None]) -> Scores:
    """Score a batch in which alert `i` has the profile `profiles[owner[i]]`, fitted on `bundle`."""
    readout = bundle.model.read(encoded)
    vectors, alerts = readout.vectors, readout.alerts
    priors = correction.prior(readout.logits)
    logits, blind = readout.logits.copy(), np.full_like(readout.logits, np.inf)
    zds, cluster = np.empty(alerts, np.float32), np.full(alerts, -1)
    flags = np.zeros(alerts, np.uint8)

    for profile, passages in zip(profiles, _rows_of(owner[readout.owners]), strict=True):
        rows = passages[passages < alerts]
        reference = profile.reference if profile and profile.reference else bundle.reference
        zds[rows] = Reference(reference).zds(readout, rows)
        if profile:
            logits[passages] = correction.apply(profile.correction, vectors, priors, passages)
            blind[passages] = correction.apply(profile.blind_correction, vectors, priors, passages)
            cluster[rows] = profile.centroids.match(vectors, rows)
            flags[rows] = profile.precedents.find(encoded.fingerprints[rows])

    def flagged(flag: int) -> Bools:
        return (flags & flag) > 0

    logit = readout.worst(logits).clip(
        np.where(flagged(precedents.DECIDED_ATTACK), _DECIDED_LOGIT, -np.inf),
        np.where(flagged(precedents.DECIDED_BENIGN), -_DECIDED_LOGIT, np.inf),
    )
    return Scores(
        logit,
        np.where(flagged(precedents.ONCE_AN_ATTACK), np.inf, readout.worst(blind)),
        zds,
        cluster,
        confusing=flagged(precedents.DISPUTED) | ((cluster >= 0) & ~flagged(precedents.SETTLED)),
        families=readout.families,
    )


def _rows_of(owner: Ints) -> list[Ints]:
    """For each owner in turn, its rows in rising order."""
    order = np.argsort(owner, kind="stable")
    ends = np.cumsum(np.bincount(owner)).tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]
