"""Tensors and a JSON note in one safetensors blob. Nothing here is ever unpickled."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

Arrays = dict[str, NDArray[Any]]

_Note = TypeVar("_Note")
_NOTE = "note.json"


def pack(note: object, **groups: Mapping[str, NDArray[Any]]) -> bytes:
    arrays: Arrays = {_NOTE: np.frombuffer(msgspec.json.encode(note), np.uint8)}
    for group, members in groups.items():
        arrays |= {f"{group}/{name}": np.ascontiguousarray(a) for name, a in members.items()}
    return safetensors.numpy.save(arrays)


def unpack(blob: bytes, note_type: type[_Note]) -> tuple[_Note, dict[str, Arrays]]:
    """The note and the groups that `pack` was given. Raises ValueError for any other bytes."""
    try:
        arrays = safetensors.numpy.load(blob)
        note = msgspec.json.decode(arrays.pop(_NOTE).tobytes(), type=note_type)
    except (SafetensorError, KeyError) as error:
        raise ValueError(f"not a safetensors file of ours: {error}") from error
    groups: dict[str, Arrays] = {}
    for path, array in arrays.items():
        group, _, name = path.partition("/")
        groups.setdefault(group, {})[name] = array
    return note, groups


def content_id(blob: bytes) -> str:
    return hashlib.sha256(blob).hexdigest()[:16]
