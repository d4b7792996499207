"""AFL's network, the federated optimisers that its paper tries, and its filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.afl import LAYERS

BATCH = 256
RATE = 0.001
PROXIMITY = 0.01
"""FedProx's mu."""
SERVER_RATE = 0.003
"""FedAdam's."""

Weights = list[Tensor]


@dataclass(frozen=True)
class Examples:
    counts: Tensor
    attack: Tensor

    def __len__(self) -> int:
        return len(self.attack)

    def __getitem__(self, rows: Tensor) -> "Examples":
        return Examples(self.counts[rows], self.attack[rows])


def initial() -> Weights:
    layers = (torch.nn.Linear(*sizes) for sizes in pairwise(LAYERS))
    return [tensor.detach() for layer in layers for tensor in (layer.weight, layer.bias)]


def logits(weights: Weights, counts: Tensor) -> Tensor:
    for at in range(0, len(weights) - 2, 2):
        counts = functional.linear(counts, *weights[at : at + 2]).relu()
    return functional.linear(counts, *weights[-2:])[:, 0]


def trained(start: Weights, examples: Examples, epochs: int, proximity: float = 0) -> Weights:
    weights = [tensor.clone().requires_grad_() for tensor in start]
    optimiser = torch.optim.Adam(weights, RATE, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(examples)).tensor_split(-(-len(examples) // BATCH)):
            batch = examples[rows]
            optimiser.zero_grad()
            said = logits(weights, batch.counts)
            functional.binary_cross_entropy_with_logits(said, batch.attack.float()).backward()
            for tensor, anchor in zip(weights, start, strict=True) if proximity else ():
                tensor.grad.add_(tensor.detach() - anchor, alpha=proximity)
            optimiser.step()
    return [tensor.detach() for tensor in weights]


def federated(optimiser: str, start: Weights, entities: Sequence[Examples], rounds: int) -> Weights:
    """One local epoch a round. FedAvg's server is plain descent at a rate of 1."""
    weights = [tensor.clone() for tensor in start]
    server = (
        torch.optim.Adam(weights, SERVER_RATE, betas=(0.9, 0.99), eps=1e-3)
        if optimiser == "FedAdam"
        else torch.optim.SGD(weights, 1)
    )
    proximity, total = PROXIMITY * (optimiser == "FedProx"), sum(map(len, entities))
    for _ in range(rounds):
        for tensor in weights:
            tensor.grad = torch.zeros_like(tensor)
        for own in entities:
            for tensor, theirs in zip(weights, trained(weights, own, 1, proximity), strict=True):
                tensor.grad.add_(tensor - theirs, alpha=len(own) / total)
        server.step()
    return weights


def clusters(examples: Examples, cosine: float) -> tuple[Tensor, Tensor]:
    """Each cluster's unit centroid, and the share that its majority label holds."""
    unit = functional.normalize(examples.counts)
    left, seed, centroids, majorities = torch.arange(len(unit)), 0, [], []
    while True:
        similarity = unit[left] @ unit[seed]
        near = (similarity > cosine) | (left == seed)
        centroids.append(examples.counts[left[near]].mean(0))
        attacks, size = int(examples.attack[left[near]].sum()), int(near.sum())
        majorities.append(max(attacks, size - attacks) / size)
        left = left[~near]
        if not len(left):
            unit_centroids = functional.normalize(torch.stack(centroids))
            return unit_centroids, torch.tensor(majorities, dtype=torch.float64)
        seed = int(left[similarity[~near].argmin()])
