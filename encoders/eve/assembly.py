"""Skimmed records and their templates, put together as `alerts.assembly` does one alert."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from alerts.alert import EvidenceKind
from alerts.readers.suricata_content import payload_is_cut
from encoders.alert_columns import AlertColumns
from encoders.calendar import spelt_times
from encoders.columns import Column
from encoders.eve.ids import ids_of
from encoders.eve.payloads import CUT, UNUSUAL
from encoders.eve.skimming import WORDS, Skimmed
from encoders.fields.repeats import find_repeats
from encoders.kernel import Ints
from encoders.text import Text


def columns_of(
    found: Skimmed, kept: Ints, rows: NDArray[Any], templates: Column[Any], entity: Column[str]
) -> AlertColumns:
    """Of the rows `kept` of `found`. The other three have a row for each of those."""
    content = Text(found.payloads, found.payload_ends).take(kept)
    # The source is the client, also in an alert on a response.
    turned, times = on_responses(templates), rows["microseconds"].copy()
    src_ip, dest_ip = (word_column(found, "src_ip", kept, step) for step in (turned, ~turned))
    ports = rows["src_port"], rows["dest_port"]
    src_port, dest_port = np.where(turned, *ports[::-1]), np.where(turned, *ports)
    flow_ids, own_ids = _words(found, "flow_id", kept), _words(found, "id", kept)
    ids = ids_of(
        entity,
        Column([each.rule for each in templates.values], templates.places),
        (src_ip, dest_ip),
        (src_port, dest_port),
        Column([each.protocol for each in templates.values], templates.places),
        times,
        (flow_ids, _words(found, "tx_id", kept), _words(found, "pcap_cnt", kept)),
        content,
    )
    if len(own_ids.data):
        stated = np.diff(own_ids.offsets) > 0
        ids = Text.joined([ids, own_ids]).take(np.arange(len(kept)) + len(kept) * stated)
    alerts = Column([each.alert for each in templates.values], templates.places)
    partial = rows["framing"] == CUT
    kinds: list[EvidenceKind] = ["request"]
    kind_of = np.zeros(len(kept), np.int64)
    for row in np.flatnonzero(rows["framing"] == UNUSUAL).tolist():
        payload = content.string(row)
        partial[row] = payload_is_cut(payload, rows["stream"].item(row) > 0)
        if (kind := replace(alerts.at(row), content=payload).evidence_kind) not in kinds:
            kinds.append(kind)
        kind_of[row] = kinds.index(kind)
    return AlertColumns(
        alerts,
        entity,
        ids,
        Text(*spelt_times(times)),
        content,
        flow_ids,
        src_ip,
        dest_ip,
        src_port,
        dest_port,
        partial | (np.diff(content.offsets) < rows["payload_length"]),
        Column.among(kinds, kind_of),
    )


def on_responses(templates: Column[Any]) -> NDArray[np.bool_]:
    return templates.each(lambda each: bool(each and each.alert.details.direction == "to_client"))


def _words(found: Skimmed, name: str, rows: Ints) -> Text:
    return Text(found.words, found.word_ends).take(rows * len(WORDS) + WORDS.index(name))


def word_column(found: Skimmed, name: str, rows: Ints, step: Any = 0) -> Column[str | None]:
    """A `step` of 1 takes the member that follows in `WORDS`."""
    numbers = rows * len(WORDS) + WORDS.index(name) + step
    starts, ends = found.word_ends.take(numbers), found.word_ends.take(numbers + 1)
    firsts, places = find_repeats(found.words, starts, ends, np.zeros(len(rows), np.uint64))
    spelt = Text(found.words, found.word_ends).take(numbers[firsts]).strings()
    values = [word.decode() or None for word in spelt]
    return Column(values, places).derived(values)
