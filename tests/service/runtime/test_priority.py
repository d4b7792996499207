from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from service.runtime import priority


def patient_step():
    with priority.patiently():
        priority.give_way()


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(priority, "_LONGEST_WAIT", 600)
    with ThreadPoolExecutor() as threads:
        yield threads


def test_only_patient_work_waits_for_a_batch(pool):
    with priority.urgently(keeping_up=True):
        patient = pool.submit(patient_step)
        pool.submit(priority.give_way).result(60)
        assert not wait([patient], 0.05).done
    patient.result(60)


def test_a_backlog_holds_up_nothing(pool):
    with priority.urgently(keeping_up=False):
        pool.submit(patient_step).result(60)


def test_a_batch_that_hangs_holds_work_up_only_for_a_moment():
    with ThreadPoolExecutor() as pool, priority.urgently(keeping_up=True):
        pool.submit(patient_step).result(60)
