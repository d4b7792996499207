"""The one place that knows which learner trains which kind of model."""

from collections.abc import Callable

import torch

from alerts.alert import Kind
from encoders.key import Key
from models.concepts.prototypes import Prototypes
from models.protocol import Learner
from models.training.flow import FlowLearner
from models.training.payload import PayloadLearner

_LEARNERS: dict[Kind, Callable[[Key, Prototypes], Learner]] = {
    "payload": PayloadLearner,
    "flow": FlowLearner,
}


def learner_for(kind: Kind, key: Key, prototypes: Prototypes) -> Learner:
    # The steps are too small to share between threads, and the other cores may be scoring.
    torch.set_num_threads(1)
    return _LEARNERS[kind](key, prototypes)
