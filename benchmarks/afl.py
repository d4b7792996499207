"""AFL's method in plain Python, as its paper states it: the baseline that we measure against."""

import base64
import hashlib
import hmac
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

COUNTS = 768
LAYERS = (COUNTS, 512, 256, 128, 1)
WINDOW = 4

_BATCH = 2048


def chunks(content: bytes) -> list[bytes]:
    """AE: a chunk ends `WINDOW` bytes after its greatest byte, unless a greater one comes first."""
    pieces = []
    start = greatest = 0
    for at, byte in enumerate(content):
        if at == start or byte > content[greatest]:
            greatest = at
        elif at == greatest + WINDOW:
            pieces.append(content[start : at + 1])
            start = at + 1
    return [*pieces, content[start:]] if start < len(content) else pieces


def encode(key: bytes, content: bytes) -> NDArray[np.float32]:
    counts = np.zeros(COUNTS, np.float32)
    for chunk in chunks(content):
        counts[int.from_bytes(hmac.new(key, chunk, hashlib.sha256).digest()) % COUNTS] += 1
    return counts


def score_eve(key: bytes, lines: Iterable[bytes]) -> Iterator[str]:
    """Suricata EVE in, JSON out. The weights are random, which does not change the time taken."""
    random = np.random.default_rng(0)
    layers = [random.normal(0, 0.05, shape).astype(np.float32) for shape in pairwise(LAYERS)]
    records = map(json.loads, lines)
    while batch := list(islice(records, _BATCH)):
        values = np.stack([encode(key, base64.b64decode(record["payload"])) for record in batch])
        for layer in layers[:-1]:
            values = np.maximum(values @ layer, 0)
        p_attack = 0.5 + 0.5 * np.tanh((values @ layers[-1])[:, 0] / 2)
        for record, p in zip(batch, p_attack.tolist(), strict=True):
            verdict = "attack" if p >= 0.5 else "benign"
            yield json.dumps({"flow_id": record["flow_id"], "verdict": verdict, "p_attack": p})


if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as eve:
        sys.stdout.writelines(f"{line}\n" for line in score_eve(bytes(16), eve))
