"""`alerts.identity.trace` for a batch's closed alerts, from their columns."""

from hashlib import blake2b
from zlib import crc32

import numpy as np

from alerts.identity import CHECK_BITS, CHECK_MASK
from encoders.alert_columns import AlertColumns
from encoders.columns import Column
from encoders.kernel import Hashes, Ints
from encoders.text import Text

_EMPTY = blake2b(digest_size=8)


def traces(alerts: AlertColumns, rows: Ints) -> Hashes:
    """A row of three words for each of these alerts."""
    times, contents = alerts.times.take(rows).strings(), alerts.content.take(rows).strings()
    checksums = list(map(crc32, contents))
    rule, source, destination, host = (
        _encoded(column.take(rows))
        for column in (alerts.rule_id, alerts.src_ip, alerts.dest_ip, alerts.host)
    )
    stated = zip(
        [time or b"None" for time in times],
        *map(_spelt, (rule, source, destination)),
        checksums,
        strict=True,
    )
    events = [b"%b %b %b %b %d" % each for each in stated]
    timed, filled = _filled(alerts.times, rows), _filled(alerts.content, rows)
    packed = np.empty((len(rows), 3), "<u8")
    packed[:, 0] = _hashes(alerts.ids.take(rows).strings())
    packed[:, 1] = np.where(timed | filled, _hashes(events), packed[:, 0])
    checks = _checks(checksums) * filled
    for more in (_checks(list(map(crc32, times))) * timed, *map(_stated, (rule, source, host))):
        checks = checks << CHECK_BITS | more
    packed[:, 2] = checks
    return packed


def _filled(text: Text, rows: Ints) -> Ints:
    return (text.offsets.take(rows + 1) > text.offsets.take(rows)).astype(np.int64)


def _encoded(column: Column[str | None]) -> Column[bytes | None]:
    values = [None if text is None else text.encode(errors="replace") for text in column.values]
    return Column(values, column.places)


def _spelt(column: Column[bytes | None]) -> list[bytes]:
    return Column([b"None" if v is None else v for v in column.values], column.places).rows()


def _hashes(strings: list[bytes]) -> Hashes:
    digests = []
    for string in strings:
        # A copy takes half as long as parsing the constructor's arguments.
        hasher = _EMPTY.copy()
        hasher.update(string)
        digests.append(hasher.digest())
    return np.frombuffer(b"".join(digests), "<u8")


def _checks(checksums: list[int]) -> Ints:
    return np.array(checksums, np.int64) % CHECK_MASK + 1


def _stated(column: Column[bytes | None]) -> Ints:
    return column.each(lambda text: crc32(text) % CHECK_MASK + 1 if text else 0, np.int64)
