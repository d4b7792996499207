"""Finds every indicator in one pass over the content, however many there are (Aho-Corasick)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.kernel import Bools, Bytes, Ints, bare, inlined, kernel
from encoders.lanes import word_at
from encoders.text import Text
from models.concepts.spelling import IS_WORD, SPACES, STARTS_WORD, SYMBOLS, Spelling

States = NDArray[np.uint32]
HitColumns = NDArray[np.uint16]

_UNUSED, _SPACE = 0, 1
_STRETCHES = 6
_BLOCK = 32
_TILE_BYTES = 6 << 10


class Hits(NamedTuple):
    """String `i` holds the spellings `found[bounds[i]:bounds[i + 1]]`, each listed once."""

    bounds: Ints
    found: Ints


class _Machine(NamedTuple):
    table: States
    """The next state is `table[state + column]`: a state is the place where its row begins."""
    columns: HitColumns
    """A byte's column, by itself and the byte before it."""
    width: int
    first_accepting: int
    ending_bounds: Ints
    endings: Ints
    open_ends: Bools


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
        width = table.shape[1]
        self._machine = _Machine(
            (np.argsort(order) * width).astype(np.uint32)[table[order]].ravel(),
            columns[np.arange(256) + STARTS_WORD * np.outer(~IS_WORD, IS_WORD)].T.ravel(),
            width,
            (len(order) - len(accepting)) * width,
            np.cumsum([0, *map(len, accepting)]),
            np.array([index for ending in accepting for index in ending], np.int64),
            np.array([spelling.open_end for spelling in spellings], np.bool_),
        )

    def find(self, text: Text) -> Hits:
        """`text` must be normalised."""
        return Hits(*_find(self._machine, *text))


def _variants(spelling: Spelling) -> list[tuple[int, ...]]:
    first, *rest = spelling.symbols
    within_word = [(first - STARTS_WORD, *rest)] if spelling.open_start else []
    return [spelling.symbols, *within_word]


def _columns(used: set[int]) -> HitColumns:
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
def _find(machine: _Machine, data: Bytes, offsets: Ints) -> tuple[Ints, Ints]:
    """A few strings at a time, so that their states stay in cache."""
    counts, found = np.zeros(len(offsets), np.int64), [0][:0]
    last_seen_in = np.full(len(machine.open_ends), -1, np.int64)
    room = _TILE_BYTES + np.append(np.diff(offsets), 0).max()
    states, places = np.empty(room, np.uint32), np.empty(room + 1, np.int64)
    first = 0
    while first < len(offsets) - 1:
        last = min(np.searchsorted(offsets, offsets[first] + _TILE_BYTES), len(offsets) - 1)
        tile, starts = data[offsets[first] : offsets[last]], offsets[first : last + 1]
        _walk(machine.table, machine.columns, tile, starts, states)
        string = first
        for number in range(_accepting(states[: len(tile)], machine.first_accepting, places)):
            at = places[number]
            while starts[0] + at >= offsets[string + 1]:
                string += 1
            row = (states[at] - machine.first_accepting) // machine.width
            is_last = starts[0] + at + 1 == offsets[string + 1]
            word_ends = is_last or not (IS_WORD[tile[at]] and IS_WORD[tile[at + 1]])
            for ending in range(machine.ending_bounds[row], machine.ending_bounds[row + 1]):
                index = machine.endings[ending]
                if last_seen_in[index] != string and (machine.open_ends[index] or word_ends):
                    last_seen_in[index] = string
                    found.append(index)
                    counts[string + 1] += 1
        first = last
    return np.cumsum(counts), np.array(found, np.int64)


@bare
def _walk(table: States, columns: HitColumns, data: Bytes, offsets: Ints, states: States) -> None:
    """Write the state after each byte. `data` begins at `offsets[0]`.

    Each step waits for the one before, so several stretches are walked side by side.
    That starts each stretch and each string in the wrong state, which a few more steps put right.
    """
    stretch = max(len(data) - 8, 0) // _STRETCHES
    for number in range(_STRETCHES):
        states[number * stretch] = 0
    for step in range(1, stretch):
        for number in range(_STRETCHES):
            before = np.uint64(number * stretch + step - 1)
            pair = word_at(data, before) & np.uint64(0xFFFF)
            states[before + np.uint64(1)] = table[states[before] + columns[pair]]
    for number in range(1, _STRETCHES if stretch else 0):
        _rewalk(table, columns, data, states, number * stretch, len(data))
    for rest in range(max(1, _STRETCHES * stretch), len(data)):
        states[rest] = _next(table, columns, data, states, np.uint64(rest))
    for string in range(len(offsets) - 1):
        start, end = offsets[string] - offsets[0], offsets[string + 1] - offsets[0]
        if start < end:
            states[start] = table[columns[np.uint64(data[start]) << np.uint64(8)]]
            _rewalk(table, columns, data, states, start + 1, end)


@inlined
def _next(
    table: States, columns: HitColumns, data: Bytes, states: States, at: np.uint64
) -> np.uint32:
    before = at - np.uint64(1)
    pair = np.uint64(data[before]) | np.uint64(data[at]) << np.uint64(8)
    state: np.uint32 = table[states[before] + columns[pair]]
    return state


@inlined
def _rewalk(
    table: States, columns: HitColumns, data: Bytes, states: States, start: int, end: int
) -> None:
    for at in range(start, end):
        state = _next(table, columns, data, states, np.uint64(at))
        if state == states[at]:
            return
        states[at] = state


@bare
def _accepting(states: States, first_accepting: int, places: Ints) -> int:
    count = 0
    for block in range(0, len(states), _BLOCK):
        own, highest = states[block : block + _BLOCK], np.uint32(0)
        for at in range(len(own)):
            highest = max(highest, own[at])
        for at in range(len(own) if highest >= first_accepting else 0):
            places[np.uint64(count)] = block + at
            count += own[at] >= first_accepting
    return count
