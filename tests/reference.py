"""Real samples and data sets. They may not be redistributed, so they lie outside the repository."""

import os
from pathlib import Path

import pytest


def reference(name):
    """Skips the test unless REFERENCE_FILES names a folder, in which the file must then be."""
    if not (folder := os.environ.get("REFERENCE_FILES")):
        pytest.skip("needs real samples in the folder REFERENCE_FILES")
    return Path(folder) / name
