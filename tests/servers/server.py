"""A real server process on loopback, which a test can stop and start again."""

import fcntl
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

HOST = "127.0.0.1"
CACHE = Path(__file__).parents[2] / ".cache"

T = TypeVar("T")


class NotInstalledError(Exception):
    """A program is missing. The message says what to install."""


def find(program: str, install: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise NotInstalledError(f"needs {program}: install {install}")
    return path


@contextmanager
def sole_use_of_cache() -> Iterator[None]:
    """Keeps test processes that run side by side from downloading one program at once."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def free_port() -> int:
    """A port below the ephemeral range, so that no client takes it while its server is down.

    For the same reason, test processes that run side by side draw from different ports.
    """
    process = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    processes = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        port = random.SystemRandom().randrange(15_000 + process, 32_000, processes)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port


def wait_until(condition: Callable[[], T], what: str, seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:.0f} s for {what}")
        time.sleep(0.1)
    return result


class Server:
    """Runs inside a `with` block. Its port and data last through `stop` and `start`."""

    stop_signal = signal.SIGTERM
    user: str | None = None
    environment: dict[str, str] | None = None

    def __init__(self, port: int | None = None) -> None:
        self.port = port or free_port()
        self._process: subprocess.Popen[bytes] | None = None

    def prepare(self) -> None:
        """Fill `self.folder` before the first start."""

    def command(self) -> list[str]:
        raise NotImplementedError

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"soc-triage-{type(self).__name__.lower()}-"))
        self.log = self.folder / "server.log"
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        with self.log.open("wb") as log:
            self._process = process = subprocess.Popen(
                self.command(),
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self.user,
                env=self.environment,
            )
        name = type(self).__name__
        wait_until(lambda: process.poll() is not None or self.ready(), f"{name} to start")
        if process.poll() is not None:
            raise RuntimeError(f"{name} did not start:\n{self.log.read_text()[-3000:]}")

    def stop(self) -> int | None:
        """Return the exit status, if it was running."""
        return self._end(self.stop_signal)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @contextmanager
    def frozen(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def _end(self, number: signal.Signals) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.send_signal(number)
        try:
            return process.wait(120)
        finally:
            process.kill()

    def run(self, command: list[str]) -> None:
        """Run one of the server's own tools, as the server's user."""
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=self.folder, user=self.user
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
