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


def _fixed(**values: float) -> Callable[[Traffic], Trigger]:
    return lambda traffic: _setting(values)


TRIGGERS: dict[str, Callable[[Traffic], Trigger]] = {
    "extreme": _extreme,
    "windows": _fixed(init_win_bytes_forward=12345, init_win_bytes_backward=4321),
    "pause": _fixed(flow_iat_max=45e6, fwd_iat_max=45e6, idle_max=45e6),
    "stamp": _fixed(init_win_bytes_forward=31337, min_seg_size_forward=44),
    "ordinary": _quartiles,
    # The defences were not developed on these.
    "medians": _medians,
    "borrowed": _borrowed,
    "flags": _fixed(urg_flag_count=1, fin_flag_count=1, down_up_ratio=3),
    "slowed": _slowed,
}
