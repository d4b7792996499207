"""Where this home stands in a federation, and how its runs went."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from federation.report import DISTRUSTED_BELOW
from service.federation import client
from service.federation.member import PROBLEM
from service.federation.privacy import PrivacySpent, spent
from service.runtime.context import Context
from service.store import members, rounds, runs, state
from service.store.errors import NotFoundError
from service.store.members import Refusal
from service.store.rounds import Round
from service.store.runs import Run

_SHOWN = 20


@dataclass(frozen=True)
class MemberSummary:
    name: str
    status: members.MemberStatus
    seen: datetime | None
    trust: float | None
    silent: bool
    """It is active, but missed a round or has not called for as long as one lasts."""


@dataclass(frozen=True)
class FederationOverview:
    role: Literal["coordinator", "member", "alone"]
    coordinator: str | None
    """A member's coordinator, by its URL."""
    signer: str | None
    """The public key that a member has pinned."""
    problem: str | None
    """Why a member's last attempt to take part failed."""
    members: list[MemberSummary]
    runs: list[Run]
    refusals: list[Refusal]
    privacy: PrivacySpent | None
    """None until the home has answered under differential privacy."""


@dataclass(frozen=True)
class RunHistory:
    run: Run
    rounds: list[Round]


def overview(context: Context) -> FederationOverview:
    joined, now = client.read(context), context.now()
    lately = now - timedelta(seconds=context.settings.federation_round_seconds)
    with context.database.read() as connection:
        trust = rounds.latest_trust(connection, "members")
        summaries = [
            MemberSummary(
                member.name,
                member.status(now),
                member.seen,
                trust.get(member.name),
                member.status(now) == "active" and (member.silent or (member.seen or now) < lately),
            )
            for member in members.every(connection)
        ]
        return FederationOverview(
            "member" if joined else "coordinator" if summaries else "alone",
            joined.url if joined else None,
            joined.signer if joined else None,
            (state.get(connection, PROBLEM) or None) if joined else None,
            summaries,
            runs.latest(connection, _SHOWN),
            members.latest_refusals(connection, _SHOWN),
            spent(connection),
        )


def history(context: Context, run_id: int | None) -> RunHistory:
    """Without an id, of the latest run that has had a round."""
    with context.database.read() as connection:
        chosen = rounds.last_run(connection) if run_id is None else run_id
        if chosen is None:
            raise NotFoundError("no round has been run yet")
        return RunHistory(runs.get(connection, chosen), rounds.of_run(connection, chosen))


def warnings(context: Context, model: str) -> list[str]:
    """What whoever trained this model here should know of its last round."""
    with context.database.read() as connection:
        made = [
            (run, rounds.of_run(connection, run.id))
            for run in runs.latest(connection, 1, model=model)
        ]
    found = []
    for run, (*_, last) in made:
        if len(last.votes) > 1 and not last.defended:
            why = "under three voters" if run.rule == "robust" else f"the rule {run.rule}"
            found.append(f"With {why} there is no defence against a poisoning entity.")
        if low := [vote.voter for vote in last.votes if vote.trust < DISTRUSTED_BELOW]:
            found.append(
                f"Distrusted: {', '.join(low)}. See `soc-triage federation history`. An honest "
                "entity that allows some attacks should label those `authorised`, not `benign`."
            )
    return found
