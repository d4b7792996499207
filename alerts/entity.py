"""Entity names. They become parts of topic names, URLs and Redis keys."""

import re
from functools import lru_cache

from alerts.errors import RecordError

DEFAULT_ENTITY = "default"
"""Whose alerts they are when neither the command nor the record says."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


@lru_cache(maxsize=4096)
def check_entity(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise RecordError(
            f"{name[:80]!r} is no entity name: use up to 64 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit"
        )
    return name


def loosely(name: str) -> str:
    """Names that are the same in this form are more likely a slip than two entities."""
    return name.lower().rstrip(".")
