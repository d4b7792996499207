"""The secret under which content is hashed."""

import hashlib
import secrets
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from alerts.errors import TriageError
from encoders.kernel import Hashes

KEY_BYTES = 16


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if len(self.secret) != KEY_BYTES:
            raise TriageError(f"a hashing key has {KEY_BYTES} bytes, not {len(self.secret)}")

    @classmethod
    def random(cls) -> "Key":
        return cls(secrets.token_bytes(KEY_BYTES))

    @cached_property
    def fingerprint(self) -> str:
        """Names the key without revealing it."""
        return hashlib.blake2b(b"fingerprint", key=self.secret, digest_size=8).hexdigest()

    @cached_property
    def words(self) -> Hashes:
        return np.frombuffer(self.secret, "<u8").astype(np.uint64)
