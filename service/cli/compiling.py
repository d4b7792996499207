"""Says why a command is silent while its kernels compile, which takes minutes on first use."""

import sys
from functools import cache

from numba.core import event

from service.cli.output import remark


class CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, _: event.Event) -> None:
        # Whatever is not a terminal may be a log that holds JSON alone.
        if not self.given and sys.stderr.isatty():
            self.given = True
            remark("Compiling for this machine. That takes a minute or two, the first time only.")

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def announce_compiling() -> CompileNotice:
    event.register("numba:compile", notice := CompileNotice())
    return notice
