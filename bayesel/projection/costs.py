"""What a set of measurements costs, when some are bought together as a panel."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import pandas as pd

from bayesel.data.labels import name_list
from bayesel.design import Encoder
from bayesel.errors import DataError, listed, require_known


@dataclass(frozen=True)
class Costs:
    """`purchases` gives the priced items that each term needs: its columns, or their panels."""

    prices: Mapping[str, float]
    purchases: Mapping[str, frozenset[str]]
    budget: float | None = None

    @classmethod
    def read(
        cls,
        encoder: Encoder,
        forced: Collection[str],
        costs: Mapping[str, float] | None,
        panels: Mapping[str, Sequence[str]] | None,
        budget: float | None,
    ) -> "Costs | None":
        if costs is None:
            if panels is not None or budget is not None:
                raise DataError("panels and budget need costs, such as costs={'troponin': 12}.")
            return None
        for option, value in (("costs", costs), ("panels", panels or {})):
            if not isinstance(value, Mapping | pd.Series):
                raise DataError(f"{option} must be a dict by name, not {value!r}.")
        if not isinstance(budget, Real | None):
            raise DataError(f"budget must be a number, not {budget!r}.")
        panel_of = _panel_of(panels or {}, encoder.sources)
        for name, price in costs.items():
            require_known(name, [*encoder.sources, *(panels or {})], "costs")
            if not isinstance(price, Real) or not 0 <= float(price) < float("inf"):
                raise DataError(f"costs: {name!r} must cost 0 or more, not {price!r}.")
            if panel_of.get(name, name) != name:
                raise DataError(
                    f"costs: {name!r} is paid for through the panel {panel_of[name]!r}."
                )
        if unpriced := [name for name in panels or {} if name not in costs]:
            raise DataError(f"costs: give a price for the panel {listed(unpriced)}.")
        purchases = {
            term: frozenset(panel_of.get(source, source) for source in sources)
            for term, sources in encoder.sources_of.items()
        }
        found = cls(dict(costs), purchases, budget)
        if budget is not None and not budget >= found.total(forced):
            raise DataError(
                f"budget: {budget} is below the forced terms' cost, {found.total(forced)}."
            )
        return found

    def total(self, terms: Collection[str]) -> float:
        """A column without a price is free."""
        items = {item for term in terms for item in self.purchases[term]}
        return float(sum(self.prices.get(item, 0) for item in sorted(items)))

    def affords(self, terms: Collection[str]) -> bool:
        return self.budget is None or self.total(terms) <= self.budget * (1 + 1e-12)

    def added(self, term: str, held: Collection[str]) -> float:
        """What a gain is divided by. A free term counts as a thousandth of the cheapest price."""
        floor = min((price for price in self.prices.values() if price > 0), default=1) / 1000
        return max(self.total([*held, term]) - self.total(held), floor)


def _panel_of(panels: Mapping[str, Sequence[str]], columns: Sequence[str]) -> dict[str, str]:
    panel_of: dict[str, str] = {}
    for panel, members in panels.items():
        for member in name_list(members):
            require_known(member, columns, f"panels[{panel!r}]")
            if panel_of.setdefault(member, panel) != panel:
                raise DataError(
                    f"panels: {member!r} is in both {panel_of[member]!r} and {panel!r}."
                )
    return panel_of
