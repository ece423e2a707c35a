"""The LASSO, with lambda chosen inside the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import DataError, FitError, require_count, require_known
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import inner_folds
from bayesel.fitting.lasso import LassoPath, lasso_path
from bayesel.fitting.model import LinearModel
from bayesel.fitting.set_aside import check_level, led_by_level, set_aside_notes
from bayesel.fitting.tables import by_outcome
from bayesel.methods.account import FitTable
from bayesel.methods.base import Method
from bayesel.methods.workspace import Workspace
from bayesel.runtime import Array

FOLDS = 5


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class Lasso(Method):
    """The LASSO, with glmnet's objective and a penalty chosen inside the fit.

    Several outcomes are fitted one by one.

    Parameters
    ----------
    rule : {"min", "one_se", "bic"}, default="min"
        "min" takes the penalty of least cross-validated deviance, "one_se" the largest within one
        standard error of that, and "bic" the one of least BIC.
    folds : int or array, default=None
        The number of inner folds, 5 by default, or each row's fold. "bic" uses none.
    lambdas : list of float, default=None
        The penalties to try. By default 100, on glmnet's grid.
    group : bool, default=False
        Whether to penalise each term as a whole, rather than each column.
    set_aside : str, default=None
        A level, such as "not taken". A term whose strongest level it is is left out.

    Attributes
    ----------
    lambda_ : float or Series
        The chosen penalty, by outcome if there are several.
    path_ : DataFrame
        For each penalty: the number of slopes, BIC, the held-out deviance, and whether it is
        chosen.
    set_aside_ : list of str
        The terms that `set_aside` excluded.

    References
    ----------
    Tibshirani R (1996). Regression shrinkage and selection via the lasso. Journal of the Royal
    Statistical Society B 58, 267-288.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> bs.Lasso(rule="bic").fit(X, y).selected_
    ['sex', 'bmi', 'bp', 's1', 's3', 's5', 's6']
    """

    rule: str = "min"
    folds: int | Sequence[int] | None = None
    lambdas: Sequence[float] | None = None
    group: bool = False
    set_aside: str | None = None
    random_state: int | None = None

    _attributes = (*Method._attributes, "set_aside_", "path_", "lambda_")

    def _procedure(self) -> str:
        folds = f"{self.folds or FOLDS}-fold " if isinstance(self.folds, Integral | None) else ""
        rule = {
            "min": f"of least deviance in {folds}cross-validation",
            "one_se": f"chosen by the one-standard-error rule in {folds}cross-validation",
            "bic": "of least BIC",
        }[self.rule]
        return f"was the {'group LASSO' if self.group else 'LASSO'}, at the penalty {rule}"

    def _tables(self) -> dict[str, FitTable]:
        return {"penalties": FitTable("path", "Fit by penalty", self.path_)}

    def check(self, cohort: Cohort, design: Design) -> None:
        require_known(self.rule, ["min", "one_se", "bic"], "rule")
        if self.rule == "bic" and self.folds is not None:
            raise DataError("folds has no effect with rule='bic'. Give one or the other.")
        if self.rule == "bic" and design.matrix.shape[1] >= len(cohort):
            raise FitError(
                f"With {design.matrix.shape[1]} columns and {len(cohort)} rows, BIC would choose a "
                "model that fits the noise. Use rule='min' or 'one_se'."
            )
        check_level(cohort, design, self.set_aside)
        folds = FOLDS if self.folds is None else self.folds
        if np.ndim(folds) == 0:
            require_count(folds, "folds", least=2)
        elif np.size(folds) <= cohort.rows.max() or len(np.unique(folds)) < 2:
            raise DataError("folds must be a number, or give each row one of at least two folds.")
        if self.lambdas is not None and not (np.size(self.lambdas) and np.min(self.lambdas) >= 0):
            raise DataError(f"lambdas must be numbers of at least 0, not {self.lambdas!r}.")

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        models, tables, self.set_aside_ = {}, {}, []
        for name in cohort.families:
            own, usable = cohort.only(name), design
            while True:
                path = self._path(own, usable, self._seed(workspace))
                step = self._choose(path)
                models[name] = path.model(step)
                if not (aside := led_by_level(models[name], usable, self.set_aside)):
                    break
                self.set_aside_ += aside
                usable = usable.without(aside)
            tables[name] = _tabulate(path, step)
        self.path_ = by_outcome(tables)
        chosen = self.path_.query("chosen")["lambda"]
        self.lambda_ = float(chosen.iloc[0]) if len(tables) == 1 else chosen.droplevel(1)
        self.notes_ += set_aside_notes(self.set_aside, self.set_aside_)
        return models

    def _path(self, cohort: Cohort, design: Design, seed: int) -> LassoPath:
        ((name, family),) = cohort.families.items()
        lambdas = None if self.lambdas is None else np.unique(np.asarray(self.lambdas, float))[::-1]
        folds: Array | None = None
        if self.rule != "bic" and (lambdas is None or len(lambdas) > 1):
            given = np.asarray(FOLDS if self.folds is None else self.folds)
            folds = given[cohort.rows] if given.ndim else inner_folds(cohort, int(given), seed)
        outcome = cohort.outcomes[name]
        return lasso_path(design, family, outcome, folds=folds, lambdas=lambdas, group=self.group)

    def _choose(self, path: LassoPath) -> int:
        if path.deviance is None or path.deviance_se is None:
            return int(np.argmin(path.bic))
        best = int(np.argmin(path.deviance))
        margin = path.deviance_se[best] if self.rule == "one_se" else 0
        return int(np.argmax(path.deviance <= path.deviance[best] + margin))


def _tabulate(path: LassoPath, step: int) -> pd.DataFrame:
    columns = {"lambda": path.lambdas, "columns": path.nonzero, "bic": path.bic}
    if path.deviance is not None and path.deviance_se is not None:
        columns |= {"deviance": path.deviance, "deviance_se": path.deviance_se}
    return pd.DataFrame(columns | {"chosen": np.arange(len(path.lambdas)) == step})
