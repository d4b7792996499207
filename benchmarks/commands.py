"""Running the public commands as a user does, and counting what they cost."""

import gzip
import json
import os
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tests.servers.triage import PROGRAM, environment_with

Record = dict[str, Any]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def run(home: Path, *words: str | Path, output: Path = Path(os.devnull)) -> Usage:
    with output.open("wb") as sink:
        began = time.monotonic()
        process = subprocess.Popen([*PROGRAM, *words], env=environment_with(home=home), stdout=sink)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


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
