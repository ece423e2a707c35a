"""One set of terms for several outcomes, by the best average BIC."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.design import Design
from bayesel.docstrings import shared_parameters
from bayesel.errors import listed, require_known
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.elimination import TIE, Criterion, Elimination, eliminate
from bayesel.fitting.lasso import lasso_path
from bayesel.fitting.model import LinearModel
from bayesel.fitting.reselection import Reselection
from bayesel.fitting.stepwise import Rule
from bayesel.fitting.subsets import Subsets, Terms
from bayesel.methods.account import FitTable
from bayesel.methods.base import Method
from bayesel.methods.full import refit
from bayesel.methods.workspace import Workspace


@dataclass(frozen=True, eq=False)
class OwnSearch:
    """One outcome's best terms, their BIC, and the path that found them."""

    subsets: Subsets
    terms: Terms
    bic: float
    path: pd.DataFrame

    @property
    def gain(self) -> float:
        return self.subsets.bic(self.subsets.full) - self.bic

    @property
    def scale(self) -> float:
        return self.gain if self.gain > TIE else self.subsets.log_size


@shared_parameters()
@dataclass(kw_only=True, eq=False, repr=False)
class BaBIC(Method):
    """One set of terms for several outcomes, by the best average normalised BIC.

    An outcome's normalised BIC (nBIC) is 0 at its own best model and 1 at its full model. The
    outcomes may be of any families. The kept terms are refitted by maximum likelihood.

    Parameters
    ----------
    combine : {"babic", "union", "intersection", "individual"}, default="babic"
        "babic" eliminates backward by the outcomes' mean nBIC. "union" and "intersection" combine
        each outcome's own best terms, and "individual" leaves it its own.
    search : {"backward", "lasso"}, default="backward"
        How each outcome's own best model is found: by backward elimination, or by the LASSO at the
        penalty of least BIC.

    Attributes
    ----------
    ranking_ : list of str
        With `combine="babic"`, the candidates from the last dropped to the first.
    path_ : DataFrame
        BIC and nBIC by size.
    babic_ : float
        The mean nBIC of the result.
    individual_ : dict of str to list of str
        Each outcome's own best terms.
    individual_paths_ : dict of str to DataFrame
        The searches that found them.

    References
    ----------
    Diaz-Ramirez LG, et al. (2021). A novel method for identifying a parsimonious and accurate
    predictive model for multiple clinical outcomes. Computer Methods and Programs in Biomedicine
    204, 106073.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> outcomes = y.to_frame("score").assign(severe=y > 200)
    >>> model = bs.BaBIC(family={"score": "gaussian", "severe": "binomial"}).fit(X, outcomes)
    >>> sorted(model.ranking_[:2])
    ['bmi', 's5']
    """

    combine: str = "babic"
    search: str = "backward"

    _attributes = (
        *Method._attributes,
        *("individual_", "individual_paths_", "ranking_", "path_", "babic_"),
    )

    def _procedure(self) -> str:
        kept = {
            "babic": "the terms of best average normalised BIC (baBIC) in backward elimination",
            "individual": "each outcome's own terms of least BIC",
        }.get(self.combine, f"the {self.combine} of the outcomes' terms of least BIC")
        search = "the LASSO" if self.search == "lasso" else "backward elimination"
        return f"refitted {kept}, with each outcome's own best model found by {search}"

    def _tables(self) -> dict[str, FitTable]:
        main = list(self.path_.columns.drop("columns"))
        if self.combine == "babic":
            each = [f"nbic[{outcome}]" for outcome in self.individual_]
            main = ["term", "babic", *(each if len(each) > 1 else []), "chosen"]
        return {"bic_by_size": FitTable("path", "BIC by size", self.path_, "", main)}

    def check(self, cohort: Cohort, design: Design) -> None:
        require_known(self.combine, ["babic", "union", "intersection", "individual"], "combine")
        require_known(self.search, ["backward", "lasso"], "search")

    def _fit(self, cohort: Cohort, design: Design, workspace: Workspace) -> dict[str, LinearModel]:
        self.__dict__.pop("ranking_", None)
        key = (BaBIC, self.design_options(), self.search, *cohort.families.items())
        own = workspace.once(key, lambda: self._search_each(cohort, design))
        # A LASSO's BIC is that of shrunk slopes. A refit often beats it, which must not count
        # against the refit.
        criterion = Criterion(
            np.array([search.bic for search in own.values()]),
            np.array([search.scale for search in own.values()]),
            signed=self.search == "lasso",
        )
        if unscaled := [name for name, search in own.items() if search.gain <= TIE]:
            self.notes_.append(
                f"The full model is the best for {listed(unscaled)}, so nBIC divides by log N."
            )
        self.individual_ = {name: design.completed(search.terms) for name, search in own.items()}
        self.individual_paths_ = {
            name: search.path.assign(nbic=(search.path["bic"] - search.bic) / search.scale)
            for name, search in own.items()
        }
        kept = {name: search.terms for name, search in own.items()}
        if self.combine == "babic":
            kept = dict.fromkeys(own, self._search_jointly(own, criterion))
        else:
            self.path_ = pd.concat(self.individual_paths_, names=["outcome"])
            if self.combine != "individual":
                merge = frozenset.union if self.combine == "union" else frozenset.intersection
                kept = dict.fromkeys(own, merge(*kept.values()))
        self.babic_ = float(criterion.of(np.array([own[n].subsets.bic(kept[n]) for n in own])))
        self._weights = list(1 / criterion.scale) if self.combine == "babic" else None
        return {name: refit(cohort.only(name), design, kept[name])[name] for name in own}

    def _reselection(self) -> Reselection:
        return Reselection(Rule("backward", "bic"), self._weights)

    def _search_each(self, cohort: Cohort, design: Design) -> dict[str, OwnSearch]:
        search = _by_lasso if self.search == "lasso" else _by_elimination
        return {
            name: search(Subsets(design, family, cohort.outcomes[name]))
            for name, family in cohort.families.items()
        }

    def _search_jointly(self, own: dict[str, OwnSearch], criterion: Criterion) -> Terms:
        first, *others = own.values()
        if others or self.search == "lasso":
            path = eliminate([search.subsets for search in own.values()], criterion)
        else:
            path = Elimination(list(first.path["term"][1:]), first.path[["bic"]].to_numpy())
        size, nbic = path.best_size(criterion), criterion.normalised(path.bic)
        self.ranking_ = path.ranking
        self.path_ = _tabulate(path, first.subsets, size).assign(
            babic=criterion.of(path.bic),
            **{f"bic[{name}]": values for name, values in zip(own, path.bic.T, strict=True)},
            **{f"nbic[{name}]": values for name, values in zip(own, nbic.T, strict=True)},
        )
        return frozenset(path.ranking[:size])


def _by_elimination(subsets: Subsets) -> OwnSearch:
    path = eliminate([subsets], Criterion.plain())
    size = path.best_size(Criterion.plain())
    table = _tabulate(path, subsets, size).assign(bic=path.bic[:, 0])
    return OwnSearch(subsets, frozenset(path.ranking[:size]), float(path.bic[size, 0]), table)


def _by_lasso(subsets: Subsets) -> OwnSearch:
    full = subsets.full
    path = lasso_path(subsets.design, subsets.family, subsets.outcome)
    # The grid stops short of lambda = 0, which is the full model.
    sets = [*(full.intersection(path.terms(step)) for step in range(len(path.lambdas))), full]
    bic = np.append(path.bic, subsets.bic(full))
    best = int(bic.argmin())
    columns = {
        "lambda": np.append(path.lambdas, 0),
        "size": list(map(len, sets)),
        "columns": np.append(path.nonzero, subsets.slopes(full)),
        "chosen": np.arange(len(sets)) == best,
        "bic": bic,
    }
    return OwnSearch(
        subsets, sets[best], float(bic[best]), pd.DataFrame(columns).rename_axis("step")
    )


def _tabulate(path: Elimination, subsets: Subsets, chosen: int) -> pd.DataFrame:
    sizes = pd.RangeIndex(len(path.bic), name="size")
    slopes = [subsets.slopes(frozenset(path.ranking[:size])) for size in sizes]
    columns = {"term": [None, *path.ranking], "columns": slopes, "chosen": sizes == chosen}
    return pd.DataFrame(columns, index=sizes)
