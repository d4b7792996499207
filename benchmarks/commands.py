"""Running the public commands as a user does, and counting what they cost."""

import gzip
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tests.servers.triage import PROGRAM, environment_with

Record = dict[str, Any]

# A child's peak memory starts at its parent's, so a small process must stand in between.
_METER = """
import os, sys, time
began = time.monotonic()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
print("\\n", *figures, end="", file=sys.stderr)
sys.exit(status != 0)
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def run(home: Path, *words: str | Path, output: Path = Path(os.devnull)) -> Usage:
    return usage_of([*PROGRAM, "--home", home, *words], output)


def usage_of(command: Sequence[str | Path], output: Path = Path(os.devnull)) -> Usage:
    with output.open("wb") as sink:
        metered = [sys.executable, "-S", "-c", _METER, *command]
        ran = subprocess.run(metered, env=environment_with(), stdout=sink, stderr=subprocess.PIPE)
    remarks, _, figures = ran.stderr.decode().rpartition("\n")
    if ran.returncode:
        raise RuntimeError(f"{command} failed: {remarks}")
    return Usage(*map(float, figures.split()))


def read(path: Path) -> list[Record]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return [json.loads(line) for line in lines]


def write(path: Path, records: Iterable[Record]) -> Path:
    with path.open("w") as lines:
        lines.writelines(json.dumps(record) + "\n" for record in records)
    return path


def learn(home: Path, labels: Iterable[Record]) -> tuple[Usage, Usage]:
    """What `labels import` and `train` each cost."""
    home.mkdir(mode=0o700, exist_ok=True)
    return run(home, "labels", "import", write(home / "labels.jsonl", labels)), run(home, "train")


def verdicts(home: Path, alerts: Iterable[Record]) -> list[Record]:
    run(home, "score", write(home / "alerts.jsonl", alerts), output=home / "verdicts.jsonl")
    return read(home / "verdicts.jsonl")
