"""The trained home that every part measures, and the CPU time of a command for one alert."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.commands import Record, learn, read, run, usage_of
from benchmarks.speed.inputs import as_eve, as_labels, in_runs
from service.config.home import flush_to_disk
from tests.servers.triage import PROGRAM

_FEW = 400


@dataclass(frozen=True)
class Bench:
    home: Path
    """Trained on `history` and the first half of `waf`, with known noise on."""
    history: Sequence[Record]
    test: Sequence[Record]
    waf: Sequence[Record]
    copies: int
    """Of each test alert."""
    turns: int
    """The quickest counts: other work on the host only ever adds time."""

    @classmethod
    def of(cls, data: Path, home: Path, quick: bool) -> "Bench":
        """A home that exists is taken to be trained already."""
        history, test = (read(data / f"federation/{n}.jsonl.gz") for n in ("history", "test"))
        waf = read(data / "alerts/waf-false-alarms.jsonl.gz")
        history = history[::5] if quick else history
        if not home.exists():
            learn(home, as_labels([*history, *waf[: len(waf) // 2]]))
            run(home, "entities", "set", "--all", "--known-noise", "on")
        # So that no figure includes compiling the kernels, or learning patterns.
        cpu_us([score_of(home, in_runs(as_eve(test[::10], 1)))], 1)
        return cls(home, history, test, waf, *((3, 1) if quick else (20, 2)))


@contextmanager
def one_core() -> Iterator[None]:
    """For the processes that start inside the block."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


Trial = tuple[Sequence[str | Path], Sequence[bytes]]
"""A command, and the records of the file to give it."""


def cpu_us(trials: Sequence[Trial], turns: int) -> list[float]:
    """Of each, for one alert. They take turns, and start-up is taken off by also running on a few.

    That varies by tenths of a second, so give them many seconds' worth of records.
    """
    with tempfile.TemporaryDirectory() as folder, one_core():
        runs, counts = [], []
        for command, records in trials:
            few = records[:: len(records) // _FEW]
            counts.append(len(records) - len(few))
            for own in (records, few):
                path = Path(folder) / f"{len(runs)}.jsonl"
                path.write_bytes(b"\n".join([*own, b""]))
                flush_to_disk(path)  # Or the system would write it out beside the first turn.
                runs.append([*command, path])
        seconds = np.min(
            [[usage_of(run).cpu_seconds for run in runs] for _ in range(turns)], axis=0
        )
    costs: list[float] = ((seconds[::2] - seconds[1::2]) / counts * 1e6).tolist()
    return costs


def score_of(home: Path, records: Sequence[bytes], *options: str) -> Trial:
    return [*PROGRAM, "--home", home, "score", *options], records
