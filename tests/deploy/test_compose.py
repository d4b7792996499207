"""The Compose file. No container runs here: its commands run as processes, from a built wheel."""

import json
import os
import subprocess
import sys
import uuid
import zipfile
from contextlib import ExitStack

import httpx
import pytest

from tests.deploy.files import ROOT, output_of, tool
from tests.servers.redis import Redis
from tests.servers.server import HOST, Server, wait_until
from tests.servers.triage import PROGRAM, environment_with

PASSWORDS = {"POSTGRES_PASSWORD": "first-secret", "REDIS_PASSWORD": "second-secret"}
# Root may write anywhere, unless it gives that up.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture
def compose():
    program = tool("docker-compose", "Docker Compose (conda-forge: docker-compose)")
    return program, "-f", ROOT / "docker-compose.yml", "--env-file", os.devnull, "--profile", "demo"


@pytest.fixture
def services(compose):
    shown = output_of(*compose, "config", "--format", "json", env=os.environ | PASSWORDS)
    return json.loads(shown)["services"]


@pytest.fixture
def package(tmp_path):
    """The wheel's contents, in a folder that cannot be written."""
    output_of(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(folder := tmp_path / "package")
    output_of("chmod", "-R", "a-w", folder)
    yield folder
    output_of("chmod", "-R", "u+w", folder)


class Container(Server):
    def __init__(self, service, environment):
        super().__init__()
        entry = [sys.executable, *service["entrypoint"][1:]] if service["entrypoint"] else PROGRAM
        words = [word.replace("8000", str(self.port)) for word in service["command"] or ()]
        self._command, self._listens = [*UNPRIVILEGED, *entry, *words], "healthcheck" in service
        own = {name: environment[name] for name in service["environment"]}
        common = {k: v for k, v in environment.items() if k != "TRIAGE_KAFKA_BOOTSTRAP"}
        self.environment = common | own | {"TRIAGE_PORT": str(self.port)}

    def command(self):
        return self._command

    def ready(self):
        return not self._listens or super().ready()

    def get(self, path, **options):
        return httpx.get(f"http://{HOST}:{self.port}{path}", timeout=60, **options)


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_password(compose, missing):
    given = os.environ | PASSWORDS | {missing: ""}
    refused = subprocess.run([*compose, "config"], env=given, capture_output=True, text=True)
    assert refused.returncode != 0
    assert missing in refused.stderr


def test_nothing_is_published_beyond_loopback(services):
    hosts = [port.get("host_ip") for each in services.values() for port in each.get("ports", ())]
    assert set(hosts) == {HOST}


def test_the_feed_reaches_the_api_through_a_worker(
    services, package, kafka, postgres_url, tmp_path
):
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(password=services["redis"]["command"][-1]))
        group = uuid.uuid4().hex
        environment = environment_with(
            home=tmp_path / "home",
            database_url=postgres_url,
            redis_url=redis.url,
            kafka_bootstrap=kafka.bootstrap,
            kafka_group=group,
            kafka_topic=f"{group}.{{entity}}",
        ) | {"PYTHONPATH": str(package), "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
        feed = stack.enter_context(Container(services["feed"], environment))
        wait_until(lambda: "sending" in feed.log.read_text(), "the feed to have trained", 600)
        api, worker = (
            stack.enter_context(Container(services[name], environment))
            for name in ("api", "worker")
        )
        create = [*PROGRAM, "tokens", "create", "--role", "admin"]
        signed_in = {"Authorization": f"Bearer {output_of(*create, env=api.environment).strip()}"}

        wait_until(
            lambda: api.get("/v1/coverage", headers=signed_in).json()["classified"], "alerts"
        )

        wait_until(lambda: all(each.get("/readyz").is_success for each in (api, worker)), "probes")
        assert "<title>" in api.get("/").text
        assert redis.size() == 3
        assert [each.stop() for each in (feed, worker, api)] == [0, 0, 0]
        assert not any("secret" in each.log.read_text() for each in (feed, worker, api))
    assert any(path.name.startswith("encoders") for path in (tmp_path / "numba").iterdir())
