"""Dates and times in kernels."""

import numpy as np

from encoders.json_writing import put_digits
from encoders.kernel import Bytes, Ints, inlined, kernel

NO_TIME = np.iinfo(np.int64).min

_DAY = 86_400
_DAYS_TO_1970 = 719_468
"""From March of the year 0. Years begin in March here, so that a leap day ends its year."""
_ZERO = ord("0")
_SPELLING = np.frombuffer(b"0000-00-00T00:00:00.000Z", np.uint8)


@kernel
def milliseconds(times: Bytes, offsets: Ints) -> Ints:
    """Since 1970, of times spelt as `Alert.time` is. An empty one gives `NO_TIME`."""
    out = np.full(len(offsets) - 1, NO_TIME)
    for row in range(len(out)):
        if offsets[row + 1] - offsets[row] == len(_SPELLING):
            at = offsets[row]
            out[row] = seconds_at(times, at) * 1000 + digits_at(times, at + 20, 3)
    return out


@kernel
def spelt_times(microseconds: Ints) -> tuple[Bytes, Ints]:
    """As `Alert.time` is spelt. They must be from 1970 or later."""
    width = len(_SPELLING)
    out = np.empty(width * len(microseconds), np.uint8)
    for row, moment in enumerate(microseconds):
        spell(moment, out, width * row)
    return out, np.arange(0, len(out) + 1, width)


@inlined
def spell(microseconds: int, out: Bytes, at: int) -> None:
    for step in range(len(_SPELLING)):
        out[np.uint64(at + step)] = _SPELLING[step]
    seconds = microseconds // 1_000_000
    year, month, day = date_of(seconds // _DAY)
    put_digits(np.uint64(year), 4, out, at)
    clock = (seconds // 3600 % 24, seconds // 60 % 60, seconds % 60)
    for number, part in enumerate((month, day, *clock)):
        out[at + 5 + 3 * number], out[at + 6 + 3 * number] = _ZERO + part // 10, _ZERO + part % 10
    put_digits(np.uint64(microseconds // 1000 % 1000), 3, out, at + 20)


@inlined
def seconds_at(text: Bytes, at: int) -> int:
    """Since 1970, of a time that is spelt like `2026-01-02T03:04:05`."""
    days = days_of(digits_at(text, at, 4), digits_at(text, at + 5, 2), digits_at(text, at + 8, 2))
    minutes = digits_at(text, at + 11, 2) * 60 + digits_at(text, at + 14, 2)
    return days * _DAY + minutes * 60 + digits_at(text, at + 17, 2)


@inlined
def digits_at(text: Bytes, at: int, count: int) -> int:
    number = 0
    for step in range(count):
        number = 10 * number + int(text[np.uint64(at + step)]) - _ZERO
    return number


@inlined
def days_of(year: int, month: int, day: int) -> int:
    """Since 1970."""
    year, month = year - (month < 3), (month + 9) % 12
    return _days_before(year) + (153 * month + 2) // 5 + day - 1 - _DAYS_TO_1970


@inlined
def date_of(days: int) -> tuple[int, int, int]:
    days += _DAYS_TO_1970
    year = (400 * days + 591) // 146_097
    year -= _days_before(year) > days
    within = days - _days_before(year)
    month = (5 * within + 2) // 153
    return year + (month >= 10), (month + 2) % 12 + 1, within - (153 * month + 2) // 5 + 1


@inlined
def _days_before(year: int) -> int:
    return year * 365 + year // 4 - year // 100 + year // 400
