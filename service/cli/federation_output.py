"""How the `federation` commands print members, runs and rounds."""

from typing import TYPE_CHECKING

from service.cli.output import plain, print_table, say

if TYPE_CHECKING:
    from service.federation.status import FederationOverview
    from service.store.rounds import Round
    from service.store.runs import Run


def print_overview(found: "FederationOverview") -> None:
    if found.coordinator:
        say(f"A member of {found.coordinator}, whose public key is {found.signer}.")
        if found.problem:
            say(f"Its last attempt to take part failed: {found.problem}")
    elif found.members:
        rows = [
            (m.name, "silent" if m.silent else m.status, m.seen, _figure(m.trust))
            for m in found.members
        ]
        print_table(("member", "status", "last seen (UTC)", "trust"), rows)
    else:
        say("This home is in no federation.")
    if spent := found.privacy:
        budget = f" of {spent.budget:g}" if spent.budget else ""
        say(
            f"Privacy spent: epsilon {spent.epsilon:.2f}{budget} in all, and "
            f"{spent.latest_run:.2f} in the latest run, at delta {spent.delta:g}."
        )
        if spent.exhausted:
            say("It abstained from the last round, which would have cost more than it may spend.")
    if found.runs:
        print()
        print_runs(found.runs)
    if found.refusals:
        print()
        print_table(
            ("refused (UTC)", "member", "run", "round", "why"),
            ((r.at, r.member, r.run, r.round, r.why) for r in found.refusals),
        )


def print_runs(runs: "list[Run]") -> None:
    print_table(
        ("run", "kind", "voters", "rule", "started (UTC)", "status", "round", "model", "note"),
        (
            (r.id, r.kind, r.scope, r.rule, r.started, r.status, r.round, r.model, r.note or "")
            for r in runs
        ),
    )


def print_rounds(rounds: "list[Round]") -> None:
    print()
    print_table(
        ("round", "loss", "entropy", "settled", "alignment", "defence", "absent"),
        (
            (
                *(r.round, _figure(r.loss), _figure(r.entropy), "yes" if r.settled else "no"),
                *(_figure(r.alignment), r.defended, ", ".join(r.absent)),
            )
            for r in rounds
        ),
    )
    trust = {(vote.voter, r.round): f"{vote.trust:.2f}" for r in rounds for vote in r.votes}
    print()
    print_table(
        ("trust in round", *(str(r.round) for r in rounds)),
        (
            (voter, *(trust.get((voter, r.round)) for r in rounds))
            for voter in sorted({voter for voter, _ in trust})
        ),
    )


def _figure(value: float | None) -> str:
    return plain(None) if value is None else f"{value:.3f}"
