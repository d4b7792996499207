"""What every command starts from."""

import ctypes
import gc
import getpass
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from service.runtime.context import Context

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_SWITCH_SECONDS = 0.0002


def opened(ctx: typer.Context) -> "Context":
    """The home's context, for a `with` block. Logs go to stderr from here on."""
    from service.cli.compiling import announce_compiling
    from service.config.logs import configure_logs
    from service.runtime.context import open_context

    announce_compiling()
    context = open_context(ctx.obj)
    configure_logs(context.settings)
    return context


@contextmanager
def sparing_the_collector() -> Iterator[None]:
    """For the time after start-up: what is loaded by then stays, and walking it stalls verdicts."""
    usual = gc.get_threshold()
    gc.freeze()
    # About once a batch. Much rarer, and the few cycles that hold large buffers would pile up.
    gc.set_threshold(5000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
        gc.unfreeze()


def keep_freed_memory() -> None:
    """glibc gives a batch's large arrays back to the system, and the next batch would then pay
    for a page fault on every 4 KiB of its own. Other C libraries are left as they are."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def prepare_for_threads() -> None:
    """For a process that scores beside other threads. Call it before any of them starts."""
    # Scoring lets go of the GIL in each kernel, and would by default wait 5 ms to get it back.
    sys.setswitchinterval(_SWITCH_SECONDS)
    if platform.libc_ver()[0] == "glibc":
        # Each thread's own heap would stay as large as the most that it ever held.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    keep_freed_memory()


def actor() -> str:
    """How the audit trail names whoever runs a command."""
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        # A container's user often has no name.
        return "command line"
