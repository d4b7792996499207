"""`alerts.identity.trace` for a batch's closed alerts, from their columns."""

import numpy as np

from alerts.identity import CHECK_BITS, CHECK_MASK
from encoders import json_writing
from encoders.alert_columns import AlertColumns
from encoders.columns import Column
from encoders.digests import blake2b_64, crc32
from encoders.kernel import Hashes, Ints
from encoders.text import Text

_WORDS = Text.of([b"", b" ", b"None"])


def traces(alerts: AlertColumns, rows: Ints) -> Hashes:
    """A row of three words for each of these alerts."""
    times, contents = alerts.times.take(rows), alerts.content.take(rows)
    checksums, filled = crc32(contents), np.diff(contents.offsets) > 0
    packed = np.empty((len(rows), 3), "<u8")
    packed[:, 0] = blake2b_64(alerts.ids.take(rows))
    events = blake2b_64(_events(alerts, rows, times, checksums))
    packed[:, 1] = np.where(filled | (np.diff(times.offsets) > 0), events, packed[:, 0])
    checks = (checksums % CHECK_MASK + 1) * filled << CHECK_BITS | _checks(times)
    for column in (alerts.rule_id, alerts.src_ip, alerts.host):
        names = _encoded([name or "" for name in column.values])
        checks = checks << CHECK_BITS | _checks(names)[column.places[rows]]
    packed[:, 2] = checks
    return packed


def _events(alerts: AlertColumns, rows: Ints, times: Text, checksums: Ints) -> Text:
    """Each one's time, rule, addresses and checksum, with spaces between and `None` for none."""
    named: tuple[Column[str | None], ...] = (alerts.rule_id, alerts.src_ip, alerts.dest_ip)
    texts = [times, *(_encoded([f" {name}" for name in own.values]) for own in named)]
    texts += [json_writing.of_numbers(checksums.astype(float), 0), _WORDS]
    *starts, nothing = np.cumsum([0] + [len(text.offsets) - 1 for text in texts[:-1]]).tolist()
    space, none, each = nothing + 1, nothing + 2, np.arange(len(rows))
    cells = [np.where(np.diff(times.offsets), each, none)]
    cells += [own.places[rows] + start for own, start in zip(named, starts[1:], strict=False)]
    keys = np.array([nothing] * len(cells) + [space])
    return json_writing.rows_of(Text.joined(texts), keys, np.array([*cells, each + starts[-1]]))


def _encoded(strings: list[str]) -> Text:
    return Text.of([string.encode(errors="replace") for string in strings])


def _checks(text: Text) -> Ints:
    """0 for an empty string."""
    return np.where(np.diff(text.offsets), crc32(text) % CHECK_MASK + 1, 0)
