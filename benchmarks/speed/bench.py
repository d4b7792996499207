"""The trained home that every part measures, and the CPU time of a command for one alert."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.commands import Record, learn, read, run, usage_of
from benchmarks.speed.inputs import as_eve, as_labels, in_runs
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
        score_us(home, in_runs(as_eve(test[::10], 1)))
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


def cpu_us(command: Sequence[str | Path], records: Sequence[bytes]) -> float:
    """For one alert. Start-up is taken off by also running on a few.

    That varies by tenths of a second, so give it many seconds' worth of records.
    """

    def cpu_seconds(own: Sequence[bytes]) -> float:
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
            file.write(b"\n".join([*own, b""]))
            file.flush()
            return usage_of([*command, file.name]).cpu_seconds

    with one_core():
        few = records[:: len(records) // _FEW]
        return (cpu_seconds(records) - cpu_seconds(few)) / (len(records) - len(few)) * 1e6


def score_us(home: Path, records: Sequence[bytes], *options: str) -> float:
    return cpu_us([*PROGRAM, "--home", home, "score", *options], records)
