"""A web server for the files that a test puts in it."""

import sys

from tests.servers.server import HOST, Server


class Files(Server):
    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def command(self) -> list[str]:
        return [sys.executable, "-m", "http.server", "--bind", HOST, str(self.port)]

    def put(self, name: str, content: bytes) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(content)
        draft.replace(self.folder / name)
