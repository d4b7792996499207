"""Finds every indicator in one pass over the content, however many there are (Aho-Corasick)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Bools, Bytes, Ints, kernel
from encoders.text import Text
from models.concepts.spelling import IS_WORD, SPACES, STARTS_WORD, SYMBOLS, Spelling

States = NDArray[np.uint32]
Columns = NDArray[np.uint16]

_UNUSED, _SPACE = 0, 1
_AFTER_OTHER = 256


class Hits(NamedTuple):
    """String `i` holds the spellings `found[bounds[i]:bounds[i + 1]]`, each listed once."""

    bounds: Ints
    found: Ints


class Automaton:
    def __init__(self, spellings: Sequence[Spelling]) -> None:
        paths = [
            (index, symbols)
            for index, spelling in enumerate(spellings)
            for symbols in _variants(spelling)
        ]
        columns = _columns({symbol for _, symbols in paths for symbol in symbols})
        table, endings = _transitions(
            [(i, columns[list(path)].tolist()) for i, path in paths], int(columns.max()) + 1
        )

        # States in which something ends come last, so that one comparison finds them.
        order = np.argsort([bool(ending) for ending in endings], kind="stable")
        accepting = [endings[state] for state in order if endings[state]]
        self._width = table.shape[1]
        self._table = (np.argsort(order) * self._width).astype(np.uint32)[table[order]].ravel()
        self._first_accepting = (len(order) - len(accepting)) * self._width
        self._ending_bounds = np.cumsum([0, *map(len, accepting)])
        self._endings = np.array([index for ending in accepting for index in ending], np.int64)
        self._open_ends = np.array([spelling.open_end for spelling in spellings], np.bool_)
        # A byte's column after a letter or digit; `_AFTER_OTHER` further on, after any other.
        self._columns = columns[np.arange(256) + np.outer([0, STARTS_WORD], IS_WORD)].ravel()

    def find(self, text: Text) -> Hits:
        """`text` must be normalised."""
        states = _walk(self._table, self._columns, text.data, text.offsets)
        return Hits(
            *_collect(
                states,
                text.data,
                text.offsets,
                self._first_accepting,
                self._width,
                self._ending_bounds,
                self._endings,
                self._open_ends,
            )
        )


def _variants(spelling: Spelling) -> list[tuple[int, ...]]:
    first, *rest = spelling.symbols
    within_word = [(first - STARTS_WORD, *rest)] if spelling.open_start else []
    return [spelling.symbols, *within_word]


def _columns(used: set[int]) -> Columns:
    """Symbols that no indicator holds share one column, which keeps the table small."""
    columns = np.full(SYMBOLS, _UNUSED, np.uint16)
    columns[list(SPACES)] = _SPACE
    columns[sorted(used)] = _SPACE + 1 + np.arange(len(used))
    return columns


def _transitions(paths: list[tuple[int, list[int]]], width: int) -> tuple[States, list[list[int]]]:
    """The next state for each state and column, and the spellings that end in each state."""
    children: list[dict[int, int]] = [{}]
    endings: list[list[int]] = [[]]
    for index, path in paths:
        state = 0
        for column in path:
            state = children[state].setdefault(column, len(children))
            if state == len(children):
                children.append({})
                endings.append([])
        endings[state].append(index)

    table = np.zeros((len(children), width), np.uint32)
    queue = [(0, 0)]
    for state, fallback in queue:
        table[state] = table[fallback]
        table[state, _SPACE] = state
        endings[state] += endings[fallback]
        for column, child in children[state].items():
            queue.append((child, int(table[state, column])))
            table[state, column] = child
    return table, endings


@kernel
def _walk(table: States, columns: Columns, data: Bytes, offsets: Ints) -> States:
    """The state after each byte.

    Each step waits for the one before, so four quarters of the batch are walked side by side. That
    starts each quarter and each string in the wrong state, which a few more steps put right.
    """
    states = np.zeros(len(data), np.uint32)
    steps = _steps(columns, data)
    quarter = len(data) // 4
    a = b = c = d = np.uint32(0)
    for at in range(quarter):
        first, size = np.uint64(at), np.uint64(quarter)
        second, third, fourth = first + size, first + size + size, first + size + size + size
        states[first] = a = table[a + steps[first]]
        states[second] = b = table[b + steps[second]]
        states[third] = c = table[c + steps[third]]
        states[fourth] = d = table[d + steps[fourth]]
    for at in range(4 * quarter, len(data)):
        states[at] = d = table[d + steps[at]]
    for start in (quarter, 2 * quarter, 3 * quarter):
        if start > 0:
            _rewalk(table, states[start - 1], steps[start:], states[start:])
    for string in range(len(offsets) - 1):
        start, end = offsets[string], offsets[string + 1]
        if start < end:
            states[start] = table[columns[_AFTER_OTHER + data[start]]]
            _rewalk(table, states[start], steps[start + 1 : end], states[start + 1 : end])
    return states


@kernel
def _steps(columns: Columns, data: Bytes) -> Columns:
    steps = np.empty(len(data), np.uint16)
    row = _AFTER_OTHER
    for at in range(len(data)):
        steps[at] = columns[np.uint64(row + data[at])]
        row = _AFTER_OTHER * (not IS_WORD[data[at]])
    return steps


@kernel
def _rewalk(table: States, state: np.uint32, steps: Columns, states: States) -> None:
    for at in range(len(steps)):
        state = table[state + steps[at]]
        if state == states[at]:
            return
        states[at] = state


@kernel
def _collect(
    states: States,
    data: Bytes,
    offsets: Ints,
    first_accepting: int,
    width: int,
    ending_bounds: Ints,
    endings: Ints,
    open_ends: Bools,
) -> tuple[Ints, Ints]:
    bounds = np.zeros(len(offsets), np.int64)
    found = [0][:0]
    last_seen_in = np.full(len(open_ends), -1, np.int64)
    for string in range(len(offsets) - 1):
        end = offsets[string + 1]
        for at in range(offsets[string], end):
            if states[np.uint64(at)] < first_accepting:
                continue
            row = (states[at] - first_accepting) // width
            word_goes_on = at + 1 < end and IS_WORD[data[at]] and IS_WORD[data[at + 1]]
            for index in endings[ending_bounds[row] : ending_bounds[row + 1]]:
                if last_seen_in[index] != string and (open_ends[index] or not word_goes_on):
                    last_seen_in[index] = string
                    found.append(index)
        bounds[string + 1] = len(found)
    return bounds, np.array(found, np.int64)
