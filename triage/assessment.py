"""What a model and an entity's profile make of a batch, before any policy is applied."""

from dataclasses import dataclass

import numpy as np

from encoders.columns import Column
from encoders.encoded import Encoded
from encoders.kernel import Bools, Floats, Hashes, Ints, kernel
from filters import precedents
from models import correction
from models.bundle import Bundle
from models.concepts.automaton import Hits
from models.concepts.indicators import Indicators
from models.family import Families
from models.novelty import Observed, Parts
from models.protocol import Readout
from triage.profile import Profile

NEW_IN_FIELD = "new_in_field"
"""The part of `zds` that is not fused with the others, but sets its floor."""
SURE_LOGIT = 2.0
"""From here on an alert is called an attack, even if nothing like it is labelled."""

_DECIDED_LOGIT = 3.0


@dataclass(frozen=True)
class Scores:
    """Each array has a row for each alert, but for the last three."""

    logit: Floats
    closing_score: Floats
    """What the miss budget's threshold is compared with. Infinite where nothing may close."""
    zds: Floats
    parts: Parts
    """What `zds` is made from."""
    cluster: Ints
    """An index into the profile's clusters, or -1."""
    confusing: Bools
    unfamiliar: Bools
    """Nothing like it is labelled, and it is no plain attack."""
    implausible: Bools
    """A flow that looks benign, but is unlike the labelled ones, or may be a disguised attack."""
    cleared: Bools
    """Analysts have called this very content benign, so however strange, it is not novel."""
    families: Column[str | None]
    window_logits: Floats
    """For each window, its term in the logit of the last entity that holds it."""
    odd_fields: Ints
    """As in `WindowScores`."""
    new_kinds: Hashes
    """For each field, what it holds that it never held in its entity's benign labels."""

    @property
    def p_attack(self) -> Floats:
        return chance_of(self.logit)

    def novel(self, limits: Floats | float) -> Bools:
        return ((self.zds > limits) | self.implausible) & ~self.cleared


def chance_of(logits: Floats) -> Floats:
    return (0.5 + 0.5 * np.tanh(logits / 2)).astype(np.float32)


def assess(
    bundle: Bundle,
    encoded: Encoded,
    indicators: Indicators,
    hits: Hits,
    owner: Ints,
    profiles: list[Profile | None],
) -> Scores:
    """Score a batch in which alert `i` has the profile `profiles[owner[i]]`, fitted on `bundle`."""
    readout, alerts = bundle.model.read(encoded), len(owner)
    groups = list(zip(profiles, rows_by_owner(owner), strict=True))
    logits, window_logits = _corrected(readout, groups)
    cluster, flags = np.full(alerts, -1), np.zeros(alerts, np.uint8)
    for profile, rows in groups:
        if profile:
            cluster[rows] = profile.filter.match(readout.vectors, readout.families, rows)
            flags[rows] = profile.precedents.find(encoded.fingerprints, rows)

    def flagged(flag: int) -> Bools:
        return (flags & flag) > 0

    logit = logits[:, 0].clip(
        np.where(flagged(precedents.DECIDED_ATTACK), _DECIDED_LOGIT, -np.inf),
        np.where(flagged(precedents.DECIDED_BENIGN), -_DECIDED_LOGIT, np.inf),
    )
    seen = Observed(bundle.model, readout, indicators, hits, attack=logit >= 0)
    zds, families = np.empty(alerts, np.float32), Families(seen)
    for profile, rows in groups:
        reference = (profile and profile.reference) or bundle.reference
        zds[rows] = reference.zds(seen, rows)
        families.consult(reference, profile.naming if profile else None, rows)
    surprises, new_kinds = _new_in_fields(encoded, groups)
    cleared = flagged(precedents.DECIDED_BENIGN)
    return Scores(
        logit,
        np.where(flagged(precedents.ONCE_AN_ATTACK), np.inf, logits[:, 1]),
        np.where(seen.attack, zds, np.maximum(zds, -np.expm1(-surprises))),
        seen.parts | ({NEW_IN_FIELD: surprises} if encoded.fields else {}),
        cluster,
        confusing=flagged(precedents.DISPUTED) | ((cluster >= 0) & ~flagged(precedents.SETTLED)),
        unfamiliar=~_familiar(encoded, readout, groups) & (logit < SURE_LOGIT),
        implausible=_implausible(readout, groups, ~seen.attack & ~cleared),
        cleared=cleared,
        families=families.names(),
        window_logits=window_logits,
        odd_fields=readout.windows.odd_fields if readout.windows else np.arange(0),
        new_kinds=new_kinds,
    )


def rows_by_owner(owner: Ints) -> list[Ints]:
    """For each owner in turn, its rows in rising order."""
    order = np.argsort(owner, kind="stable")
    ends = np.cumsum(np.bincount(owner)).tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


_Groups = list[tuple[Profile | None, Ints]]


def _corrected(readout: Readout, groups: _Groups) -> tuple[Floats, Floats]:
    """Each alert's logit beside its closing score, and each window's term."""
    inputs = correction.Inputs.of(readout)
    terms = correction.scratch_for(inputs)
    terms[:, 0] = readout.windows.logits if readout.windows else readout.logits
    logits = np.column_stack([readout.logits, np.full_like(readout.logits, np.inf)])
    for number, (profile, rows) in enumerate(groups):
        if profile:
            correction.apply_pair(profile.corrections, inputs, rows, number, terms, logits)
    return logits, terms[:, 0]


def _familiar(encoded: Encoded, readout: Readout, groups: _Groups) -> Bools:
    familiar = np.ones(len(readout.logits), np.bool_)
    if shared := readout.labelled:
        for profile, rows in groups:
            familiar[rows] = (shared | profile.labelled if profile else shared).covers(
                encoded, rows
            )
    return familiar


def _implausible(readout: Readout, groups: _Groups, asked: Bools) -> Bools:
    found = np.zeros_like(asked)
    if plausibility := readout.plausibility:
        found[plausibility.doubtful(np.flatnonzero(asked))] = True
        for profile, rows in groups:
            if profile and len(doubtful := rows[found[rows]]):
                found[doubtful] = False
                found[plausibility.doubtful(doubtful, profile.usual_flows, profile.habits)] = True
    return found


def _new_in_fields(encoded: Encoded, groups: _Groups) -> tuple[Floats, Hashes]:
    """Each alert's greatest surprise, and each field's new kinds."""
    if (fields := encoded.fields) is None:
        return np.zeros(len(encoded.fingerprints), np.float32), np.empty(0, np.uint64)
    surprises, new = np.zeros(len(fields.names), np.float32), np.zeros_like(fields.names)
    for profile, rows in groups:
        if profile:
            profile.usual.measure(fields, rows, surprises, new)
    return _greatest(fields.bounds, surprises), new


@kernel
def _greatest(bounds: Ints, values: Floats) -> Floats:
    greatest = np.zeros(len(bounds) - 1, np.float32)
    for row in range(len(greatest)):
        for at in range(bounds[row], bounds[row + 1]):
            greatest[row] = max(greatest[row], values[at])
    return greatest
