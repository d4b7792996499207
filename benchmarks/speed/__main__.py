"""Every figure of docs/speed.md, through the public commands."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.commands import learn, run, write
from benchmarks.speed import rest
from benchmarks.speed.bench import Bench
from benchmarks.speed.inputs import copy_of, grown
from benchmarks.speed.score import envelopes, interleaving, long_requests, scoring
from benchmarks.speed.streaming import crowding, noise, sharing, steadiness, streaming


def start_up(bench: Bench) -> None:
    one = write(bench.home / "one.jsonl", bench.test[:1])
    for words in (["--help"], ["score", one]):
        print(f"{words[0]}: {median(run(bench.home, *words).seconds for _ in range(5)):.2f} s")


def serving(bench: Bench) -> None:
    rest.report(bench.home, bench.test)


def refreshing(bench: Bench) -> None:
    for count in (5000, 100_000):
        labels = (label | {"entity": "new"} for label in grown(bench.history[::11], count))
        with copy_of(bench.home) as home:
            run(home, "labels", "import", write(home / "new.jsonl", labels))
            usage = run(home, "filters", "refresh", "new")
        print(f"refresh of {count:,} labels: {usage.seconds:.1f} s, {usage.peak_mib:.0f} MiB")


def growing(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        once = learn(Path(folder) / "once", bench.history)
        tenfold = learn(Path(folder) / "tenfold", grown(bench.history, 10 * len(bench.history)))
    for name, small, large in zip(("labels import", "train"), once, tenfold, strict=True):
        print(
            f"{name}: {small.seconds:.0f} s, {small.peak_mib:.0f} MiB; at ten times the history",
            f"{large.seconds / small.seconds:.1f} times as long, {large.peak_mib:.0f} MiB",
        )


def main() -> None:
    of_score = (scoring, long_requests, envelopes, interleaving, start_up)
    of_worker = (streaming, noise, steadiness, crowding, sharing)
    parts = {part.__name__: part for part in (*of_score, *of_worker, serving, refreshing, growing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--quick", action="store_true", help="fewer labels, alerts and turns")
    parser.add_argument("--home", type=Path, help="keep the trained home here, or use the one here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench.of(options.data, options.home or Path(folder) / "home", options.quick)
        for name in options.only:
            parts[name](bench)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
