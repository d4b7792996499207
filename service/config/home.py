"""The folder that holds one installation's secrets and, by default, its database."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from alerts.errors import TriageError

DEFAULT_HOME = Path("~/.soc-triage")
DATABASE = "triage.db"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def make(cls, path: Path) -> "Home":
        path = path.expanduser().absolute()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise TriageError(f"cannot make the home {path}: {error.strerror}") from None
        return cls(path)

    def read_secret(self, name: str) -> str | None:
        try:
            return (self.path / name).read_text("utf-8").strip()
        except FileNotFoundError:
            return None

    def write_secret(self, name: str, text: str) -> None:
        """Replace the file in one step. No one else can read it at any moment."""
        with NamedTemporaryFile("w", encoding="utf-8", dir=self.path, delete=False) as draft:
            draft.write(text + "\n")
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(self.path / name)
