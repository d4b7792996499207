"""The deployment files, and running the programs that check them."""

import subprocess
from pathlib import Path

from tests.servers.fixtures import installed
from tests.servers.server import find

ROOT = Path(__file__).parents[2]


def tool(program, package):
    with installed():
        return find(program, package)


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
