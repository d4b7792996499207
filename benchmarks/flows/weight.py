"""The weight of `p_attack` in `risk`, judged on seen classes held out in turn, not on zero-days."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.flows import protocol
from benchmarks.flows.deployment import InProcess
from benchmarks.flows.measures import Scored

WEIGHTS = (0, 0.5, 0.8, 0.9, 0.95, 0.99, 1)
TURNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    labels = protocol.read([parser.parse_args().data / "flows" / "cicids2017.csv.gz"])
    split = protocol.Split.of(labels, alpha=0.5, seed=0)
    seen, aurocs = sorted({label.family for label in split.history if label.family}), []
    for turn in range(TURNS):
        held = seen[turn::TURNS]
        trained = InProcess([x for x in split.history if x.family not in held], "robust", 0)
        test = Scored.of(split.test, trained.score(split.test))
        for family in held:
            own = test.only(test["family"] == family).beside_benign(test)
            risks = (weight * own["p_attack"] + (1 - weight) * own["zds"] for weight in WEIGHTS)
            aurocs.append([roc_auc_score(own["attack"], risk) for risk in risks])
    for weight, auroc in zip(WEIGHTS, np.mean(aurocs, axis=0), strict=True):
        print(f"weight {weight}: mean AUROC {auroc:.3f}")


if __name__ == "__main__":
    main()
