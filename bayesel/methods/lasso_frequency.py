"""The terms that the LASSO keeps in most of many cross-validation fits, refitted unpenalised."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from bayesel.design import Design, schema_of
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, require_count, require_share
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import repeated_folds, usable_folds
from bayesel.fitting.model import LinearModel
from bayesel.fitting.reselection import Reselection
from bayesel.fitting.stepwise import Rule
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import FitTable
from bayesel.methods.base import Method
from bayesel.methods.full import refit
from bayesel.methods.lasso import Lasso
from bayesel.methods.tally import failure_note, frequencies, overall_ranking
from bayesel.methods.workspace import Workspace
from bayesel.runtime import derive_seed
from bayesel.wording import percent


@shared_parameters(Lasso)
@dataclass(kw_only=True, eq=False, repr=False)
class LassoFrequency(Method):
    """The terms that most of many LASSO fits keep, refitted by maximum likelihood.

    Each of `folds` x `repeats` fits leaves out a fold, and tunes its own penalty. Several outcomes
    are treated one by one.

    Parameters
    ----------
    folds : int, default=5
        The folds of each repeat, and of each fit's own tuning.
    repeats : int, default=20
        How often the rows are dealt into folds.
    min_frequency : float, default=0.5
        The share of fits that must keep a term.

    Attributes
    ----------
    ranking_ : list of str
        The candidates, best first.
    frequency_ : Series
        The share of fits that keep each term. `importance_` has it as a table.
    resamples_ : DataFrame
        A row per resample, with what it selected and any failure.

    References
    ----------
    Meinshausen N, Bühlmann P (2010). Stability selection. Journal of the Royal Statistical Society
    B 72, 417-473.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = bs.LassoFrequency(repeats=1, random_state=1).fit(X, y)
    >>> float(model.frequency_["bmi"])
    1.0
    """

    folds: int = 5
    repeats: int = 20
    min_frequency: float = 0.5
    rule: str = "min"
    group: bool = False
    set_aside: str | None = None
    random_state: int | None = None

    _attributes = (*Method._attributes, "frequency_", "resamples_", "importance_", "ranking_")

    def _procedure(self) -> str:
        return (
            f"refitted the terms that at least {percent(self.min_frequency)} of "
            f"{self.folds * self.repeats} LASSO fits to cross-validation folds kept"
        )

    def _tables(self) -> dict[str, FitTable]:
        return {"frequencies": frequencies(self.importance_)}

    def _lasso(self) -> Lasso:
        shared = {option.name for option in fields(self)} & {o.name for o in fields(Lasso)}
        shared -= {"folds"} if self.rule == "bic" else set()  # BIC needs no inner folds
        return Lasso(**{name: getattr(self, name) for name in shared})

    def check(self, cohort: Cohort, design: Design) -> None:
        require_count(self.folds, "folds", least=2)
        require_count(self.repeats, "repeats")
        if self.min_frequency != 1:
            require_share(self.min_frequency, "min_frequency")
        self._lasso().check(cohort, design)

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        models: dict[str, LinearModel] = {}
        frequency, resamples = {}, {}
        terms = pd.Index(design.completed(design.candidates), name="term")
        for name in cohort.families:
            fits = resamples[name] = self._repeat(cohort.only(name), self._seed(workspace))
            if note := failure_note(list(fits["failure"]), name):
                self._warn(note)
            sound = fits.loc[fits["failure"] == "", "selected"]
            shares = np.mean([terms.isin(selected) for selected in sound], axis=0)
            share = pd.Series(shares, terms, name="frequency")
            frequency[name] = share.sort_values(ascending=False, kind="stable")
            models |= refit(cohort.only(name), design, list(terms[shares >= self.min_frequency]))
            for term, count in fits["set_aside"].explode().value_counts().items():
                self.notes_.append(
                    f"{term!r} was set aside for {self.set_aside!r} in {count} of {len(fits)} fits."
                )
        self.frequency_, self.resamples_ = by_outcome(frequency), by_outcome(resamples)
        self.importance_ = self.frequency_.to_frame()
        self.ranking_ = overall_ranking(design, list(frequency.values()))
        return models

    def _reselection(self) -> Reselection:
        # One stepwise selection stands in for the hundred fits that each draw would need.
        return Reselection(Rule())

    def _repeat(self, cohort: Cohort, seed: int) -> pd.DataFrame:
        cohort = replace(cohort, schema=cohort.schema or schema_of(cohort.table))
        fits: list[tuple[tuple[str, ...], tuple[str, ...], str]] = []
        seeds = [derive_seed(seed, repeat) for repeat in range(self.repeats)]
        for fold in repeated_folds(cohort, usable_folds(cohort, self.folds), seeds):
            training = cohort.take(fold.train)
            workspace = Workspace(derive_seed(seed, fold.repeat, fold.number), brief=True)
            try:
                training.check()
                lasso = self._lasso().fit_cohort(training, workspace)
            except DataError as error:
                fits.append(((), (), str(error)))
            else:
                fits.append((tuple(lasso.selected_), tuple(lasso.set_aside_), ""))
        table = pd.DataFrame(fits, columns=["selected", "set_aside", "failure"])
        return table.rename_axis("resample")
