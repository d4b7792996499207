"""The peak memory of `soc-triage score` on ever more flows. Linux only."""

import argparse
import gzip
import re
import subprocess
import sys
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.flows import protocol
from benchmarks.flows.deployment import CommandLine


def peak_mib(command: Sequence[object], header: bytes, rows: Sequence[bytes], count: int) -> float:
    """Read from /proc: a child's `ru_maxrss` starts at what its parent had."""
    scoring = [*command, "score", "--entity", protocol.CLIENTS[0], "-"]
    with subprocess.Popen(scoring, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(header)
        process.stdin.writelines(islice(cycle(rows), count))
        status = Path(f"/proc/{process.pid}/status").read_text()
    if process.returncode:
        sys.exit("scoring failed")
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    path = parser.parse_args().data / "flows" / "cicids2017.csv.gz"
    history = protocol.Split.of(protocol.read([path]), alpha=0.5, seed=0).history
    header, *rows = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    with TemporaryDirectory() as folder:
        command = CommandLine(history, 0, Path(folder)).command
        for count in (100_000, 1_000_000):
            print(f"{count:,} flows: {peak_mib(command, header, rows, count):.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
