"""A batch of alerts by column. An `Alert` is made only for a row that somebody asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, overload

import numpy as np
from msgspec.structs import replace

from alerts.alert import Alert, Details, Evidence, EvidenceKind, Severity
from encoders.columns import Column, stacked, stacked_distinct
from encoders.kernel import Bools, Ints
from encoders.text import Text

NO_PORT = -1


@dataclass(frozen=True, eq=False)
class AlertColumns(Sequence[Alert]):
    """What differs from alert to alert has a column of its own. The rest is in `templates`."""

    templates: Column[Alert]
    """One with an id is its row's whole alert. One without stands for alerts of one rule and
    sensor, and lacks what the other columns hold."""
    entity: Column[str]
    ids: Text
    times: Text
    """Empty for none, as in `flow_ids`."""
    content: Text
    flow_ids: Text
    src_ip: Column[str | None]
    dest_ip: Column[str | None]
    src_port: Ints
    dest_port: Ints
    partial: Bools
    evidence_kind: Column[EvidenceKind]

    @classmethod
    def of(cls, alerts: Sequence[Alert]) -> "AlertColumns":
        if isinstance(alerts, AlertColumns):
            return alerts
        details = [alert.details for alert in alerts]
        return cls(
            Column(list(alerts), np.arange(len(alerts))),
            Column.of([alert.entity for alert in alerts]),
            Text.of_strings([alert.id for alert in alerts]),
            Text.of_strings([alert.time or "" for alert in alerts]),
            Text.of([alert.content for alert in alerts]),
            Text.of_strings([each.flow_id or "" for each in details]),
            Column.of([each.src_ip for each in details]),
            Column.of([each.dest_ip for each in details]),
            _ports([each.src_port for each in details]),
            _ports([each.dest_port for each in details]),
            np.frombuffer(bytearray([alert.partial for alert in alerts]), np.bool_),
            Column.of([alert.evidence_kind for alert in alerts]),
        )

    @classmethod
    def joined(cls, parts: Sequence["AlertColumns"]) -> "AlertColumns":
        """The rows of one part after another."""
        if len(filled := [part for part in parts if len(part)]) < 2:
            return (filled or parts)[0]
        return cls(
            _each_once(stacked([part.templates for part in filled])),
            stacked_distinct([part.entity for part in filled]),
            Text.joined([part.ids for part in filled]),
            Text.joined([part.times for part in filled]),
            Text.joined([part.content for part in filled]),
            Text.joined([part.flow_ids for part in filled]),
            stacked_distinct([part.src_ip for part in filled]),
            stacked_distinct([part.dest_ip for part in filled]),
            np.concatenate([part.src_port for part in filled]),
            np.concatenate([part.dest_port for part in filled]),
            np.concatenate([part.partial for part in filled]),
            stacked_distinct([part.evidence_kind for part in filled]),
        )

    def take(self, rows: Ints) -> "AlertColumns":
        return AlertColumns(*(getattr(self, name).take(rows) for name in self.__match_args__))

    def __len__(self) -> int:
        return len(self.partial)

    def __iter__(self) -> Iterator[Alert]:
        return (each if each.id else self[row] for row, each in enumerate(self.templates.rows()))

    @overload
    def __getitem__(self, row: int) -> Alert: ...
    @overload
    def __getitem__(self, row: slice) -> "AlertColumns": ...
    def __getitem__(self, row: int | slice) -> "Alert | AlertColumns":
        if isinstance(row, slice):
            return self.take(np.arange(len(self))[row])
        if (template := self.templates.at(row)).id:
            return template
        row %= len(self)
        return replace(
            template,
            id=self.ids.string(row).decode(),
            entity=self.entity.at(row),
            details=self.details_at(row),
            content=self.content.string(row),
            time=self.times.string(row).decode() or None,
            partial=self.partial.item(row),
        )

    def details_at(self, row: int) -> Details:
        if (template := self.templates.at(row)).id:
            return template.details
        source, destination = self.src_port.item(row), self.dest_port.item(row)
        return replace(
            template.details,
            src_ip=self.src_ip.at(row),
            src_port=None if source == NO_PORT else source,
            dest_ip=self.dest_ip.at(row),
            dest_port=None if destination == NO_PORT else destination,
            flow_id=self.flow_ids.string(row).decode() or None,
        )

    def detail(self, name: str) -> Column[Any]:
        """A field of `Details` that has no column of its own."""
        return self._of_templates(f"details.{name}")

    @cached_property
    def evidence(self) -> Column[Evidence]:
        return self._of_templates("evidence")

    @cached_property
    def rule_id(self) -> Column[str | None]:
        return self.detail("rule_id")

    @cached_property
    def rule_name(self) -> Column[str | None]:
        return self.detail("rule_name")

    @cached_property
    def rule(self) -> Column[str | None]:
        """Its id, or else its name."""
        if all(self.rule_id.values):
            return self.rule_id
        details = [template.details for template in self.templates.values]
        return self.templates.derived([each.rule_id or each.rule_name for each in details])

    @cached_property
    def severity(self) -> Column[Severity | None]:
        return self.detail("severity")

    @cached_property
    def sensor(self) -> Column[str | None]:
        return self.detail("sensor")

    @cached_property
    def host(self) -> Column[str | None]:
        return self.detail("host")

    @cached_property
    def user(self) -> Column[str | None]:
        return self.detail("user")

    def _of_templates(self, path: str) -> Column[Any]:
        return self.templates.derived(list(map(attrgetter(path), self.templates.values)))


def _each_once(templates: Column[Alert]) -> Column[Alert]:
    """A reader gives the same template in every batch."""
    identities = list(map(id, templates.values))
    distinct = dict(zip(identities, templates.values, strict=True))
    return Column(list(distinct.values()), templates.derived(identities).places)


def _ports(ports: list[int | None]) -> Ints:
    return np.array([NO_PORT if port is None else port for port in ports], np.int64)
