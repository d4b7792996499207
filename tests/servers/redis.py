"""Redis, holding nothing across a restart."""

from redis import Redis as Client

from tests.servers.certificate import write_certificate
from tests.servers.server import HOST, Server, find


class Redis(Server):
    """With `tls`, a client needs `certificate` as its authority."""

    def __init__(self, *, tls: bool = False, password: str | None = None) -> None:
        super().__init__()
        self._program = find("redis-server", "Redis (Debian: redis-server)")
        self._tls = tls
        self._password = password

    @property
    def url(self) -> str:
        login = f":{self._password}@" if self._password else ""
        if self._tls:
            return f"rediss://{login}{HOST}:{self.port}/0?ssl_ca_certs={self.certificate}"
        return f"redis://{login}{HOST}:{self.port}/0"

    def prepare(self) -> None:
        self.certificate, self._key = write_certificate(self.folder)

    def command(self) -> list[str]:
        options = {"bind": HOST, "port": self.port, "save": "", "requirepass": self._password or ""}
        if self._tls:
            options |= {
                "port": 0,
                "tls-port": self.port,
                "tls-cert-file": self.certificate,
                "tls-key-file": self._key,
                "tls-auth-clients": "no",
            }
        return [self._program, *(w for k, v in options.items() for w in (f"--{k}", str(v)))]

    def empty(self) -> None:
        with Client.from_url(self.url) as client:
            client.flushall()

    def size(self) -> int:
        """The number of keys."""
        with Client.from_url(self.url) as client:
            return client.dbsize()

    def memory_mib(self) -> float:
        with Client.from_url(self.url) as client:
            return client.info("memory")["used_memory"] / (1 << 20)
