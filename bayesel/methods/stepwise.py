"""Forward, backward and stepwise selection."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, FitError, require_known, require_share
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.maximum_likelihood import require_enough_rows
from bayesel.fitting.model import LinearModel
from bayesel.fitting.resampled import Resampled
from bayesel.fitting.reselection import Reselection
from bayesel.fitting.stepwise import Rule, Stepper
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import FitTable
from bayesel.methods.base import Method
from bayesel.methods.full import refit
from bayesel.methods.workspace import Workspace


@dataclass(kw_only=True, eq=False, repr=False)
class Stepping(Method):
    """The options of every method that takes steps.

    Parameters
    ----------
    direction : {"stepwise", "forward", "backward"}, default="stepwise"
        "forward" only adds terms, "backward" only removes them from the full model, and "stepwise"
        adds one and then removes any that no longer qualify.
    criterion : {"p", "aic", "bic"}, default="p"
        "p" is a score test to enter and a Wald test to leave. The others compare refitted models.
    enter : float, default=None
        The largest p-value at which a term enters, 0.05 by default.
    stay : float, default=None
        The largest p-value at which a term stays, 0.05 by default.
    separated : {"likelihood_ratio", "wald"}, default="likelihood_ratio"
        The test of a term without a finite estimate. Wald's nearly always finds nothing.
    """

    direction: str = "stepwise"
    criterion: str = "p"
    enter: float | None = None
    stay: float | None = None
    separated: str = "likelihood_ratio"

    def _steps(self) -> str:
        by = "p-values" if self.criterion == "p" else self.criterion.upper()
        levels = {"enter": self.enter, "stay": self.stay}
        given = ", ".join(f"{level:g} to {action}" for action, level in levels.items() if level)
        return f"{self.direction} selection by {by}" + (f" ({given})" if given else "")

    def _rule(self) -> Rule:
        require_known(self.direction, ["forward", "backward", "stepwise"], "direction")
        require_known(self.criterion, ["p", "aic", "bic"], "criterion")
        require_known(self.separated, ["likelihood_ratio", "wald"], "separated")
        rule = Rule(self.direction, self.criterion, separated=self.separated)
        for option, idle in (("enter", "backward"), ("stay", "forward")):
            if (level := getattr(self, option)) is None:
                continue
            require_share(level, option)
            if self.criterion != "p" or self.direction == idle:
                raise DataError(
                    f"{option} has no meaning in {self.direction} selection by "
                    f"{self.criterion!r}: leave it out."
                )
            rule = replace(rule, **{option: level})
        if self.direction == "stepwise" and rule.enter > rule.stay:
            raise DataError(
                f"enter ({rule.enter:g}) is above stay ({rule.stay:g}), so a term could enter only "
                "to leave at once. Raise stay too."
            )
        return rule

    def _reselection(self) -> Reselection:
        # After resampling, one selection stands in for the thousand that each draw would need.
        return Reselection(self._rule())

    def check(self, cohort: Cohort, design: Design) -> None:
        self._rule()
        for outcome in cohort.outcomes.values():
            require_enough_rows(design, outcome)


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class Stepwise(Stepping):
    """Forward, backward or stepwise selection, and a refit by maximum likelihood.

    The intervals of `summary()` allow for the selection. Several outcomes are treated one by one.

    Attributes
    ----------
    steps_ : DataFrame
        Each term that entered or left, with its p-value or the change in the criterion.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> bs.Stepwise(direction="backward", criterion="aic").fit(X, y).selected_
    ['sex', 'bmi', 'bp', 's1', 's2', 's5']
    """

    _attributes = (*Stepping._attributes, "steps_")

    def _procedure(self) -> str:
        return f"was {self._steps()}"

    def _tables(self) -> dict[str, FitTable]:
        return {"steps": FitTable("steps", "Steps", self.steps_, "", list(self.steps_))}

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        models: dict[str, LinearModel] = {}
        tables = {}
        evidence = "p_value" if self.criterion == "p" else f"{self.criterion}_change"
        for name, family in cohort.families.items():
            batch = Resampled(design, family, cohort.outcomes[name], np.ones((1, len(cohort))))
            found = Stepper(batch, self._rule()).run()
            if found.failure[0]:
                raise FitError(
                    f"No {self.direction} selection for {name!r}: {found.failure[0]}. Use "
                    "Projection, Horseshoe or Lasso, or fewer predictors."
                )
            steps = [
                ("enter" if entered else "remove", batch.terms[term], value)
                for _, term, entered, value in found.steps
            ]
            numbers = pd.RangeIndex(1, len(steps) + 1, name="step")
            tables[name] = pd.DataFrame(steps, numbers, ["action", "term", evidence])
            kept = [batch.terms[term] for term in np.flatnonzero(found.held[0])]
            models |= refit(cohort.only(name), design, kept)
        self.steps_ = by_outcome(tables)
        return models
