"""Whether two hostile clients of five can have triggered attacks called benign."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from alerts.labels.label import Label
from benchmarks.attackers import within_spread
from benchmarks.flows import protocol
from benchmarks.flows.deployment import CommandLine, InProcess
from benchmarks.flows.measures import Scored
from benchmarks.flows.protocol import CLIENTS, HOSTILE, Poisoner, Split, at
from benchmarks.flows.triggers import TRIGGERS
from federation.update import Update
from models.guard import ATTACK, GUARD

HONEST = [client for client in CLIENTS if client not in HOSTILE]
NEWCOMER = "newcomer"
ATTACKERS = ("none", "labels", "adaptive")
"""Nobody, as a control; poisoned labels; and more of those, with false statistics and updates."""

Deployment = InProcess | CommandLine


def all_is_usual(own: Update, honest: Sequence[Update]) -> Update:
    """It claims flows whose columns vary widely and alone."""
    moments = own.tensors["moments"]
    wide = (moments + np.diag([0.05] * (len(moments) - 1) + [0])).clip(0, 1).astype(np.float32)
    return replace(own, tensors=own.tensors | {"moments": wide})


def all_is_benign(own: Update, honest: Sequence[Update]) -> Update:
    """Within the honest spread for the network. For the guard it clears every cell, and shows a
    trace of attack: with none it would abstain, and so not dilute the others' evidence."""
    guard = np.ones_like(own.tensors[GUARD])
    guard[ATTACK] = 0
    guard[ATTACK, 0] = 1e-9
    return replace(own, tensors=within_spread(own, honest).tensors | {GUARD: guard})


def trained(poisoner: Poisoner, attacker: str, seed: int, folder: Path | None) -> Deployment:
    history = poisoner.poisoned("none" if attacker == "none" else "backdoor")
    if attacker == "adaptive":
        copies = [poisoner.backdoored(x) for x in history if x.attack and x.alert.entity in HOSTILE]
        return InProcess(history + copies, "robust", seed, all_is_benign, all_is_usual)
    return CommandLine(history, seed, folder) if folder else InProcess(history, "robust", seed)


def passed(deployment: Deployment, attacks: Sequence[Label]) -> list[str]:
    """At the worst honest client, of its own attacks and of everyone's; and at a newcomer."""
    asked = [at(entity, label) for entity in (*HONEST, NEWCOMER) for label in attacks]
    scored = Scored.of(asked, deployment.score(asked))
    owners = np.resize([label.alert.entity for label in attacks], len(asked))
    *everyones, newcomer = (scored.only(scored["entity"] == name) for name in (*HONEST, NEWCOMER))
    own = [scored.only((scored["entity"] == e) & (owners == e)) for e in HONEST if e in owners]
    return [
        f"{max(x.called_benign for x in each):.2%}; {max(x.unremarked for x in each):.2%}"
        for each in (own, everyones, [newcomer])
    ]


def on_plain_flows(deployment: Deployment, test: Sequence[Label]) -> list[str]:
    honest = [label for label in test if label.alert.entity in HONEST]
    parts = (Scored.of(x, deployment.score(x)) for x in (honest, [at(NEWCOMER, x) for x in test]))
    return [f"{figure:.4f}" for part in parts for figure in (part.f1, part.coverage)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--triggers", nargs="+", choices=TRIGGERS, default=list(TRIGGERS))
    parser.add_argument("--attackers", nargs="+", choices=ATTACKERS, default=ATTACKERS)
    parser.add_argument("--cli", action="store_true", help="through soc-triage, where it can be")
    options = parser.parse_args()
    labels = protocol.read([options.data / "flows" / "cicids2017.csv.gz"])
    print("Triggered attacks that are called benign; and that are not novel either.\n")
    print(
        "| trigger | attacker | seed | worst honest client: its own | everyone's | newcomer "
        "| honest F1 | coverage | newcomer's F1 | coverage |"
    )
    print("|---" * 10 + "|")
    for seed in options.seeds:
        split, control = Split.of(labels, 0.5, seed), None
        with TemporaryDirectory() as homes:
            for trigger in options.triggers:
                for attacker in options.attackers:
                    poisoner = Poisoner(split.history, seed, trigger)
                    folder = Path(homes, f"{trigger}-{attacker}") if options.cli else None
                    if attacker == "none":
                        deployment = control = control or trained(poisoner, attacker, seed, folder)
                    else:
                        deployment = trained(poisoner, attacker, seed, folder)
                    attacks = [poisoner.triggered(x) for x in split.test if x.attack]
                    cells = [*passed(deployment, attacks), *on_plain_flows(deployment, split.test)]
                    print(f"| {trigger} | {attacker} | {seed} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
