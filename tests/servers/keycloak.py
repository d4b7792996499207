"""Keycloak, from Maven Central, with one realm, one client and the people that a test names."""

import json
import os
import tarfile
import tempfile
from pathlib import Path
from subprocess import run

import httpx

from tests.servers.server import CACHE, HOST, Server, find, sole_use_of_cache

VERSION = "26.4.7"

# The optimising compiler and a parallel collector would cost more CPU than the tests' traffic.
_JVM = "-Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"


@sole_use_of_cache()
def _program() -> Path:
    folder = CACHE / f"keycloak-{VERSION}"
    if not folder.exists():
        maven = find("mvn", "Maven (Debian: maven)")
        with tempfile.TemporaryDirectory(dir=CACHE) as partial:
            artifact = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
            goal = ["dependency:copy", artifact, f"-DoutputDirectory={partial}"]
            run([maven, "-q", "-B", *goal], check=True, cwd=partial)
            with tarfile.open(next(Path(partial).glob("*.tar.gz"))) as archive:
                archive.extractall(partial, filter="data")
            unpacked = Path(partial, folder.name)
            build = [unpacked / "bin/kc.sh", "build", "--db=dev-mem"]
            run(build, check=True, capture_output=True, env=os.environ | {"JAVA_OPTS": _JVM})
            unpacked.rename(folder)
    return folder / "bin/kc.sh"


class Keycloak(Server):
    client_id = "soc-triage"
    client_secret = "a client/secret+for:tests"
    password = "a password for tests"

    def __init__(self, people: dict[str, list[str]]) -> None:
        """`people` gives each user name its groups."""
        super().__init__()
        self._people = people
        # To a browser, localhost is another site than 127.0.0.1, as a real provider would be.
        self.issuer = f"http://localhost:{self.port}/realms/soc"

    def prepare(self) -> None:
        groups = {
            "name": "groups",
            "protocol": "openid-connect",
            "protocolMapper": "oidc-group-membership-mapper",
            "config": {"claim.name": "groups", "full.path": "false", "id.token.claim": "true"},
        }
        client = {
            "clientId": self.client_id,
            "secret": self.client_secret,
            "redirectUris": ["*"],
            "attributes": {"pkce.code.challenge.method": "S256"},
            "protocolMappers": [groups],
        }
        realm = {
            "realm": "soc",
            "enabled": True,
            "passwordPolicy": "hashAlgorithm(pbkdf2-sha256) and hashIterations(1)",
            "clients": [client],
            "groups": [{"name": g} for g in {g for own in self._people.values() for g in own}],
            "users": [self._user(name, own) for name, own in self._people.items()],
        }
        (self.folder / "realm.json").write_text(json.dumps(realm))
        options = ("action=import", "provider=singleFile", f"file={self.folder / 'realm.json'}")
        imports = " ".join(f"-Dkeycloak.migration.{option}" for option in options)
        self.environment = os.environ | {"JAVA_OPTS": f"{_JVM} {imports}"}

    def command(self) -> list[str]:
        listener = ["--http-enabled=true", f"--http-host={HOST}", f"--http-port={self.port}"]
        alone = ["--cache=local", "--hostname-strict=false"]
        return [str(_program()), "start", "--optimized", *listener, *alone]

    def ready(self) -> bool:
        return super().ready() and httpx.get(self.issuer, timeout=120).is_success

    def _user(self, name: str, groups: list[str]) -> dict[str, object]:
        return {
            "username": name,
            "enabled": True,
            "firstName": "Test",
            "lastName": name,
            "email": f"{name}@soc.example",
            "credentials": [{"type": "password", "value": self.password}],
            "groups": groups,
        }
