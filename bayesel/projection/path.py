"""The result of a search: the ranking, and how well each size predicts."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesel import outputs
from bayesel.docstrings import shared_parameters
from bayesel.errors import BayeselWarning, counted, listed, require_known
from bayesel.fitting.tables import by_outcome
from bayesel.projection.sizes import RULES, Signal, SizeRule, check_rule, shared_size

SHARE_OF_A_BUDGET = VERSION_1_SHARE = 0.96
BY_PATIENT = {"stored": False}
OVER_BUDGET = "the budget allows no further term"


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """The result of a search. Size counts the terms beyond the forced ones.

    Parameters
    ----------
    ranking : list of str
        The terms that were searched, best first.
    forced : list of str
        The terms that every size has.
    curves : dict of str to DataFrame
        For each outcome, a table by size. `table` joins them.
    reference : DataFrame
        The reference's own scores, with a row per outcome.
    stability : DataFrame or None
        By size k and term, the share of resamples that rank the term within their first k.
    validation : {"loo", "kfold", None}
        How the search was validated.
    limit : str
        Why the search went no further.
    notes : list of str, default=[]
        What a reader should know of the search.
    wide : bool, default=False
        Whether there are more columns than rows.
    gains : dict of str to float, default={}
        For each outcome, the held-out elpd that the reference gains over the forced terms.
    rows : dict of str to float, default={}
        For each outcome, how many independent rows the data are worth.
    resamples : {"halves", "draws", "folds"}, default="folds"
        What `stability` counts: refits on random halves, single draws of the reference, or the
        folds of the validation.
    fixed_size : int, default=None
        The size, if the user fixed it.
    shrunk : bool, default=True
        Whether the reference's prior is known to learn how far to shrink, as the horseshoe does.
    pointwise : DataFrame, default=None
        Each row's held-out log predictive density, by size and for the reference. It is not saved.
    pareto_k : Series, default=None
        Each row's Pareto k under the reference. Above 0.7 the row is too influential for
        leave-one-out by reweighting. It is not saved.

    References
    ----------
    Piironen J, Paasiniemi M, Vehtari A (2020). Projective inference in high-dimensional problems:
    prediction and feature selection. Electronic Journal of Statistics 14, 2155-2197.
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
    gains: Mapping[str, float] = field(default_factory=dict)
    rows: Mapping[str, float] = field(default_factory=dict)
    resamples: str = "folds"
    fixed_size: int | None = None
    shrunk: bool = True
    pointwise: pd.DataFrame | None = field(default=None, metadata=BY_PATIENT)
    pareto_k: pd.Series | None = field(default=None, metadata=BY_PATIENT)

    def __repr__(self) -> str:
        return f"<Path of {counted(len(self.ranking), 'term')}: {listed(self.ranking)}>"

    @property
    def table(self) -> pd.DataFrame:
        """Indexed by size, or by outcome and size when there are several outcomes."""
        return by_outcome(self.curves)

    def outcome_sizes(
        self, rule: SizeRule, threshold: float | None = None
    ) -> dict[str, int | None]:
        """The size that each outcome needs.

        Parameters
        ----------
        rule : {"default", "one_se", "within", "explained"} or int
            The rule for how many terms to keep, or their number.
        threshold : float, default=None
            Replaces the rule's own.

        Returns
        -------
        dict of str to int or None
            None where no size searched meets the rule.
        """
        check_rule(rule, threshold)
        if not isinstance(rule, str):
            return dict.fromkeys(self.curves, rule if rule <= len(self.ranking) else None)
        sizes = {name: self._size(name, rule, threshold) for name in self.curves}
        if rule != "default" or threshold is not None or not self.gains:
            return sizes
        shared = shared_size(list(self.curves.values()), list(map(self._signal, self.curves)))
        if shared is None:
            return sizes
        return {name: shared if own is None else min(own, shared) for name, own in sizes.items()}

    def _signal(self, outcome: str) -> Signal:
        return Signal(self.gains[outcome], self.rows[outcome], self.wide, self.shrunk)

    @property
    def needs_whole_curve(self) -> bool:
        """Whether further terms could change the size that the default rule finds."""
        return any(self._signal(outcome).needs_whole_curve for outcome in self.gains)

    def _size(self, outcome: str, rule: str, threshold: float | None) -> int | None:
        curve = self.curves[outcome]
        if outcome in self.gains:
            return RULES[rule](curve, threshold, self._signal(outcome))
        # A version 1 file has no losses, so its default rule keeps to the share that it used.
        gain = -curve["elpd_gap" if "elpd_gap" in curve else "elpd_diff"].iloc[0]
        threshold = threshold or (VERSION_1_SHARE if rule == "default" else None)
        return RULES[rule](curve, threshold, Signal(gain, rows=0))

    @shared_parameters(outcome_sizes)
    def shortfall(self, rule: SizeRule = "default", threshold: float | None = None) -> str | None:
        """Why the rule is not met, if it is not.

        Returns
        -------
        str or None
            The reason, as sentences.
        """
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
        return int(shares.ge(SHARE_OF_A_BUDGET * shares.iloc[-1]).argmax())

    @shared_parameters(outcome_sizes)
    def suggest_size(self, rule: SizeRule = "default", threshold: float | None = None) -> int:
        """The smallest size that meets the rule for every outcome.

        Returns
        -------
        int
            That size, or else the largest, with a warning.
        """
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
        """One outcome's table by size.

        Parameters
        ----------
        outcome : str
            Its name.

        Returns
        -------
        DataFrame
            The term added, the held-out scores and the share explained.
        """
        require_known(outcome, list(self.curves), "outcome")
        return self.curves[outcome]

    @property
    def plot(self) -> Any:
        """`plot()` shows performance by size. See also `plot.stability()` and `plot.costs()`."""
        return outputs.PathPlots(self)
