"""The result of a search: the ranking, and how well each size predicts."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesel import outputs
from bayesel.errors import BayeselWarning, require_known
from bayesel.fitting.tables import by_outcome
from bayesel.projection.sizes import (
    DEFAULT_EXPLAINED,
    RULES,
    SizeRule,
    check_rule,
    default_when_wide,
)

OVER_BUDGET = "the budget allows no further term"


@dataclass(frozen=True, eq=False)
class Path:
    """Size counts the terms beyond the forced ones.

    `curves` has a table by size for each outcome, and `reference` a row for each. `validation` is
    "loo", "kfold" or None. `stability` gives, by size k and term, the share of folds that rank
    the term within their first k. `limit` says why the search went no further. `wide` is
    whether there are more columns than rows.
    """

    ranking: list[str]
    forced: list[str]
    curves: Mapping[str, pd.DataFrame]
    reference: pd.DataFrame
    stability: pd.DataFrame | None
    validation: str | None
    limit: str
    notes: list[str] = field(default_factory=list)
    wide: bool = False

    @property
    def table(self) -> pd.DataFrame:
        """Indexed by size, or by outcome and size when there are several outcomes."""
        return by_outcome(self.curves)

    def outcome_sizes(
        self, rule: SizeRule, threshold: float | None = None
    ) -> dict[str, int | None]:
        """The size that each outcome needs, or None where no size searched meets the rule."""
        check_rule(rule, threshold)
        if not isinstance(rule, str):
            return dict.fromkeys(self.curves, rule if rule <= len(self.ranking) else None)
        choose = default_when_wide if self.wide and rule == "default" else RULES[rule]
        return {name: choose(curve, threshold) for name, curve in self.curves.items()}

    def shortfall(self, rule: SizeRule = "default", threshold: float | None = None) -> str | None:
        """Why the rule is not met, if it is not."""
        unmet = [name for name, size in self.outcome_sizes(rule, threshold).items() if size is None]
        if not unmet:
            return None
        which = f" for {', '.join(unmet)}" if len(self.curves) > 1 else ""
        kept = "the largest useful one" if self.limit == OVER_BUDGET else "the largest"
        return (
            f"No size up to {len(self.ranking)} meets the rule {rule!r}{which}, so {kept} is "
            f"kept. The search stopped because {self.limit}."
        )

    def _largest(self, outcome: str, rule: SizeRule) -> int:
        """What is left of a budget is not spent on terms that add next to nothing."""
        if self.limit != OVER_BUDGET or not isinstance(rule, str):
            return len(self.ranking)
        shares = self.curves[outcome]["explained"]
        return int(shares.ge(DEFAULT_EXPLAINED * shares.iloc[-1]).argmax())

    def suggest_size(self, rule: SizeRule = "default", threshold: float | None = None) -> int:
        """The smallest size that meets the rule for every outcome; else the largest, flagged."""
        if shortfall := self.shortfall(rule, threshold):
            warnings.warn(shortfall, BayeselWarning, stacklevel=2)
        sizes = self.outcome_sizes(rule, threshold).items()
        return max(self._largest(name, rule) if size is None else size for name, size in sizes)

    @property
    def sizes(self) -> pd.DataFrame:
        """Each rule's size for each outcome. It is missing where no size searched meets it."""
        found = {rule: self.outcome_sizes(rule) for rule in RULES}
        return pd.DataFrame(found, dtype="Int64").T.rename_axis("rule")

    def curve(self, outcome: str) -> pd.DataFrame:
        require_known(outcome, list(self.curves), "outcome")
        return self.curves[outcome]

    @property
    def plot(self) -> Any:
        """`plot()` shows performance by size. See also `plot.stability()` and `plot.costs()`."""
        return outputs.PathPlots(self)
