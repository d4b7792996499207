import pytest

from alerts.errors import TriageError
from service.config.settings import load_settings


def settings_of(folder, **values):
    return load_settings(folder, {f"TRIAGE_KAFKA_{k.upper()}": str(v) for k, v in values.items()})


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"bootstrap": "kafka://broker:9092"}, "takes host:port"),
        ({"bootstrap": "broker:99999"}, "takes host:port"),
        ({"topic": "alerts.*"}, "takes letters"),
        ({"topic": "alerts"}, "exactly one"),
        ({"entity_header": "customer"}, "exactly one"),
        ({"topic": "{entity}"}, "our own verdicts"),
        ({"dead_letter_topic": "alerts.{entity}.dead"}, "our own alerts"),
        ({"topic": "verdicts.in", "entity": "bank"}, "our own verdicts"),
        ({"topic": "eve", "entity": "no/name"}, "no entity name"),
        ({"username": "triage"}, "or neither"),
        ({"ca": "missing.pem"}, "TRIAGE_KAFKA_CA"),
        ({"cert": __file__}, "TRIAGE_KAFKA_CERT"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, values, cause):
    with pytest.raises(TriageError, match=cause):
        settings_of(tmp_path, **values).client_options()


def test_a_password_goes_over_tls_unless_that_is_turned_off(tmp_path):
    login = {"username": "triage", "password": "secret"}
    protocols = [
        settings_of(tmp_path, **values).client_options()["security_protocol"]
        for values in ({}, login, login | {"tls": "false"})
    ]
    assert protocols == ["PLAINTEXT", "SASL_SSL", "SASL_PLAINTEXT"]


def test_a_worker_without_a_broker_says_so(command, monkeypatch):
    monkeypatch.delenv("TRIAGE_KAFKA_BOOTSTRAP", raising=False)
    assert "TRIAGE_KAFKA_BOOTSTRAP" in command("worker", status=1).err
