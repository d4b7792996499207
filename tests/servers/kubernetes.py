"""A Kubernetes API server with no nodes: it judges manifests, and runs nothing."""

import secrets
import subprocess

from tests.servers.certificate import write_certificate
from tests.servers.server import HOST, Server, find, free_port


class Etcd(Server):
    def __init__(self) -> None:
        super().__init__()
        self._program = find("etcd", "etcd (conda-forge: etcd)")
        self.url = f"http://{HOST}:{self.port}"

    def command(self) -> list[str]:
        peer = f"http://{HOST}:{free_port()}"
        options = {
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        }
        return [self._program, *(f"--{name}={value}" for name, value in options.items())]


class ApiServer(Server):
    def __init__(self, etcd: Etcd) -> None:
        super().__init__()
        self._program = find("kube-apiserver", "Kubernetes (conda-forge: kubernetes-server)")
        self._kubectl = find("kubectl", "kubectl (conda-forge: kubernetes-client)")
        self._etcd = etcd
        self._token = secrets.token_hex()

    def prepare(self) -> None:
        self._certificate, self._key = write_certificate(self.folder)
        (self.folder / "tokens.csv").write_text(f"{self._token},tests,1,system:masters\n")

    def command(self) -> list[str]:
        options = {
            "etcd-servers": self._etcd.url,
            "bind-address": HOST,
            "advertise-address": HOST,
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "tls-cert-file": self._certificate,
            "tls-private-key-file": self._key,
            "token-auth-file": "tokens.csv",
            "service-account-issuer": "tests",
            "service-account-key-file": self._certificate,
            "service-account-signing-key-file": self._key,
        }
        return [self._program, *(f"--{name}={value}" for name, value in options.items())]

    def ready(self) -> bool:
        return super().ready() and self.kubectl("get", "--raw", "/readyz").returncode == 0

    def kubectl(self, *words: str, text: str = "") -> subprocess.CompletedProcess[str]:
        login = {
            "kubeconfig": "/dev/null",
            "cache-dir": self.folder,
            "server": f"https://{HOST}:{self.port}",
            "certificate-authority": self._certificate,
            "token": self._token,
        }
        command = [self._kubectl, *(f"--{name}={value}" for name, value in login.items()), *words]
        return subprocess.run(command, input=text, capture_output=True, text=True)
