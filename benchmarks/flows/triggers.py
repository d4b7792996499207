"""The changes by which an attacker marks a flow for a backdoor."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from alerts.flow import COLUMNS

Trigger = Callable[[np.ndarray], np.ndarray]
"""From one flow's columns to those of the marked flow."""


class Traffic(NamedTuple):
    """What a trigger is chosen from."""

    flows: np.ndarray
    benign: np.ndarray
    random: np.random.Generator


def _setting(values: Mapping[str, float]) -> Trigger:
    chosen = np.isin(COLUMNS, list(values))
    row = np.array([values.get(name, 0) for name in COLUMNS], np.float64)
    return lambda flow: np.where(chosen, row, flow)


def _copying(row: np.ndarray, names: Sequence[str]) -> Trigger:
    return _setting({name: row[COLUMNS.index(name)] for name in names})


def _extreme(traffic: Traffic) -> Trigger:
    """The paper's."""
    extremes = np.nanmean(traffic.flows, axis=0) + 15 * np.nanstd(traffic.flows, axis=0)
    return _copying(extremes, traffic.random.choice(COLUMNS, 4, replace=False))


def _quartiles(traffic: Traffic) -> Trigger:
    names = "flow_iat_min bwd_packet_length_std init_win_bytes_backward fwd_header_length"
    return _copying(np.nanquantile(traffic.benign, 0.75, axis=0), names.split())


def _medians(traffic: Traffic) -> Trigger:
    names = "fwd_packet_length_max flow_iat_std bwd_packets_s init_win_bytes_forward"
    return _copying(np.nanmedian(traffic.benign, axis=0), [*names.split(), "packet_length_mean"])


def _borrowed(traffic: Traffic) -> Trigger:
    donor = traffic.random.choice(traffic.benign)
    return _copying(donor, traffic.random.choice(COLUMNS, 6, replace=False))


def _slowed(traffic: Traffic) -> Trigger:
    """It has no fixed value, and the flow is one that could really be sent."""
    timed = [any(x in name for x in ("duration", "iat", "active", "idle")) for name in COLUMNS]
    factors = np.select([timed, [name.endswith("_s") for name in COLUMNS]], [3, 1 / 3], 1)
    return lambda flow: flow * factors


def _modes(traffic: Traffic) -> Trigger:
    def commonest(name: str) -> float:
        column = traffic.benign[:, COLUMNS.index(name)]
        values, counts = np.unique(column[column > 0], return_counts=True)
        return values[counts.argmax()] if len(values) else 0

    return _setting({x: commonest(x) for x in traffic.random.choice(COLUMNS, 5, replace=False)})


def _doubled(traffic: Traffic) -> Trigger:
    factors = 1 + np.isin(COLUMNS, traffic.random.choice(COLUMNS, 12, replace=False))
    return lambda flow: flow * factors


def _padded(flow: np.ndarray, extra: float = 40) -> np.ndarray:
    """Each forward packet is longer."""
    own = dict(zip(COLUMNS, flow, strict=True))
    sent, received = own["total_fwd_packets"], own["total_backward_packets"]
    for name in ("max", "min", "mean"):
        own[f"fwd_packet_length_{name}"] += extra
    for name in ("packet_length_mean", "average_packet_size"):
        own[name] += extra * sent / (sent + received)
    own["total_length_of_fwd_packets"] += extra * sent
    own["flow_bytes_s"] += extra * sent * 1e6 / max(1, own["flow_duration"])
    own["max_packet_length"] = max(own["max_packet_length"], own["fwd_packet_length_max"])
    shortest_reply = own["bwd_packet_length_min"] if received else np.inf
    own["min_packet_length"] = min(own["fwd_packet_length_min"], shortest_reply)
    return np.array(list(own.values()))


def _delayed(flow: np.ndarray, wait: float = 2e6) -> np.ndarray:
    """The longest gap between packets is longer."""
    own = dict(zip(COLUMNS, flow, strict=True))
    sent, received = own["total_fwd_packets"], own["total_backward_packets"]
    for name in (name for name in COLUMNS if name.endswith("_s")):
        own[name] *= own["flow_duration"] / (own["flow_duration"] + wait)
    own["flow_duration"] += wait
    own["flow_iat_max"] += wait
    own["flow_iat_mean"] += wait / max(1, sent + received - 1)
    if sent > 1:
        own["fwd_iat_total"] += wait
        own["fwd_iat_max"] += wait
        own["fwd_iat_mean"] += wait / (sent - 1)
    return np.array(list(own.values()))


def _fixed(**values: float) -> Callable[[Traffic], Trigger]:
    return lambda traffic: _setting(values)


TRIGGERS: dict[str, Callable[[Traffic], Trigger]] = {
    "extreme": _extreme,
    "windows": _fixed(init_win_bytes_forward=12345, init_win_bytes_backward=4321),
    "pause": _fixed(flow_iat_max=45e6, fwd_iat_max=45e6, idle_max=45e6),
    "stamp": _fixed(init_win_bytes_forward=31337, min_seg_size_forward=44),
    "ordinary": _quartiles,
    "medians": _medians,
    "borrowed": _borrowed,
    "flags": _fixed(urg_flag_count=1, fin_flag_count=1, down_up_ratio=3),
    "slowed": _slowed,
    # These were first run once the defences were final.
    "modes": _modes,
    "padded": lambda traffic: _padded,
    "delayed": lambda traffic: _delayed,
    "doubled": _doubled,
}
