"""Apache Kafka, from Maven Central. `python -m tests.servers.kafka` runs one to try things on."""

import asyncio
import contextlib
import hashlib
import itertools
import secrets
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from pathlib import Path
from subprocess import run
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError
from aiokafka.protocol.admin import CreateAclsRequest, DeleteAclsRequest

from tests.servers.batches import compressed_batch
from tests.servers.certificate import write_certificate
from tests.servers.oauth import AUDIENCE, ISSUER, TokenSigner
from tests.servers.server import (
    CACHE,
    HOST,
    NotInstalledError,
    Server,
    find,
    free_port,
    sole_use_of_cache,
    wait_until,
)

_POM = Path(__file__).with_name("pom.xml")
# The optimising compiler and a parallel collector would cost more CPU than the tests' traffic.
_JVM = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
# As Kafka's protocol numbers them.
_OPERATIONS = {"all": 2, "read": 3, "write": 4}
_TOPIC, _LITERAL, _DENY, _ALLOW = 2, 3, 2, 3
_LOGGING = """
appender.out.type=Console
appender.out.name=out
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
logger.start.name=kafka.server.KafkaRaftServer
logger.start.level=INFO
"""


@sole_use_of_cache()
def _jars() -> Path:
    folder = CACHE / f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}"
    if not folder.exists():
        maven = find("mvn", "Maven (Debian: maven)")
        partial = Path(tempfile.mkdtemp(dir=CACHE))
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        run([maven, "-q", "-B", "-f", _POM, *goal, f"-DoutputDirectory={partial}"], check=True)
        partial.rename(folder)
    return folder


class Kafka(Server):
    """One broker with three listeners.

    `bootstrap` is plain. `tls_bootstrap` wants `certificate` and `key` from the client.
    `sasl_bootstrap` is TLS with PLAIN and both SCRAMs, for `username` and `password`, and with
    OAUTHBEARER, for tokens of `token_signer`. Only its clients are subject to `denying`.
    """

    username = "triage"

    def __init__(self, port: int | None = None) -> None:
        super().__init__(port)
        java = find("java", "Java 17 or later (Debian: default-jre-headless)")
        self._java = [java, *_JVM, "-Dlog4j2.configurationFile=log.properties"]
        self._java += ["-cp", f"{_jars()}/*"]
        self.bootstrap = f"{HOST}:{self.port}"
        self.tls_bootstrap = f"{HOST}:{free_port()}"
        self.sasl_bootstrap = f"{HOST}:{free_port()}"
        self.password = secrets.token_hex(12)
        self.token_signer = TokenSigner()
        self._turns: dict[str, Iterator[int]] = defaultdict(itertools.count)

    def prepare(self) -> None:
        self.certificate, self.key = write_certificate(self.folder)
        (self.folder / "keystore.pem").write_text(
            self.key.read_text() + self.certificate.read_text()
        )
        self._jwks = self.folder / "jwks.json"
        self._jwks.write_text(self.token_signer.jwks())
        (self.folder / "log.properties").write_text(_LOGGING)
        (self.folder / "server.properties").write_text(
            "".join(f"{name}={value}\n" for name, value in self._properties().items())
        )
        tool = ["kafka.tools.StorageTool", "format", "--standalone", "-c", "server.properties"]
        login = f"[name={self.username},password={self.password}]"
        users = [f"--add-scram=SCRAM-SHA-{bits}={login}" for bits in (256, 512)]
        self.run([*self._java, *tool, f"--cluster-id={secrets.token_hex(10)}AA", *users])

    def _properties(self) -> dict[str, object]:
        controller = f"{HOST}:{free_port()}"
        listeners = (
            f"PLAINTEXT://{self.bootstrap},SSL://{self.tls_bootstrap},"
            f"SASL_SSL://{self.sasl_bootstrap},CONTROLLER://{controller}"
        )
        sasl, security = "listener.name.sasl_ssl", "org.apache.kafka.common.security"
        plain = f"{security}.plain.PlainLoginModule required"
        scram = f"{security}.scram.ScramLoginModule required;"
        oauth, bearer = f"{sasl}.oauthbearer", f"{security}.oauthbearer.OAuthBearer"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": "data",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": controller,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "message.max.bytes": 16 << 20,  # Lets a test send what the worker must refuse.
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 20,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate.name,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            f"{sasl}.plain.sasl.jaas.config": f'{plain} user_{self.username}="{self.password}";',
            f"{sasl}.scram-sha-256.sasl.jaas.config": scram,
            f"{sasl}.scram-sha-512.sasl.jaas.config": scram,
            f"{oauth}.sasl.jaas.config": f"{bearer}LoginModule required;",
            f"{oauth}.sasl.server.callback.handler.class": f"{bearer}ValidatorCallbackHandler",
            # With any limit, a connection ends when its token does.
            f"{oauth}.connections.max.reauth.ms": 3_600_000,
            "sasl.oauthbearer.jwks.endpoint.url": self._jwks.as_uri(),
            "sasl.oauthbearer.expected.audience": AUDIENCE,
            "sasl.oauthbearer.expected.issuer": ISSUER,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
        }

    def command(self) -> list[str]:
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self._jwks.as_uri()}"
        return [*self._java, allowed, "kafka.Kafka", "server.properties"]

    def ready(self) -> bool:
        return "Kafka Server started" in self.log.read_text()

    def start(self) -> None:
        super().start()
        wait_until(self._coordinates, "the group coordinator")

    def _coordinates(self) -> bool:
        try:
            self.admin(lambda client: client.describe_consumer_groups(["any"]))
        except KafkaError:
            return False
        return True

    def admin(self, call: Callable[[AIOKafkaAdminClient], Awaitable[Any]]) -> Any:
        return asyncio.run(self._admin(call))

    async def _admin(self, call: Callable[[AIOKafkaAdminClient], Awaitable[Any]]) -> Any:
        client = AIOKafkaAdminClient(bootstrap_servers=self.bootstrap)
        try:
            await client.start()
            return await call(client)
        finally:
            await client.close()

    def topics(self) -> list[str]:
        return self.admin(lambda client: client.list_topics())

    def create(self, *topics: str, partitions: int = 1) -> None:
        new = [NewTopic(topic, partitions, 1) for topic in topics]
        self.admin(lambda client: client.create_topics(new))
        wait_until(lambda: set(topics) <= set(self.topics()), f"{topics} to exist")

    def delete(self, topic: str) -> None:
        self.admin(lambda client: client.delete_topics([topic]))

    def limit(self, topic: str, size: int) -> None:
        """Refuse longer batches for this topic."""
        change = ConfigResource(ConfigResourceType.TOPIC, topic, {"max.message.bytes": str(size)})
        self.admin(lambda client: client.alter_configs([change]))

    def expire(self, topic: str, before: int = -1) -> None:
        """Move the start of each partition, as retention does. By default, to its end."""
        records = dict.fromkeys(asyncio.run(self._partitions([topic])), RecordsToDelete(before))
        self.admin(lambda client: client.delete_records(records))

    @contextlib.contextmanager
    def denying(self, operation: str, topic: str) -> Iterator[None]:
        # A topic with any ACL is no longer open to everyone.
        allow, deny = (_OPERATIONS["all"], _ALLOW), (_OPERATIONS[operation], _DENY)

        def send(request: type, acl: tuple[int, int]) -> None:
            whole = request(_TOPIC, topic, _LITERAL, "User:*", "*", *acl)
            self.admin(lambda client: client._send_request(whole))

        send(CreateAclsRequest, allow)
        send(CreateAclsRequest, deny)
        try:
            yield
        finally:
            send(DeleteAclsRequest, deny)

    @property
    def login(self) -> dict[str, object]:
        """soc-triage's settings for `sasl_bootstrap`."""
        return {
            "kafka_bootstrap": self.sasl_bootstrap,
            "kafka_ca": self.certificate,
            "kafka_sasl_mechanism": "PLAIN",
            "kafka_username": self.username,
            "kafka_password": self.password,
        }

    def send(
        self,
        topic: str,
        values: Iterable[bytes | None],
        headers: Sequence[tuple[str, bytes]] = (),
        codec: str | None = None,
    ) -> None:
        """Batches go to the topic's partitions in turn."""

        async def produce() -> None:
            async with AIOKafkaProducer(
                bootstrap_servers=self.bootstrap,
                compression_type=codec,
                enable_idempotence=True,
                max_batch_size=1 << 16,
            ) as producer:
                numbers = sorted(await producer.partitions_for(topic))
                acks, batch = [], producer.create_batch()

                async def flush() -> None:
                    number = numbers[next(self._turns[topic]) % len(numbers)]
                    acks.append(await producer.send_batch(batch, topic, partition=number))

                for value in values:
                    while not batch.append(
                        timestamp=None, key=None, value=value, headers=[*headers]
                    ):
                        await flush()
                        batch = producer.create_batch()
                await flush()
                await asyncio.gather(*acks)

        asyncio.run(produce())

    def send_compressed(self, topic: str, values: Sequence[bytes]) -> None:
        """As one zstd batch in partition 0, which is never whole in this process's memory."""

        async def produce() -> None:
            async with AIOKafkaProducer(bootstrap_servers=self.bootstrap) as producer:
                await producer.partitions_for(topic)
                batch = producer.create_batch()
                batch.append(timestamp=None, key=None, value=b"stand-in")
                batch._build = lambda: compressed_batch(values)
                await (await producer.send_batch(batch, topic, partition=0))

        asyncio.run(produce())

    def transact(self, topic: str, values: Iterable[bytes], commit: bool) -> None:
        async def produce() -> None:
            options = {"bootstrap_servers": self.bootstrap, "transactional_id": topic}
            async with AIOKafkaProducer(**options) as producer:
                await producer.begin_transaction()
                await asyncio.gather(*[await producer.send(topic, value) for value in values])
                await (producer.commit_transaction if commit else producer.abort_transaction)()

        asyncio.run(produce())

    def lag(self, group: str, *topics: str) -> int:
        """How many of the topics' records the group has not committed."""

        async def measure() -> int:
            partitions = await self._partitions(topics)
            done = await self._admin(lambda client: client.list_consumer_group_offsets(group))
            async with AIOKafkaConsumer(bootstrap_servers=self.bootstrap) as consumer:
                await consumer.topics()
                ends = await consumer.end_offsets(partitions)
            return sum(abs(end - (done[p].offset if p in done else 0)) for p, end in ends.items())

        return asyncio.run(measure())

    def members(self, group: str) -> int:
        """0 while the group rebalances."""
        [answer] = self.admin(lambda client: client.describe_consumer_groups([group]))
        _, _, state, _, _, members, *_ = answer.groups[0]
        return len(members) if state == "Stable" else 0

    def read(self, *topics: str, count: int = 0, seconds: float = 120) -> list[ConsumerRecord]:
        """All that the topics hold, once that is at least `count` records."""
        deadline = time.monotonic() + seconds
        while len(records := asyncio.run(self._contents(topics))) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{topics} hold {len(records)} records, not {count}")
            time.sleep(0.3)
        return records

    async def _partitions(self, topics: Sequence[str]) -> list[TopicPartition]:
        return [
            TopicPartition(topic["topic"], partition["partition"])
            for topic in await self._admin(lambda client: client.describe_topics())
            if topic["topic"] in topics
            for partition in topic["partitions"]
        ]

    async def _contents(self, topics: Sequence[str]) -> list[ConsumerRecord]:
        partitions = await self._partitions(topics)
        records: list[ConsumerRecord] = []
        if not partitions:
            return records
        async with AIOKafkaConsumer(
            bootstrap_servers=self.bootstrap, auto_offset_reset="earliest", fetch_max_wait_ms=20
        ) as consumer:
            consumer.assign(partitions)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while await consumer.position(partition) < end:
                    fetched = await consumer.getmany(partition, timeout_ms=1000)
                    records += fetched.get(partition, [])
        return records


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt), Kafka(port=9092) as kafka:
            print("Kafka is up. Ctrl-C stops it and deletes its data. In another terminal:")
            print(f"  export TRIAGE_KAFKA_BOOTSTRAP={kafka.bootstrap}", flush=True)
            signal.pause()
    except (NotInstalledError, RuntimeError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
