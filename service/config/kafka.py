"""Where Kafka is, how to log in to it, and which topics to read and write."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr, model_validator

from alerts.entity import check_entity
from alerts.errors import RecordError, TriageError
from service.config.values import Words

ENTITY = "{entity}"


def _brokers(addresses: tuple[str, ...]) -> tuple[str, ...]:
    for address in addresses:
        found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?", address)
        if not found or int(found[1] or 0) > 65535:
            raise ValueError("takes host:port, or several with commas between them")
    return addresses


def _topic(template: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,180}", template.replace(ENTITY, "e", 1)):
        raise ValueError(f"takes letters, digits, '.', '_', '-' and at most one {ENTITY}")
    return template


def _entity(name: str) -> str:
    try:
        return check_entity(name)
    except RecordError as error:
        raise ValueError(str(error)) from None


def topic_pattern(template: str) -> str:
    """A regular expression for the template's topics. Its group, if any, is the entity."""
    return re.escape(template).replace(re.escape(ENTITY), "(.+)") + "$"


Topic = Annotated[str, AfterValidator(_topic)]
Mechanism = Annotated[
    Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(lambda m: str(m).upper())
]


class KafkaSettings(BaseModel):
    kafka_bootstrap: Annotated[Words, AfterValidator(_brokers)] = ()
    kafka_group: Annotated[str, Field(min_length=1, max_length=249)] = "soc-triage"
    kafka_start: Literal["earliest", "latest"] = "earliest"
    kafka_session_seconds: Annotated[float, Field(ge=1, le=30)] = 10

    kafka_topic: Topic = f"alerts.{ENTITY}"
    kafka_entity: Annotated[str, AfterValidator(_entity)] | None = None
    kafka_entity_header: str | None = None
    kafka_entity_field: str | None = None
    kafka_verdict_topic: Topic = f"verdicts.{ENTITY}"
    kafka_dead_letter_topic: Topic = f"dead-letters.{ENTITY}"
    kafka_format: Literal["native", "ocsf"] = "native"

    kafka_tls: bool | None = None
    """Unless said otherwise, on as soon as there is a certificate or a password."""
    kafka_ca: Path | None = None
    kafka_cert: Path | None = None
    kafka_key: Path | None = None
    kafka_sasl_mechanism: Mechanism = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    @model_validator(mode="after")
    def _entity_has_one_source(self) -> Self:
        named = (self.kafka_entity, self.kafka_entity_header, self.kafka_entity_field)
        if sum(map(bool, (ENTITY in self.kafka_topic, *named))) != 1:
            raise ValueError(
                f"exactly one of these must name the entity: {ENTITY} in TRIAGE_KAFKA_TOPIC, "
                "TRIAGE_KAFKA_ENTITY, TRIAGE_KAFKA_ENTITY_HEADER, TRIAGE_KAFKA_ENTITY_FIELD"
            )
        return self

    @model_validator(mode="after")
    def _output_is_not_input(self) -> Self:
        for output in (self.kafka_verdict_topic, self.kafka_dead_letter_topic):
            if _overlap(self.kafka_topic, output):
                raise ValueError(
                    f"TRIAGE_KAFKA_TOPIC: {self.kafka_topic} would also read our own {output}"
                )
        return self

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        if bool(self.kafka_username) != bool(self.kafka_password):
            raise ValueError("set both TRIAGE_KAFKA_USERNAME and TRIAGE_KAFKA_PASSWORD, or neither")
        if self.kafka_key and not self.kafka_cert:
            raise ValueError("TRIAGE_KAFKA_KEY needs TRIAGE_KAFKA_CERT")
        return self

    def client_options(self) -> dict[str, Any]:
        """The arguments that any aiokafka client needs to connect."""
        implied = bool(self.kafka_ca or self.kafka_cert or self.kafka_password)
        tls = implied if self.kafka_tls is None else self.kafka_tls
        options: dict[str, Any] = {
            "bootstrap_servers": list(self.kafka_bootstrap),
            "client_id": "soc-triage",
            "security_protocol": "SSL" if tls else "PLAINTEXT",
            "ssl_context": self._tls_context() if tls else None,
        }
        if self.kafka_password:
            options |= {
                "security_protocol": f"SASL_{options['security_protocol']}",
                "sasl_mechanism": self.kafka_sasl_mechanism,
                "sasl_plain_username": self.kafka_username,
                "sasl_plain_password": self.kafka_password.get_secret_value(),
            }
        return options

    def _tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca)
        except OSError as error:
            raise TriageError(f"TRIAGE_KAFKA_CA: no PEM certificate: {error.strerror}") from None
        if self.kafka_cert:
            try:
                # The empty password stops OpenSSL from asking for one on the terminal.
                context.load_cert_chain(self.kafka_cert, self.kafka_key, password="")
            except OSError as error:
                raise TriageError(
                    "TRIAGE_KAFKA_CERT and TRIAGE_KAFKA_KEY: no PEM certificate with its "
                    f"unencrypted key: {error.strerror}"
                ) from None
        return context


def _overlap(read: str, written: str) -> bool:
    """Whether `read` matches every topic of `written`, or `written` can spell the one read."""
    return bool(
        re.match(topic_pattern(read), written)
        or (ENTITY not in read and re.match(topic_pattern(written), read))
    )
