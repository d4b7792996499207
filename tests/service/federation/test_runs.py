import base64
import json
from dataclasses import replace

import httpx
import numpy as np
import pytest
import safetensors.numpy
from msgspec import structs

from alerts.errors import TriageError
from federation.messages import RoundRequest, pack_update
from federation.update import Update
from service.entities import delete
from service.federation import client, enrolment, lifecycle, status, tasks
from service.federation.coordinator import Coordinator
from service.federation.member import MemberWorker
from service.labels.imports import import_labels
from service.models import train
from service.runtime import rotation
from service.store import bundles, rounds, runs
from tests.service.federation.conftest import teach
from tests.service.homes import alerts, bearer, change, few_labels, synced


def live(context):
    with context.database.read() as connection:
        return bundles.live(connection).get("payload")


def closed(federation):
    return status.history(federation.context, federation.run.id).rounds


def test_members_train_and_pull_and_only_tensors_and_counts_cross_the_wire(three):
    three.start()
    run = three.finish()
    three.round()
    assert run.status == "published"
    assert live(three.context).contributors == ["a", "b", "c"]
    assert {live(home).id for home in three.homes.values()} == {run.model}
    assert all(each.defended for each in closed(three))
    verdicts = synced(three.homes["a"]).score(alerts("bank", "traversal"))
    assert {verdict.verdict for verdict in verdicts} == {"attack"}

    bodies = [bytes(body) for _, body in three.traffic if body]
    assert len(bodies) == 3 * 4
    words = b""
    for body in bodies:
        tensors = safetensors.numpy.load(body)
        note = tensors.pop("note.json").tobytes()
        numbers = json.loads(note)
        assert numbers.pop("turn").keys() == {"run", "round", "kind", "key"}
        assert numbers.keys() == {"labels", "loss_before", "alignment_loss"}
        assert {tensor.dtype for tensor in tensors.values()} == {np.dtype("float32")}
        words += note + " ".join(tensors).encode()
    words += repr([(s["path"], s["query_string"], s["headers"]) for s, _ in three.traffic]).encode()
    assert not any(name in words for name in (b"bank", b"shop", b"college", b"sql-injection"))
    sent = words + b"".join(bodies[:3] + bodies[-3:])
    for label in few_labels()[::100]:
        content = label.alert.content[:24]
        forms = (label.alert.id.encode(), content, base64.b64encode(content))
        assert not any(form in sent for form in forms)
    with three.context.database.read() as connection:
        assert runs.answers(connection, run) == {}


def test_a_dead_member_costs_one_deadline_and_may_come_back(three):
    three.start()
    three.round()
    three.round("a", "b")
    assert three.run.round == 1
    three.wait(seconds=301)
    three.round("a", "b")
    three.round("a", "b")
    assert three.run.round == 3
    three.workers["c"] = MemberWorker(three.homes["c"])
    assert three.finish().status == "published"
    assert [(r.absent, r.defended) for r in closed(three)] == [
        (["c"], False),
        (["c"], False),
        ([], True),
    ]


def test_without_a_quorum_a_run_waits_and_then_fails_saying_who_is_absent(three):
    three.start()
    for expected in ("running", "running", "failed"):
        three.round("a")
        three.wait(seconds=301)
        three.round("a")
        assert three.run.status == expected
    assert "1 of the 2 updates" in three.run.note
    assert "absent: b, c" in three.run.note
    assert [member.name for member in status.overview(three.context).members if member.silent] == [
        "b",
        "c",
    ]
    assert live(three.context) is None


def test_a_restart_in_mid_round_loses_no_update_and_no_member_its_time(federate, database_settings):
    federation = federate(**database_settings)
    teach(federation.context, "college")
    federation.join("a", "bank")
    federation.join("b", "shop")
    federation.start()
    federation.round()
    federation.round("a")
    federation.wait(hours=1)
    federation.coordinator = Coordinator(federation.context)
    federation.coordinator.step()
    assert federation.run.round == 1
    federation.round("b")
    [first] = closed(federation)
    assert [vote.voter for vote in first.votes] == ["a", "b", "coordinator"]
    assert all(vote.accuracy > 0.5 for vote in first.votes)
    assert federation.finish().status == "published"
    assert live(federation.context).contributors == ["a", "b", "college"]
    with federation.context.database.read() as connection:
        assert rounds.latest_trust(connection).keys() == {"a", "b", "coordinator"}


def test_an_unfit_update_is_refused_and_recorded_and_the_round_goes_on(three):
    three.start()
    three.round()
    sender = client.read(three.homes["c"])
    request = RoundRequest.from_bytes(sender.call("GET", "brief"))
    round_id, sound = request.round_id, Update(9, request.weights)

    def holding(change):
        return pack_update(
            round_id, replace(sound, tensors={n: change(t) for n, t in request.weights.items()})
        )

    unfit = {
        "shape": holding(lambda tensor: tensor[1:]),
        "NaN": holding(lambda tensor: tensor * np.nan),
        "larger": holding(lambda tensor: tensor.repeat(2)),
        "for round 0": pack_update(structs.replace(round_id, round=0), sound),
        "hashing key": pack_update(structs.replace(round_id, key="0" * 16), sound),
    }
    for why, blob in unfit.items():
        with pytest.raises(TriageError, match=why):
            sender.call("POST", "update", blob)
    shown = httpx.get(f"{three.url}/v1/federation", headers=bearer(three.context)).json()
    for why, refusal in zip(unfit, reversed(shown["refusals"]), strict=True):
        assert (refusal["member"], refusal["round"], why in refusal["why"]) == ("c", 1, True)
    three.round()
    assert three.run.round == 2


def test_a_revoked_members_update_is_not_counted(three):
    three.start()
    three.round()
    three.round("c")
    enrolment.revoke(three.context, "c", "test")
    three.round("a", "b")
    assert [vote.voter for vote in closed(three)[0].votes] == ["a", "b"]


def test_an_entity_that_stops_sharing_leaves_no_mark_on_its_homes_updates(federation):
    both = federation.join("both", "bank", "shop")
    federation.join("one", "bank")
    federation.start()
    federation.round()
    change(both, "shop", share=False)
    federation.traffic.clear()
    federation.round()
    first, second = (bytes(body) for _, body in federation.traffic if body)
    assert first == second


def test_members_follow_a_change_of_key_while_the_old_model_serves(federation):
    home = federation.join("a", "bank")
    federation.start()
    old = federation.finish().model
    federation.round()
    key = rotation.rotate(federation.context, "test")
    late = federation.join("late")
    federation.round()
    assert home.keys.current() == late.keys.current() == key
    assert live(late).id == old
    assert {verdict.model for verdict in synced(home).score(alerts())} == {old}
    federation.start()
    new = federation.finish().model
    federation.round()
    assert (live(home).id, live(home).key) == (new, key.fingerprint)


def test_a_model_that_does_worse_on_the_coordinators_labels_is_not_published(federation):
    context = federation.context
    teach(context, "bank")
    [own] = train.train_and_publish(context, "test")
    change(context, "bank", share=False)
    home = federation.join("a")
    import_labels(home, [structs.replace(x, attack=not x.attack) for x in few_labels()], "test")
    federation.start()
    assert federation.finish().status == "refused"
    assert live(context).id == own.id


def test_runs_start_on_a_schedule_and_skip_a_kind_that_nobody_has(federate):
    federation = federate(federation_hours=24)
    assert not federation.coordinator.pending()
    federation.join("a")
    for _ in range(4):
        federation.round()
    assert [run.status for run in status.overview(federation.context).runs] == ["skipped"] * 2
    assert not federation.coordinator.pending()
    federation.wait(hours=24)
    assert federation.coordinator.pending()


def test_a_cancelled_run_asks_for_nothing_more(three):
    three.start()
    three.round("a")
    lifecycle.cancel(three.context, "test")
    three.round()
    assert three.run.status == "cancelled"
    assert tasks.task_for(three.context, "b").turn is None


def test_local_training_keeps_each_entitys_trust_until_it_leaves(context, command, monkeypatch):
    monkeypatch.setattr("federation.rounds.MOST_ROUNDS", 2)
    monkeypatch.setenv("TRIAGE_TRUST_RULE", "tri-llm")
    assert "no defence" in command("train").err
    assert all(word in command("federation", "history").out for word in ("tri-llm", "shop"))
    delete.delete(context, "shop", "test")
    history = json.loads(command("federation", "history", "--json").out)
    assert [[vote["voter"] for vote in r["votes"]] for r in history["rounds"]] == [
        ["bank", "college"]
    ] * 2


@pytest.mark.parametrize("rounds_done", [0, 2])
def test_a_run_that_another_release_began_is_cancelled(three, rounds_done):
    three.start()
    for _ in range(rounds_done):
        three.round()
    with three.context.database.write() as connection:
        run = runs.running(connection)
        request = RoundRequest.from_bytes(runs.checkpoint(connection, run, "brief"))
        older = {"frequency": np.zeros(4, np.float32)}
        blob = replace(request, statistics=Update(5, older)).to_bytes()
        runs.put_checkpoint(connection, run, shapes={"frequency": (4,)}, brief=blob)
    Coordinator(three.context).step()
    assert (three.run.status, "another release" in three.run.note) == ("cancelled", True)
