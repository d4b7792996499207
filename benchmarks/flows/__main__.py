"""The A/R/C paper's protocol: five clients, four classes held out, three poisoning schemes."""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from alerts.labels.label import Label
from benchmarks.flows import protocol, trials
from benchmarks.flows.measures import SCORES, Scored
from benchmarks.flows.projection import Projection
from benchmarks.flows.protocol import ZERO_DAY, Split
from benchmarks.flows.trials import Setting, Trial

ALPHAS = (0.5, 0.1, 10)
RULES = ("robust", "fedavg", "arc")
SCHEMES = ("none", "label flips", "feature noise", "backdoor")

Trials = Callable[[Setting], list[Trial]]
"""One for each seed."""


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def row(names: Sequence[object], by_seed: Sequence[Sequence[float]]) -> None:
    cells = [*map(str, names), *(f"{mean:.4f}" for mean in np.mean(by_seed, axis=0))]
    print(f"| {' | '.join(cells)} |", flush=True)


def zero_day_auroc(zero_day: Scored, test: Scored, score: str, families=ZERO_DAY) -> float:
    return fmean(
        zero_day.only(zero_day["family"] == family).beside_benign(test).auroc(score)
        for family in families
    )


def seen_classes(trials_of: Trials, alphas: Sequence[float]) -> None:
    others = ("F1, dealt evenly", "F1, no profile", "attacks named right", "zero-day AUROC")
    header("Dirichlet", "AUROC", "F1", "coverage", *others)

    def figures(trial: Trial) -> list[float]:
        test, attacks = trial.test, trial.test.only(trial.test["attack"])
        return [
            *(test.auroc("p_attack"), test.f1, test.coverage),
            *(trial.dealt_evenly.f1, trial.unprofiled.f1),
            np.mean(attacks["named"] == attacks["family"]),
            zero_day_auroc(trial.zero_day, test, "risk"),
        ]

    for alpha in alphas:
        row([alpha], [figures(trial) for trial in trials_of(Setting(alpha))])


def zero_day_classes(clean: Sequence[Trial]) -> None:
    header("held-out class", *(f"AUROC of {s}" for s in SCORES), "called benign", "and not novel")

    def figures(trial: Trial, families: Sequence[str]) -> list[float]:
        own = [trial.zero_day.only(trial.zero_day["family"] == family) for family in families]
        return [
            *(zero_day_auroc(trial.zero_day, trial.test, score, families) for score in SCORES),
            fmean(each.called_benign for each in own),
            fmean(each.unremarked for each in own),
        ]

    for family in ZERO_DAY:
        row([family], [figures(trial, [family]) for trial in clean])
    row(["mean"], [figures(trial, ZERO_DAY) for trial in clean])


def poisoning(trials_of: Trials, rules: Sequence[str]) -> None:
    scores = ("F1, honest clients", "coverage", "F1, all clients", "F1, no profile")
    header("rule", "poison", *scores, "triggered: called benign", "and not novel")

    def figures(trial: Trial) -> list[float]:
        plain = [trial.honest.f1, trial.honest.coverage, trial.test.f1, trial.unprofiled.f1]
        return [*plain, trial.triggered.called_benign, trial.triggered.unremarked]

    for rule in rules:
        for scheme in SCHEMES:
            row([rule, scheme], [figures(t) for t in trials_of(Setting(scheme=scheme, rule=rule))])


def baseline(labels: Sequence[Label]) -> None:
    header("baseline", "AUROC", "F1", "zero-day AUROC of its margin", "of its ZDS")
    split = Split.of(labels, alpha=0.5, seed=0)
    projection = Projection(split.history)
    test, zero_day = projection.score(split.test), projection.score(split.zero_day)
    unseen = [zero_day_auroc(zero_day, test, score) for score in ("margin", "zds")]
    row(["Tri-LLM's linear projection"], [[test.auroc("margin"), test.f1, *unseen]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="the folder that has flows/cicids2017.csv.gz")
    source.add_argument("--files", type=Path, nargs="+", help="the full set's CSV files")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--clean", action="store_true", help="the defaults only, with no poison")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--cli", action="store_true", help="the defaults only, through soc-triage")
    mode.add_argument("--plot", type=Path, help="draw the first seed's curves into this image")
    options = parser.parse_args()
    labels = protocol.read(options.files or [options.data / "flows" / "cicids2017.csv.gz"])

    @cache
    def trials_of(setting: Setting) -> list[Trial]:
        return [trials.run(labels, setting, seed, options.cli) for seed in range(options.seeds)]

    seen_classes(trials_of, ALPHAS[:1] if options.cli or options.clean else ALPHAS)
    zero_day_classes(trials_of(Setting()))
    baseline(labels)
    if not options.clean:
        poisoning(trials_of, RULES[:1] if options.cli else RULES)
    if options.plot:
        from benchmarks.flows.plots import draw

        draw(lambda setting: trials_of(setting)[0], sorted(ALPHAS), options.plot)


if __name__ == "__main__":
    main()
