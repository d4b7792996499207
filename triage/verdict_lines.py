"""Verdicts as JSON Lines, written from their columns. Each is what its `Verdict` says."""

from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Raw

from alerts.alert import Details
from encoders import json_writing
from encoders.alert_columns import NO_PORT, AlertColumns
from encoders.columns import Column
from encoders.kernel import Ints
from encoders.text import Text
from triage.verdicts import DECIMALS, Verdicts

_Cells = Column[Any] | Text
"""Values to encode, or each row's JSON."""

_LEFT_OUT = Raw()


def json_lines(verdicts: Verdicts) -> Text:
    """Each row ends in a newline."""
    return _rows(_cells(verdicts), "}\n", len(verdicts))


def json_messages(verdicts: Verdicts, partitions: Column[tuple[str, int]], offsets: Ints) -> Text:
    """For Kafka. Topics with partitions, and offsets, give each its `source`."""
    cells = _cells(verdicts)
    cells[',"source":{"topic":'] = Column([t for t, _ in partitions.values], partitions.places)
    cells[',"partition":'] = Column([n for _, n in partitions.values], partitions.places)
    cells[',"offset":'] = json_writing.of_values(offsets.tolist())
    return _rows(cells, "}}", len(verdicts))


def _cells(verdicts: Verdicts) -> dict[str, _Cells]:
    alerts, judgement = verdicts.alerts, verdicts.judgement
    details = _details(alerts)
    cells: dict[str, _Cells] = {
        '{"id":': json_writing.of_strings(alerts.ids),
        ',"entity":': alerts.entity,
        ',"time":': json_writing.of_strings(alerts.times),
        ',"verdict":': _each(judgement, "verdict"),
        ',"action":': _each(judgement, "action"),
        ',"reason":': _each(judgement, "reason"),
        ',"audit":': Column([False, True], verdicts.audit.astype(np.int64)),
        ',"p_attack":': json_writing.of_numbers(verdicts.p_attack, DECIMALS),
        ',"zds":': json_writing.of_numbers(verdicts.zds, DECIMALS),
        ',"risk":': json_writing.of_numbers(verdicts.risk, DECIMALS),
        ',"family":': verdicts.family,
        ',"evidence":': alerts.evidence,
        ',"alert":{"format":': details.pop("format"),
        **{f',"{name}":': own for name, own in details.items()},
        '},"case":': json_writing.of_hashes(verdicts.case),
        ',"model":': verdicts.model,
        ',"profile":': verdicts.profile,
        ',"pattern":': json_writing.of_hashes(verdicts.pattern),
        ',"incident":': json_writing.of_hashes(verdicts.incident),
        ',"trigger":': _optional(verdicts.trigger),
        ',"rule":': _optional(verdicts.rule),
        ',"extra":': _optional(_each(alerts.templates, "extra")),
    }
    if verdicts.zds_parts.any():
        parts = Column(verdicts.zds_parts.tolist(), np.arange(len(verdicts)))
        cells[',"zds_parts":'] = _optional(parts)
    return cells


def _details(alerts: AlertColumns) -> dict[str, _Cells]:
    own: dict[str, _Cells] = {
        "src_ip": alerts.src_ip,
        "src_port": _ports(alerts.src_port),
        "dest_ip": alerts.dest_ip,
        "dest_port": _ports(alerts.dest_port),
        "flow_id": json_writing.of_strings(alerts.flow_ids),
    }
    shared = _each(alerts.templates, "details")
    return {name: own.get(name) or _each(shared, name) for name in Details.__struct_fields__}


def _ports(ports: Ints) -> Text:
    return json_writing.of_numbers(np.where(ports == NO_PORT, np.nan, ports), 0)


def _each(column: Column[Any], name: str) -> Column[Any]:
    return Column(list(map(attrgetter(name), column.values)), column.places)


def _optional(column: Column[Any]) -> Column[Any]:
    return Column([value or _LEFT_OUT for value in column.values], column.places)


def _rows(cells: dict[str, _Cells], ending: str, count: int) -> Text:
    """All strings go into one pool: the keys, the ending, the encoded values, the other texts."""
    keys = Text.of_strings([*cells, "", ending])
    values = [value for own in cells.values() if isinstance(own, Column) for value in own.values]
    texts, rows = [keys, json_writing.of_values(values)], np.arange(count)
    table = np.full((len(cells) + 1, count), len(cells) + 1)
    next_value = len(cells) + 2
    next_text = next_value + len(values)
    for numbers, own in zip(table, cells.values(), strict=False):
        if isinstance(own, Column):
            np.add(own.places, next_value, numbers)
            next_value += len(own.values)
        else:
            np.add(rows, next_text, numbers)
            texts.append(own)
            next_text += count
    return json_writing.rows_of(Text.joined(texts), np.arange(len(cells) + 1), table)
