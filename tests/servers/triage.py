"""soc-triage itself, as a process."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import httpx

from tests.servers.server import HOST, Server, wait_until

PROGRAM = (str(Path(sys.executable).with_name("soc-triage")),)


def environment_with(**settings: object) -> dict[str, str]:
    """This process's environment, with these settings in place of any that it has."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TRIAGE_")}
    return kept | {f"TRIAGE_{name.upper()}": str(value) for name, value in settings.items()}


class Triage(Server):
    """`serve` or `worker`. Reading its CPU time and memory takes Linux."""

    def __init__(
        self, subcommand: str, home: Path, program: Sequence[str] = PROGRAM, **settings: object
    ) -> None:
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self.environment = environment_with(home=home, **settings)
        self._command = [*program, subcommand, "--port", str(self.port)]

    def command(self) -> list[str]:
        return self._command

    def get(self, path: str, token: str | None = None) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP: loading the authorities would cost more than the request.
        return httpx.get(self.url + path, headers=headers, timeout=120, verify=False)

    def problem(self) -> str | None:
        answer = self.get("/readyz")
        return None if answer.is_success else answer.json()["detail"]

    def await_ready(self) -> None:
        wait_until(lambda: self.problem() is None, "soc-triage to be ready", 300)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self, peak: bool = False) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) / 1024
