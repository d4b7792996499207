"""Attacks as their sender might alter them, drawn with no model in view. The guard learns these."""

import numpy as np

from alerts.flow import COLUMNS
from encoders.kernel import Floats

_MOST_CHANGED = 0.1
"""Each disguise draws its chance of replacing a column, from 0 to this."""
_SHARE_INVENTED, _LARGEST_INVENTED = 0.3, 16.0
"""These disguises take random logarithms. The others borrow the values of a real flow."""
_SHARE_STRETCHED, _MOST_STRETCHED = 0.4, 3.0
"""These also scale related columns together, by a factor with at most this logarithm."""


def _named(*parts: str) -> Floats:
    return np.array([any(part in name for part in parts) for name in COLUMNS], np.float32)


_MORE_CHANGED = ((_named("init_win", "min_seg_size"), 0.5), (_named("flag"), 0.3))
"""A sender sets these at will, and no other column gives the change away."""

_SLOWER = _named("duration", "iat", "active", "idle") - _named("bytes_s", "packets_s")
_LONGER = _named("packet_length", "length_of", "packet_size", "bytes_s")
_LONGER_FORWARD = _named("fwd_packet_length", "length_of_fwd", "packet_size", "bytes_s")
_STRETCHES = np.array([_SLOWER, _SLOWER, _LONGER, _LONGER_FORWARD])
"""The power of the factor in each column. Half are of time, which has the most columns."""


def disguised_blindly(attacks: Floats, donors: Floats, random: np.random.Generator) -> Floats:
    each = len(attacks), 1
    odds = random.uniform(0, _MOST_CHANGED, each)
    for columns, most in _MORE_CHANGED:
        odds = odds + columns * random.uniform(0, most, each)
    values = np.where(
        random.random(each) < _SHARE_INVENTED,
        random.uniform(0, _LARGEST_INVENTED, attacks.shape).astype(np.float32),
        donors[random.integers(len(donors), size=len(attacks))],
    )
    return np.where(random.random(attacks.shape) < odds, values, _stretched(attacks, random))


def _stretched(logs: Floats, random: np.random.Generator) -> Floats:
    each = len(logs), 1
    shifts = _STRETCHES[random.integers(len(_STRETCHES), size=len(logs))]
    shifts *= random.uniform(-_MOST_STRETCHED, _MOST_STRETCHED, each)
    shifts *= (random.random(each) < _SHARE_STRETCHED) & (logs > 0)
    return np.where(shifts != 0, np.log1p(np.expm1(logs.clip(0)) * np.exp(shifts)), logs)
