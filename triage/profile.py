"""What is fitted for one entity on one model. It never enters a shared bundle."""

from dataclasses import asdict, dataclass
from functools import cached_property

from msgspec import Struct

from alerts.alert import Kind
from alerts.errors import TriageError
from filters.budget import Certificate
from filters.clustering import Cluster
from filters.clusters import ClusterFilter
from filters.precedents import Precedents
from models.bundle import OutdatedError
from models.correction import Pair
from models.familiarity import Labelled
from models.guard import Habits
from models.naming import Naming
from models.novelty import Reference
from models.packing import content_id, pack, unpack
from models.plausibility import UsualFlows
from models.usual import UsualFields

FORMAT = 2
_OLDEST_FORMAT: dict[Kind, int] = {"payload": 2, "flow": 1}


class Summary(Struct, frozen=True):
    kind: Kind
    model: str
    """The bundle's id. A profile means nothing beside another bundle."""
    labels: int
    attacks: int
    disputed: int
    """Distinct contents whose own labels conflict. They abstain like a cluster."""
    clusters: tuple[Cluster, ...]


class _Note(Struct):
    format: int
    summary: Summary
    rule_ids: list[str]
    families: tuple[str | None, ...]


@dataclass(frozen=True, eq=False)
class Profile:
    summary: Summary
    corrections: Pair
    """The first is fitted to every label, and gives `p_attack`. The second is blind
    to the certify fold, which can so test the closing score that it gives."""
    naming: Naming
    filter: ClusterFilter
    precedents: Precedents
    certificate: Certificate
    reference: Reference
    """The zero-day reference; empty if the entity has too few labels for one of its own."""
    rule_ids: frozenset[str]
    """The sensor rules that the entity has labelled."""
    labelled: Labelled
    usual: UsualFields
    usual_flows: UsualFlows | None
    """Of its benign flows, if it has enough."""
    habits: Habits | None
    """None unless the bundle has a guard."""

    @property
    def model(self) -> str:
        return self.summary.model

    @cached_property
    def id(self) -> str:
        return content_id(self.to_bytes())

    def to_bytes(self) -> bytes:
        return pack(
            _Note(FORMAT, self.summary, sorted(self.rule_ids), self.naming.families),
            corrections={"both": self.corrections.columns},
            naming={"buckets": self.naming.buckets, "weights": self.naming.weights},
            filter=asdict(self.filter),
            precedents=vars(self.precedents),
            certificate=vars(self.certificate),
            reference=self.reference.tensors,
            labelled=vars(self.labelled),
            usual=vars(self.usual),
            usual_flows={"deviations": self.usual_flows.deviations} if self.usual_flows else {},
            habits=vars(self.habits) if self.habits else {},
        )

    @classmethod
    def from_bytes(cls, blob: bytes) -> "Profile":
        try:
            note, groups = unpack(blob, _Note)
            if note.format < _OLDEST_FORMAT[note.summary.kind]:
                raise OutdatedError(
                    "an earlier release fitted the profile; it must be fitted again"
                )
            if note.format > FORMAT:
                raise ValueError(f"it has format {note.format}; this release reads {FORMAT}")
            profile = cls(
                note.summary,
                Pair.of(groups["corrections"]["both"]),
                Naming(note.families, **groups["naming"]),
                ClusterFilter(**groups["filter"]),
                Precedents(**groups["precedents"]),
                Certificate(**groups["certificate"]),
                Reference(groups.get("reference", {})),
                frozenset(note.rule_ids),
                Labelled(**groups["labelled"]) if "labelled" in groups else Labelled.none(),
                UsualFields(**groups["usual"]) if "usual" in groups else UsualFields.none(),
                UsualFlows(own["deviations"]) if (own := groups.get("usual_flows")) else None,
                Habits(**groups["habits"]) if "habits" in groups else None,
            )
        except (KeyError, TypeError, ValueError) as error:
            raise TriageError(f"the profile is malformed: {error}") from error
        vars(profile)["id"] = content_id(blob)  # Or its first verdict would wait for `to_bytes`.
        return profile
