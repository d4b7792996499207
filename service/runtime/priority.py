"""Lets a batch of alerts overtake the process's other work, which shares the GIL with it.

Python has no priorities among threads: beside one that writes cases, scoring takes twice as long.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LONGEST_WAIT = 0.05
"""Seconds, each time. Whoever waits may hold a lock that the batch needs."""

_no_batch = threading.Event()
_no_batch.set()
_patient = ContextVar("patient", default=False)


@contextmanager
def urgently(keeping_up: bool) -> Iterator[None]:
    """For a step of one batch. A backlog's follow each other at once, and would starve the rest."""
    if keeping_up:
        _no_batch.clear()
    try:
        yield
    finally:
        _no_batch.set()


@contextmanager
def patiently() -> Iterator[None]:
    """Work in this block gives way. Work that a client waits for should not."""
    token = _patient.set(True)
    try:
        yield
    finally:
        _patient.reset(token)


def give_way() -> None:
    """Call it between the short steps of long work."""
    if not _no_batch.is_set() and _patient.get():
        _no_batch.wait(_LONGEST_WAIT)
