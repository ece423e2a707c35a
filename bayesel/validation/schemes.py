"""Validation schemes. Each turns a cohort into splits, which are row numbers and nothing more."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor
from bayesel.data.findings import refuse_rows
from bayesel.errors import DataError, listed, require_count
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.folds import assign_folds, bootstrap_counts, require_folds
from bayesel.runtime import Array, derive_seed

FINAL = "final"
# More splits than this would add much to the cost of permutation importance, and little else.
SHUFFLED_SPLITS = 25


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to fit on and rows held out. `name` is unique within a study.

    `shuffled` says whether permutation importance is measured on the held-out rows. The folds of
    one `repeat` hold each row out once.
    """

    scheme: str
    name: str
    train: Array
    test: Array
    shuffled: bool = True
    repeat: int = 0


@dataclass(frozen=True)
class RepeatedCV:
    """Stratified cross-validation. The rows of a group stay in one fold."""

    folds: int = 5
    repeats: int = 5

    kind: ClassVar[str] = "cv"

    def __post_init__(self) -> None:
        require_count(self.folds, "folds", least=2)
        require_count(self.repeats, "repeats")

    def describe(self) -> str:
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"Stratified {self.folds}-fold cross-validation{repeated}"

    def settings(self) -> dict[str, Any]:
        return {"folds": int(self.folds), "repeats": int(self.repeats)}

    def splits(self, cohort: Cohort, seed: int) -> list[Split]:
        require_folds(cohort, self.folds)
        splits: list[Split] = []
        for repeat in range(1, self.repeats + 1):
            labels = assign_folds(cohort, self.folds, derive_seed(seed, "cv", repeat))
            shuffled = len(splits) < SHUFFLED_SPLITS
            for fold in range(self.folds):
                train, test = np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)
                name = f"cv-{repeat}-{fold + 1}"
                splits.append(Split(self.kind, name, train, test, shuffled, repeat))
        return splits


@dataclass(frozen=True)
class Optimism:
    """Harrell's bootstrap, with out-of-bag and .632+ figures. Groups are drawn whole."""

    resamples: int = 200

    kind: ClassVar[str] = "optimism"

    def __post_init__(self) -> None:
        require_count(self.resamples, "resamples", least=2)

    def describe(self) -> str:
        return f"Bootstrap correction for optimism, {self.resamples} resamples"

    def settings(self) -> dict[str, Any]:
        return {"resamples": int(self.resamples)}

    def splits(self, cohort: Cohort, seed: int) -> list[Split]:
        if not cohort.groups.any():
            raise DataError("All rows are in one group, so there is nothing to resample.")
        rows = np.arange(len(cohort), dtype=np.int32)
        drawn = bootstrap_counts(cohort, self.resamples, derive_seed(seed, "optimism"))
        return [
            Split(self.kind, f"boot-{b}", rows.repeat(n), rows[n == 0], b <= SHUFFLED_SPLITS)
            for b, n in enumerate(drawn, 1)
        ]


@dataclass(frozen=True, eq=False)
class Sites:
    """Leave one site out. `site` is a column of X, which is then no candidate, or a label per row.

    A group with rows at the held-out site is left out of training at the other sites too.
    """

    site: Any

    kind: ClassVar[str] = "sites"

    def describe(self) -> str:
        return "Each site held out in turn"

    def settings(self) -> dict[str, Any]:
        name = self.site if isinstance(self.site, str) else getattr(self.site, "name", None)
        return {"site": None if name is None else str(name)}

    def splits(self, cohort: Cohort, seed: int) -> list[Split]:
        """`site` must by now be a Series, with a label for each of the user's rows."""
        labels: pd.Series = as_factor(self.site.iloc[cohort.rows])
        refuse_rows(labels, labels.isna().to_numpy(), "the site is missing")
        names = list(labels.cat.remove_unused_categories().cat.categories)
        if len(names) < 2:
            raise DataError(f"Sites needs at least two sites, but there is only {listed(names)}.")
        splits = []
        for name in names:
            test = np.flatnonzero(labels == name)
            train = np.flatnonzero(~np.isin(cohort.groups, cohort.groups[test]))
            if not train.size:
                raise DataError(
                    f"Every group has rows at the site {name!r}, so none is left to train on."
                )
            splits.append(Split(self.kind, f"site-{name}", train, test))
        return splits


@dataclass(frozen=True, eq=False)
class External:
    """Another cohort, on which the final model and each fold's model are scored.

    Parameters
    ----------
    name : Tells several external cohorts apart.
    groups, sample_weight, counts : As in `compare`. Where `compare` names a column that this X has
        too, that is the default.
    resamples : Of this cohort's rows, for the intervals that DeLong's method does not give.
    """

    X: object = field(repr=False)
    y: object = field(repr=False)
    name: str | None = None
    groups: object = field(default=None, repr=False)
    sample_weight: object = field(default=None, repr=False)
    resamples: int = 500
    counts: object = field(default=None, repr=False)

    kind: ClassVar[str] = "external"

    def __post_init__(self) -> None:
        require_count(self.resamples, "resamples", least=2)

    def describe(self) -> str:
        return "The final model on an external cohort" + (f" ({self.name})" if self.name else "")

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, "resamples": int(self.resamples)}

    def splits(self, cohort: Cohort, seed: int) -> list[Split]:
        return []


Scheme = RepeatedCV | Optimism | Sites | External


def by_name(schemes: object) -> Mapping[str, Scheme]:
    """The schemes under the names that they have in the results."""
    given = list(schemes) if isinstance(schemes, list | tuple) else [schemes]
    externals = [scheme for scheme in given if isinstance(scheme, External)]
    named: dict[str, Scheme] = {}
    for scheme in given:
        if not isinstance(scheme, Scheme):
            raise DataError(
                f"schemes: {scheme!r} is not RepeatedCV(), Optimism(), Sites() or External()."
            )
        name = scheme.kind
        if isinstance(scheme, External) and len(externals) > 1:
            name += f"[{scheme.name or externals.index(scheme) + 1}]"
        if name in named:
            raise DataError(f"schemes: {name!r} is given twice.")
        named[name] = scheme
    return named
