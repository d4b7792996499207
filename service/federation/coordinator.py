"""Takes a run between homes from round to round. All that matters is in SQL after every step."""

from collections.abc import Set
from dataclasses import replace
from datetime import datetime, timedelta

import structlog
from sqlalchemy import Connection

from alerts.errors import TriageError
from federation import quorum
from federation.messages import RoundRequest, unpack_update
from federation.quorum import Attendance
from federation.report import RoundReport
from federation.rounds import RunState
from federation.update import shapes_of
from service.federation import lifecycle, steps, tasks
from service.federation.contribution import Contribution
from service.federation.enrolment import COORDINATOR
from service.models import publish
from service.runtime.context import Context
from service.store import members, rounds, runs
from service.store.database import lock
from service.store.errors import UnavailableError
from service.store.runs import Run, RunStatus

log = structlog.get_logger()


class Coordinator:
    """A running run without a deadline has had its last round, and waits to be published."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._own = Contribution(context)
        self._fresh = True

    def pending(self) -> bool:
        with self._context.database.read() as connection:
            unfinished = runs.unfinished(connection)
        if not unfinished:
            self._own.forget()
        return bool(unfinished) or lifecycle.due(self._context)

    def step(self) -> None:
        if lifecycle.due(self._context):
            lifecycle.start(self._context, "schedule")
        with self._context.database.read() as connection:
            run = next(iter(runs.unfinished(connection)), None)
        if run is None:
            return
        try:
            if run.status == "waiting":
                self._open(run)
            elif self._fresh and not self._fits_this_release(run):
                self._end(run, "cancelled", "another release began it; start a new run")
            elif run.deadline is None:
                self._publish(run)
            else:
                self._tend(run)
        except UnavailableError:
            raise
        except TriageError as error:
            self._end(run, "failed", str(error))
        self._fresh = False

    def _open(self, run: Run) -> None:
        context = self._context
        request = steps.first_request(context, run.id, run.kind, run.seed)
        key, shapes = request.round_id.key, steps.shapes_asked(self._own.voter(request), request)
        with context.database.write() as connection:
            lock(connection, "runs")
            if runs.change(connection, run, status="running", key=key, deadline=self._due(run)):
                runs.put_checkpoint(connection, run, shapes=shapes, brief=request.to_bytes())

    def _fits_this_release(self, run: Run) -> bool:
        with self._context.database.read() as connection:
            request = RoundRequest.from_bytes(runs.checkpoint(connection, run, "brief"))
            stored = runs.shapes(connection, run)
        theirs = shapes_of(request.statistics.tensors) if run.round else stored
        return theirs == shapes_of(self._own.voter(request).learner.statistics([]))

    def _tend(self, run: Run) -> None:
        context = self._context
        if self._fresh:
            # Members could not answer while we were down, so the round's time starts anew.
            run = self._extend(run, run.extensions)
        with context.database.read() as connection:
            answered = COORDINATOR in runs.answers(connection, run)
        if not answered:
            blob = self._own.packed_answer(tasks.round_id_of(run), lambda: tasks.request(context))
            tasks.receive(context, COORDINATOR, blob)
        with context.database.read() as connection:
            attendance = _attendance(connection, run)
        setting = context.settings.federation_quorum
        overdue = run.deadline is not None and context.now() >= run.deadline
        match quorum.decide_round(attendance, setting, overdue, run.extensions):
            case "close":
                self._close(run, attendance)
            case "extend":
                self._extend(run, run.extensions + 1)
            case "skip":
                self._end(run, "skipped", f"no home that answered shares {run.kind} labels")
            case "fail":
                with context.database.write() as connection:
                    for name in attendance.absent:
                        members.change(connection, name, missed=context.now())
                raise TriageError(
                    f"round {run.round} had {len(attendance.voted)} of the "
                    f"{attendance.quorum(setting)} updates that its quorum needs; "
                    f"absent: {', '.join(sorted(attendance.absent)) or 'nobody'}"
                )

    def _close(self, run: Run, attendance: Attendance) -> None:
        with self._context.database.read() as connection:
            if runs.get(connection, run.id).status != "running":
                return
            request = RoundRequest.from_bytes(runs.checkpoint(connection, run, "brief"))
            stored = runs.checkpoint(connection, run, "state")
            shapes = runs.shapes(connection, run)
            updates = {
                voter: unpack_update(runs.ballot(connection, run, voter), request.round_id, shapes)
                for voter in attendance.voted
            }
        before = RunState.from_bytes(stored) if run.round else None
        own = self._own.voter(request)
        state, report, following = steps.close_round(
            self._context, own, request, run.rule, before, updates
        )
        self._store(run, following, state, report, attendance.absent)

    def _store(
        self,
        run: Run,
        following: RoundRequest,
        state: RunState,
        report: RoundReport | None,
        absent: Set[str],
    ) -> None:
        number = run.round if state.finished else following.round_id.round
        blobs = {"brief": following.to_bytes(), "state": state.to_bytes()}
        deadline = None if state.finished else self._due(run)
        with self._context.database.write() as connection:
            lock(connection, "runs")
            now = self._context.now()
            if not runs.change(connection, run, round=number, deadline=deadline, extensions=0):
                return
            runs.put_checkpoint(connection, run, shapes=shapes_of(state.weights), **blobs)
            for name in absent:
                members.change(connection, name, missed=now)
            if report:
                rounds.add(connection, run, report, now, absent)
        log.info("closed a round", run=run.id, round=run.round, absent=sorted(absent))

    def _publish(self, run: Run) -> None:
        """Others had a say in this model, so it must pass the same gate as one that is pulled."""
        context = self._context
        with context.database.read() as connection:
            request = RoundRequest.from_bytes(runs.checkpoint(connection, run, "brief"))
            state = RunState.from_bytes(runs.checkpoint(connection, run, "state"))
        entry = steps.keep_model(context, self._own.voter(request), request, state)
        try:
            publish.promote(context, entry.id, "federation")
        except publish.RefusedError as error:
            self._end(run, "refused", str(error), entry.id)
        else:
            self._end(run, "published", None, entry.id)

    def _extend(self, run: Run, extensions: int) -> Run:
        run = replace(run, deadline=self._due(run), extensions=extensions)
        with self._context.database.write() as connection:
            runs.change(connection, run, deadline=run.deadline, extensions=extensions)
        return run

    def _due(self, run: Run) -> datetime:
        return self._context.now() + timedelta(seconds=run.round_seconds or 0)

    def _end(self, run: Run, status: RunStatus, note: str | None, model: str | None = None) -> None:
        with self._context.database.write() as connection:
            lifecycle.end(connection, run, status, note, model)
        log.info("a run ended", run=run.id, status=status, model=model, note=note)


def _attendance(connection: Connection, run: Run) -> Attendance:
    active, answers = members.active(connection), runs.answers(connection, run)
    homes = {COORDINATOR, *(member.name for member in active)}
    return Attendance(
        homes,
        voted={voter for voter in homes & answers.keys() if not answers[voter]},
        abstained={voter for voter in homes & answers.keys() if answers[voter]},
        silent={member.name for member in active if member.silent},
    )
