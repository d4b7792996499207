"""Tunes the allocator, the collector and the GIL of a process that scores many batches."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_SWITCH_SECONDS = 0.0002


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


def settle() -> None:
    """Call it once the kernels are loaded. They leave many objects, and compiling much garbage."""
    if gc.get_freeze_count():
        gc.collect()
        gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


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
