"""The curves of the paper's figures, for one seed."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from benchmarks.flows.measures import SCORES, Scored
from benchmarks.flows.protocol import HOSTILE, ZERO_DAY
from benchmarks.flows.trials import Setting, Trial


def draw(trial_of: Callable[[Setting], Trial], alphas: Sequence[float], path: Path) -> None:
    figure = Figure(figsize=(13, 7.5), dpi=80, layout="constrained")
    (seen, unseen, precision), (loss, trust, gate) = figure.subplots(2, 3)
    for alpha in alphas:
        trial, name = trial_of(Setting(alpha)), f"Dirichlet {alpha}"
        _roc(seen, trial.test, "p_attack", label=name)
        loss.semilogy([r.round for r in trial.rounds], [r.loss for r in trial.rounds], label=name)
    seen.set_title("Seen classes: p_attack")
    loss.set(title="Held-out loss", xlabel="round")

    clean = trial_of(Setting())
    for number, family in enumerate(ZERO_DAY):
        mixed = clean.zero_day.only(clean.zero_day["family"] == family).beside_benign(clean.test)
        _roc(unseen, mixed, "risk", color=f"C{number}", label=family)
        _roc(unseen, mixed, "p_attack", color=f"C{number}", linestyle=":")
    unseen.set_title("Held-out classes: risk, and p_attack dotted")
    _precision(precision, clean)

    _votes(trust, trial_of(Setting(scheme="label flips")), "trust")
    trust.set_title("Label flips: trust under the default rule")
    _votes(gate, trial_of(Setting(scheme="label flips", rule="arc")), "weight")
    gate.set_title("Label flips: weight under A/R/C's gate")
    for axes in figure.axes:
        axes.legend(fontsize="small")
    figure.savefig(path)


def _roc(axes: Axes, scored: Scored, score: str, **style: object) -> None:
    false, true, _ = roc_curve(scored["attack"], scored[score])
    axes.semilogx(false.clip(1e-4), true, **style)
    axes.set(xlabel="share of benign flows flagged", ylabel="share of attacks flagged")


def _precision(axes: Axes, trial: Trial) -> None:
    """Weighted so that there are as many benign flows as attacks, like the paper's mixed set."""
    mixed = trial.zero_day.beside_benign(trial.test)
    attack = mixed["attack"]
    weights = np.where(attack, 1 / attack.sum(), 1 / (~attack).sum())
    for score in SCORES:
        precision, recall, _ = precision_recall_curve(attack, mixed[score], sample_weight=weights)
        axes.plot(recall, precision, label=score)
    axes.set(title="Held-out classes, pooled", xlabel="recall", ylabel="precision")


def _votes(axes: Axes, trial: Trial, figure: str) -> None:
    for votes in zip(*(report.votes for report in trial.rounds), strict=True):
        voter, values = votes[0].voter, [getattr(vote, figure) for vote in votes]
        style, name = ("--", f"{voter}, hostile") if voter in HOSTILE else ("-", voter)
        axes.plot(range(1, len(values) + 1), values, style, label=name)
    axes.set(xlabel="round", ylim=(-0.02, 1.02))
