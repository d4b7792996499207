"""The one place that knows which encoder and model serve which kind of alert."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from alerts.alert import Alert, Kind
from encoders import flow, payload
from encoders.encoded import Encoded
from encoders.key import Key
from models.flow import FlowModel
from models.payload import PayloadModel
from models.protocol import Model, Tensors


@dataclass(frozen=True)
class Method:
    encoder_version: int
    encode: Callable[[Key, Sequence[Alert]], Encoded]
    load: Callable[[Tensors, Sequence[str]], Model]


METHODS: dict[Kind, Method] = {
    "payload": Method(payload.VERSION, payload.encode, PayloadModel),
    "flow": Method(flow.VERSION, flow.encode, FlowModel),
}
