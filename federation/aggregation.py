"""Joining the voters' updates so that a few hostile ones cannot steer the result."""

from collections.abc import Sequence

import numpy as np

from models.protocol import Tensors

FEWEST_TO_DEFEND = 3


def trimmed_per_side(voters: int) -> int:
    """Up to five voters this leaves the median; beyond, it drops at least a quarter a side."""
    return (voters - 1) // 2 if voters <= 5 else -(-voters // 4)


def norm(update: Tensors) -> float:
    return float(np.sqrt(sum(np.vdot(tensor, tensor) for tensor in update.values())))


def aggregate(updates: Sequence[Tensors], shares: Sequence[float]) -> Tensors:
    """Clip each update to the median norm, then take the coordinate-wise trimmed mean."""
    if len(updates) < FEWEST_TO_DEFEND:
        return average(updates, shares)
    norms = np.array([norm(update) for update in updates])
    scales = np.minimum(1, np.median(norms) / np.maximum(norms, 1e-12)).astype(np.float32)
    cut = trimmed_per_side(len(updates))
    joined = {}
    for name in updates[0]:
        votes = np.stack([u[name] * scale for u, scale in zip(updates, scales, strict=True)], -1)
        votes.sort(axis=-1)
        joined[name] = votes[..., cut : len(updates) - cut].mean(axis=-1)
    return joined


def average(tensors: Sequence[Tensors], shares: Sequence[float]) -> Tensors:
    weights = (np.array(shares) / sum(shares)).astype(np.float32)
    return {
        name: np.tensordot(weights, np.stack([each[name] for each in tensors]), 1)
        for name in tensors[0]
    }
