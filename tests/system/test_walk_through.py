"""The walk-through's own commands, in one shell, print what the page shows."""

import re
import subprocess
import sys
from pathlib import Path

from tests.servers.fixtures import installed
from tests.servers.server import find
from tests.servers.triage import environment_with

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/walk-through.md").read_text()
END_OF_STEP = "--- end of step"


def test_each_step_prints_what_the_page_shows(tmp_path):
    with installed():
        find("jq", "jq (Debian: jq)")
    steps = re.findall(r"(?s)```sh\n(.*?)```\n\n```text\n(.*?)```", PAGE)
    assert len(steps) == PAGE.count("```sh") > 0
    script = "".join(f"{commands}echo '{END_OF_STEP}'\n" for commands, _ in steps)
    environment = environment_with() | {"TMPDIR": str(tmp_path)}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"

    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=ROOT,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    assert done.stdout.split(f"{END_OF_STEP}\n") == [*(shown for _, shown in steps), ""]
