"""AFL's own comparison (LOCAL, FL, AFL, its filter, its optimisers), with soc-triage beside it."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from statistics import fmean, pstdev

import numpy as np
import torch
from msgspec.structs import replace
from torch.nn import functional

from alerts.labels.label import Label
from benchmarks import afl
from benchmarks.afl_training import (
    Examples,
    Weights,
    clusters,
    converged,
    epochs,
    federated,
    initial,
    logits,
)
from benchmarks.entities import (
    ByEntity,
    Calls,
    bundled,
    engine_with_profiles,
    key_of,
    payload_learner,
    read,
)
from benchmarks.fedelc import fedelc
from federation import local

FILTER_SHARE = 0.2
COSINES = (0.8, 0.9, 0.95)
MAJORITIES = (0.7, 0.8, 0.9)

Results = Iterator[tuple[str, list[Calls]]]
"""A method's name, and what each entity's model said of the global test set."""


def encoded(labels: Sequence[Label]) -> Examples:
    counts = np.stack([afl.encode(key_of(0).secret, label.alert.content) for label in labels])
    return Examples(torch.from_numpy(counts), torch.tensor([label.attack for label in labels]))


def paper_methods(history: Sequence[Examples], test: Examples, seed: int) -> Results:
    torch.manual_seed(seed)
    # Products in bfloat16 where the processor has it, which takes 40% off the time.
    torch.set_float32_matmul_precision("medium")
    shuffled = [(own, torch.randperm(len(own)), int(FILTER_SHARE * len(own))) for own in history]
    training = [own[order[cut:]] for own, order, cut in shuffled]
    filtering = [own[order[:cut]] for own, order, cut in shuffled]
    start, attack = initial(), test.attack.numpy()

    def calls(weights: Weights) -> Calls:
        return Calls(attack, (logits(weights, test.counts) >= 0).numpy(), np.ones_like(attack))

    def each_alone(weights: Weights) -> list[Calls]:
        pairs = zip(training, filtering, strict=True)
        return [calls(converged(epochs(weights, own), [held])[0]) for own, held in pairs]

    def together(name: str, rounds: Iterator[Weights]) -> Weights:
        weights, taken = converged(rounds, filtering)
        print(f"seed {seed}: {name} was best after {taken} rounds", file=sys.stderr)
        return weights

    yield "LOCAL", each_alone(start)
    shared = together("FedAvg", federated("FedAvg", start, training))
    yield "FL, FedAvg", [calls(shared)] * len(history)
    yield "FL, fine-tuned", (tuned := each_alone(shared))
    others = {name: federated(name, start, training) for name in ("FedProx", "FedAdam")}
    for name, rounds in {**others, "FedELC": fedelc(start, training)}.items():
        yield f"FL, {name}", [calls(together(name, rounds))] * len(history)

    torch.set_float32_matmul_precision("highest")
    unit = functional.normalize(test.counts)
    found = {cosine: [clusters(own, cosine) for own in filtering] for cosine in COSINES}
    for cosine, majority in product(COSINES, MAJORITIES):
        confusing = (centroids[shares < majority] for centroids, shares in found[cosine])
        filtered = ((unit @ centroids.T > cosine).any(dim=1).numpy() for centroids in confusing)
        yield (
            f"AFL, cosine {cosine}, majority under {majority:.0%}",
            [Calls(attack, c.called_attack, ~out) for c, out in zip(tuned, filtered, strict=True)],
        )


def our_methods(history: ByEntity, test: Sequence[Label], seed: int) -> Results:
    key = key_of(seed)
    bundle = bundled(local.train(payload_learner(key, history), history, seed), key)
    yield "soc-triage, shared model", [Calls.of_shared_model(bundle, test)] * len(history)
    engine = engine_with_profiles(bundle, history)
    as_own = ([replace(x, alert=replace(x.alert, entity=name)) for x in test] for name in history)
    yield "soc-triage", [Calls.of_engine(engine, labels) for labels in as_own]


def figures(calls: Sequence[Calls], owners: np.ndarray) -> list[float]:
    """Means over entities, but for the worst entity's F1."""
    own = [
        Calls(each.attack[rows], each.called_attack[rows], each.covered[rows])
        for each, rows in zip(calls, owners == np.arange(len(calls))[:, None], strict=True)
    ]
    return [
        fmean(each.f1 for each in own),
        min(each.f1 for each in own),
        fmean(each.covered.mean() for each in own),
        fmean(each.f1 for each in calls),
        fmean(each.covered.mean() for each in calls),
    ]


def print_table(by_method: Mapping[str, Sequence[list[float]]]) -> None:
    print("| method | local F1 | worst entity | local coverage | global F1 | global coverage |")
    print("|---" * 6 + "|")
    for method, seeds in by_method.items():
        cells = (f"{fmean(each):.3f} ± {pstdev(each):.3f}" for each in zip(*seeds, strict=True))
        print(f"| {method} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=("paper", "soc-triage"), help="run only these methods")
    options = parser.parse_args()
    torch.set_num_threads(1)
    history, test = (read(options.data / f"federation/{n}.jsonl.gz") for n in ("history", "test"))
    everyones = [label for entity in history for label in test[entity]]
    owners = np.repeat(np.arange(len(history)), [len(test[entity]) for entity in history])
    counted = [encoded(own) for own in history.values()], encoded(everyones)
    by_method = defaultdict(list)
    for seed in range(options.seeds):
        theirs = paper_methods(*counted, seed) if options.only != "soc-triage" else ()
        ours = our_methods(history, everyones, seed) if options.only != "paper" else ()
        for method, calls in chain(theirs, ours):
            by_method[method].append(figures(calls, owners))
            print(f"seed {seed}: {method}", np.round(by_method[method][-1], 3), file=sys.stderr)
    print_table(by_method)


if __name__ == "__main__":
    main()
