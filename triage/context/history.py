"""How often a pattern has come, which is what a person who dismisses it vouches for."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from triage.context.entity import EntityContext
from triage.context.remembering import source_key
from triage.context.rows import WINDOW
from triage.context.table import read


class Frequency(Struct, frozen=True, omit_defaults=True):
    repeats: int = 0
    windows: int = 0
    """In how many windows it came."""
    peak: int = 0
    """The most in one window."""
    source_peak: int = 0
    """The most that any one source sent in a window, under the pattern's rule and to its host."""
    own_peak: int = 0
    """The same for the labelled alert's source, if it came in a burst."""
    latest: int = 0


class History:
    def __init__(self, context: EntityContext) -> None:
        self._sources = context.tables.source_windows
        self._windows = context.tables.pattern_windows.rows
        self._rows_of: dict[int, list[int]] = defaultdict(list)
        for row, pattern in enumerate(self._windows["pattern"].tolist()):
            self._rows_of[pattern].append(row)

    def has(self, pattern: int) -> bool:
        return pattern in self._rows_of

    def usual(self, pattern: int, until: int | None) -> Frequency:
        """Windows with a burst are left out: one dismissal must not vouch for a flood beside it."""
        windows = self._windows[self._rows_of.get(pattern, [])]
        if until is not None:
            windows = windows[windows["time"] // WINDOW <= until // WINDOW]
        calm = windows[~windows["burst"]]
        counts = calm["count"] - calm["excess"]
        return Frequency(
            repeats=int(counts.sum()),
            windows=len(calm),
            peak=int(counts.max(initial=0)),
            source_peak=int(calm["source_peak"].max(initial=0)),
            latest=int(windows["time"].max(initial=0)),
        )

    def burst(self, event: np.void, timed: bool) -> tuple[int, int]:
        """The size of the burst that the alert was part of, and its own source's part; or zeros."""
        windows = self._windows[self._rows_of.get(int(event["pattern"]), [])]
        windows = windows[windows["burst"]]
        time = int(event["time"] if timed else windows["time"].max(initial=0))
        for window in windows[(windows["burst_from"] <= time) & (time <= windows["time"])]:
            key = np.uint64(source_key(event["topic"], event["source"], time))
            own, count = int(read(self._sources, key)["count"]), int(window["count"])
            return min(count, count - int(window["excess"]) + own), own
        return 0, 0

    def sent(self, sender: int) -> int:
        rows = self._sources.rows
        return int(rows["count"][rows["sender"] == sender].sum())
