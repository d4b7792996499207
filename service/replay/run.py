"""A history goes by, hour by hour, on a clock that follows the alerts' own time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from msgspec import structs

from alerts.labels.label import Label
from models.folds import place
from service.entities import policy
from service.incidents import queue
from service.maintenance.jobs import jobs
from service.models import attempts, automatic
from service.replay.analyst import ACTOR, SimulatedAnalyst, items_of
from service.results.evaluate import shown_time, time_of
from service.results.record import record_request
from service.results.summary import ScoredSummary
from service.runtime.context import Context
from service.runtime.live import Live
from service.store import cases, entities, links
from triage.evaluation.replay.report import ReplayReport
from triage.evaluation.replay.scorecard import Scorecard, replay_report

HOUR = timedelta(hours=1)

_BATCH = 4096
_VISIBLE_ITEMS = 200

Track = Callable[[Sequence[datetime]], Iterable[datetime]]
"""Wraps the hours as they go by, to show progress."""


class Replay:
    """`context` is a home that does not have the history's entities. `change` is their policy."""

    def __init__(self, context: Context, history: Iterable[Label], change: policy.Change) -> None:
        self._history = place(sorted(map(_timed, history), key=time_of))
        self._now = _hour_of(self._history[0])
        self._context = replace(context, now=lambda: self._now)
        self._change = change
        self._live = Live(self._context)
        self._analyst = SimulatedAnalyst(self._context, self._history)
        self._cards: dict[str, Scorecard] = {}
        self._counts: Counter[str] = Counter()

    def run(
        self, decisions_per_day: int, track: Track = iter, analyst_leaves: datetime | None = None
    ) -> ReplayReport:
        """The decisions are each entity's, spread evenly. Time not used in its hour is lost."""
        arrivals: dict[datetime, list[int]] = defaultdict(list)
        days: dict[datetime, set[str]] = defaultdict(set)
        for number, label in enumerate(self._history):
            arrivals[hour := _hour_of(label)].append(number)
            days[hour.replace(hour=0)].add(label.alert.entity)
        for hour in track(list(_hours(days, min(arrivals), self._last_hour(analyst_leaves)))):
            self._now, active = hour, sorted(days[hour.replace(hour=0)])
            for entity in active:
                self._card(entity).turn_to(hour.date())
            self._score(arrivals.get(hour, []))
            self._now = hour + HOUR
            present = analyst_leaves is None or self._now <= analyst_leaves
            for entity in active:
                self._work(entity, _share(decisions_per_day, hour.hour) * present)
            self._run_jobs(daily=hour.hour == 0)
        for card in self._cards.values():
            card.finish()
        return replay_report(self._cards, self._basis(decisions_per_day), self._notes())

    def _last_hour(self, analyst_leaves: datetime | None) -> datetime:
        last = _hour_of(self._history[-1])
        return last if analyst_leaves else last.replace(hour=23)

    def _card(self, entity: str) -> Scorecard:
        if entity not in self._cards:
            with self._context.database.write() as connection:
                limit = self._context.settings.max_entities
                if not entities.admit(connection, [entity], self._now, limit):
                    policy.require_room(self._context, connection, {entity})
            policy.update(self._context, [entity], self._change, ACTOR)
            self._cards[entity] = Scorecard()
        return self._cards[entity]

    def _score(self, numbers: Sequence[int]) -> None:
        """The steps of a request over REST. An alert goes by its number, as ids may repeat."""
        for first in range(0, len(numbers), _BATCH):
            batch = {n: self._history[n] for n in numbers[first : first + _BATCH]}
            alerts = [structs.replace(label.alert, id=str(n)) for n, label in batch.items()]
            self._now = datetime.fromisoformat(alerts[-1].time or "")
            self._live.sync()
            verdicts = self._live.score_stream(alerts)
            self._live.publish()
            record_request(self._context, ScoredSummary.of(verdicts))
            for label, verdict in zip(batch.values(), verdicts, strict=True):
                self._cards[verdict.entity].count(label, verdict)

    def _work(self, entity: str, decisions: int) -> None:
        card = self._cards[entity]
        card.work_baseline(decisions)
        waiting = self._look(entity)
        for _ in range(decisions if waiting else 0):
            if (shown := self._analyst.decide_next(entity)) is None:
                break
            card.decided(shown, self._now)
            self._look(entity)
        if self._live.entities[entity].suspended is not None:
            self._counts["suspensions"] += 1
            policy.update(self._context, [entity], policy.Change.of(resume=True), ACTOR)

    def _look(self, entity: str) -> int:
        """Note what the queue holds, and where its attacks are. Returns its length."""
        card, page = self._cards[entity], queue.page(self._context, (entity,), _VISIBLE_ITEMS, 0)
        items = items_of(page)
        card.look(items, page.incidents_total, page.total - page.incidents_total)
        with self._context.database.read() as connection:
            held = cases.load(connection, list(card.undecided)).values()
            pending = links.pending(connection, held)
            for case in held:
                if case.status == "decided":
                    card.covered(case, self._now)
                else:
                    card.rank(case, [link.incident for link in pending[case.id]], items, page.total)
        return page.total

    def _run_jobs(self, daily: bool) -> None:
        for job in jobs(self._context, self._live):
            if job.name == automatic.JOB:
                # The service trains in a child process, which would go by the real clock.
                for kind in automatic.due(self._context):
                    automatic.train_and_check(self._context, attempts.new(self._context, kind))
                    self._counts["trainings"] += 1
            elif job.pending(self._context) if job.pending else daily:
                job.run(self._context)

    def _basis(self, decisions_per_day: int) -> str:
        first, last = (shown_time(time_of(self._history[end])) for end in (0, -1))
        return (
            f"A replay of {len(self._history):,} labelled alerts, from {first} to {last}. It began "
            f"with no label, and an analyst made up to {decisions_per_day:,} decisions a day for "
            "each entity, from the top of its queue."
        )

    def _notes(self) -> list[str]:
        notes = [f"Models that the service trained by itself: {self._counts['trainings']:,}."]
        if count := self._counts["suspensions"]:
            notes.append(f"Suspensions after a miss, each lifted within the hour: {count:,}.")
        return notes


def _timed(label: Label) -> Label:
    """An alert that has only its ticket's day arrives when that day begins."""
    return structs.replace(label, alert=structs.replace(label.alert, time=time_of(label)))


def _hour_of(label: Label) -> datetime:
    return datetime.fromisoformat(time_of(label)[:13]).replace(tzinfo=UTC)


def _hours(days: Iterable[datetime], first: datetime, last: datetime) -> Iterator[datetime]:
    every = (day + hour * HOUR for day in days for hour in range(24))
    return (hour for hour in every if first <= hour <= last)


def _share(per_day: int, hour: int) -> int:
    return per_day * (hour + 1) // 24 - per_day * hour // 24
