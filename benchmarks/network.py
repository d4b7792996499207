"""Whether three members over TLS train as good a model as one home that holds all their labels."""

import argparse
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.entities import read
from tests.system.homes import Homes, command, f1_by_entity, federated

MEMBERS = ("north", "south", "west")


def mean_f1(homes: Homes, dealt: Mapping[str, Sequence[str]], test: Path) -> float:
    """Each entity is scored in its own home."""
    by_home = {name: f1_by_entity(homes.folder / name, test) for name in dealt}
    return fmean(by_home[name][entity] for name, entities in dealt.items() for entity in entities)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--round-seconds", type=int, default=60)
    options = parser.parse_args()
    history, test = (options.data / f"federation/{name}.jsonl.gz" for name in ("history", "test"))
    labels = read(history)
    dealt = {name: list(labels)[at :: len(MEMBERS)] for at, name in enumerate(MEMBERS)}
    members = {name: [x for e in entities for x in labels[e]] for name, entities in dealt.items()}

    for killed in (None, MEMBERS[-1]):
        with tempfile.TemporaryDirectory() as folder, federated(Path(folder), members) as homes:
            began = time.monotonic()
            homes.start("--round-seconds", options.round_seconds)
            if killed:
                homes.await_round(3)
                homes.servers[killed].kill()
            ended, seconds = homes.await_end(), time.monotonic() - began
            if killed:
                homes.servers[killed].start()
            homes.await_pulls(ended.run.model)
            print(
                f"three members{', one killed in round 3' if killed else ''}:",
                f"mean F1 {mean_f1(homes, dealt, test):.4f}",
                f"after {len(ended.rounds)} rounds and {seconds:.0f} s",
                flush=True,
            )
    with tempfile.TemporaryDirectory() as folder:
        command(Path(folder), "labels", "import", history)
        command(Path(folder), "train")
        print(f"one home: mean F1 {fmean(f1_by_entity(Path(folder), test).values()):.4f}")


if __name__ == "__main__":
    main()
