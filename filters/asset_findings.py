"""What a batch's alerts have to do with their entities' assets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.alert_columns import AlertColumns
from encoders.columns import Column, distinct_rows
from encoders.kernel import Bools, Ints
from filters.assets import IMPORTANCES, Inventory
from filters.rules import Rule

CRITICAL_ASSET = Rule("asset", "never_close")
"""It stands in the verdict's `rule` when an alert is about a critical asset."""

_ODDS_BY_IMPORTANCE = (1.0, 1.25, 2.0, 4.0)
_ODDS_FROM_INSIDE = 1.5
"""An inside source is a foothold, or a colleague. Either matters more than a passing scanner."""
_CRITICAL = IMPORTANCES.index("critical")


class AssetFindings(NamedTuple):
    odds: NDArray[np.float64]
    """The factor by which each alert's risk is raised."""
    critical: Bools
    """Its source, destination or host is a critical asset."""

    def raised(self, risks: NDArray[np.float64]) -> NDArray[np.float64]:
        """Multiplying the odds leaves plain noise near 0, wherever it happens."""
        return risks * self.odds / (1 + risks * (self.odds - 1))

    def over(self, rules: Column[Rule | None]) -> Column[Rule | None]:
        """Each alert's rule, where a critical asset outweighs one that would close."""
        if not self.critical.any():
            return rules
        held = self.critical & rules.each(lambda rule: rule is None or rule.effect == "close")
        places = np.where(held, len(rules.values), rules.places)
        return Column.among([*rules.values, CRITICAL_ASSET], places)


def find_assets(inventories: Sequence[Inventory], alerts: AlertColumns) -> AssetFindings:
    """There is an inventory for each of `alerts.entity.values`."""
    if not any(inventories):
        return AssetFindings(np.ones(len(alerts)), np.zeros(len(alerts), np.bool_))

    def asked(
        question: Callable[[Inventory, str | None], int], parties: Column[str | None]
    ) -> Ints:
        owner = alerts.entity.places
        firsts, places = distinct_rows(owner, parties.places)
        pairs = zip(owner[firsts].tolist(), firsts.tolist(), strict=True)
        answers = [
            question(inventories[own], parties.at(row)) if inventories[own] else 0
            for own, row in pairs
        ]
        return np.array(answers, np.int64).take(places)

    parties = (alerts.src_ip, alerts.dest_ip, alerts.host)
    levels = np.max([asked(Inventory.level, each) for each in parties], axis=0)
    from_inside = np.where(asked(Inventory.is_inside, alerts.src_ip), _ODDS_FROM_INSIDE, 1)
    return AssetFindings(np.take(_ODDS_BY_IMPORTANCE, levels) * from_inside, levels == _CRITICAL)
