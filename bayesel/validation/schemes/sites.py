"""Leaving one site out at a time."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesel.data.brief import brief_repr
from bayesel.data.columns import as_factor
from bayesel.data.findings import refuse_rows
from bayesel.data.frames import as_table
from bayesel.design import DesignOptions
from bayesel.errors import DataError, listed
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.rows import per_row
from bayesel.runtime import Array, derive_seed
from bayesel.validation import intervals
from bayesel.validation.displays import Tables
from bayesel.validation.heterogeneity import ERRORS, site_figures, site_tables
from bayesel.validation.intervals import Estimates
from bayesel.validation.numbering import numbered_apart
from bayesel.validation.records import SchemeRecords, Split
from bayesel.validation.schemes.base import Scheme
from bayesel.validation.scoring import Scorer, counts_patients

RESAMPLES = 200


@dataclass(frozen=True, eq=False)
class Sites(Scheme):
    """Internal-external validation: each site is held out in turn.

    The estimate is the mean over the sites, with a t interval. `Results.sites` has each site's own
    figures and intervals, and `Results.heterogeneity` their random-effects summary. A patient with
    rows at the held-out site is left out of training at the other sites too.

    Parameters
    ----------
    site : str or array-like
        A column of X, which is then no candidate, or a label for each row.

    References
    ----------
    Steyerberg, E. W. and Harrell, F. E. (2016). Prediction models need appropriate internal,
    internal-external, and external validation. Journal of Clinical Epidemiology 69, 245-247.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> X["hospital"] = ["north", "south"] * 221
    >>> results = bs.compare("full", X, y, bs.Sites("hospital"))
    >>> results.scores["split"].unique().tolist()
    ['site-north', 'site-south']
    """

    site: Any

    __repr__ = brief_repr

    kind = "sites"
    title = "Sites held out"
    unit = "site"

    def describe(self) -> str:
        return "Each site held out in turn"

    def settings(self) -> dict[str, Any]:
        name = self.site if isinstance(self.site, str) else getattr(self.site, "name", None)
        return {"site": None if name is None else str(name)}

    def prepare(
        self, X: object, groups: object, designs: Collection[DesignOptions]
    ) -> tuple[object, list[str], list[str]]:
        own = [self.site] if isinstance(self.site, str) else []
        if any(c in own for one in designs for c in one.named_columns if c not in one.grouping):
            raise DataError(
                f"{self.site!r} cannot be both a term and the site: no model would have seen the "
                "site that is held out."
            )
        table, named = as_table(X), [column for one in designs for column in one.named_columns]
        table, notes = numbered_apart(table, per_row(self.site, table, "site"), groups, named + own)
        return table if notes else X, own, notes

    def splits(self, X: object, cohort: Cohort, seed: int) -> list[Split]:
        labels = as_factor(per_row(self.site, as_table(X), "site").iloc[cohort.rows])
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
            splits.append(Split(self.kind, f"{self.unit}-{name}", train, test))
        return splits

    def score(self, name: str, scorer: Scorer) -> None:
        study, site = scorer.study, scorer.study.cohort.take(scorer.split.test)
        scored = scorer.test(name, site)
        scorer.resample(name, site, scored, RESAMPLES, derive_seed(study.seed, scorer.split.name))
        errors = np.full(len(study.columns), np.nan)
        if counts_patients(site):
            errors[: len(study.own_columns)] = study.of_metrics("error", scored)
        scorer.record.scores[ERRORS] = errors

    def tables(self, records: SchemeRecords) -> Tables:
        yield from super().tables(records)
        yield from site_tables(records, self.unit)

    def _estimate(self, records: SchemeRecords, values: Array) -> Estimates:
        """In a subgroup's mean, a site counts by the share of its patients who are in it.

        A subgroup that only one site has gets that site's own limits.
        """
        found, study = self._mean(records, values), records.study
        if not study.subgroups or not records.shared:
            return found
        sites = [study.cohort.take(split.test) for split in records.shared]
        shares = np.array([study.subgroup_shares(site) for site in sites])[:, None]
        weighted = intervals.weighted_student(values, shares, study.options.level)
        found = found.unless(study.in_subgroup, weighted)
        for place, method in enumerate(records.methods):
            is_defined = ~np.isnan(values[:, place])
            alone = is_defined & (is_defined.sum(axis=0) == 1) & study.in_subgroup
            for fit, columns in zip(records.of(method), alone, strict=True):
                own = site_figures(records, fit)[columns]
                for part in ("lower", "upper", "interval"):
                    getattr(found, part)[place, columns] = own[part].to_numpy()
        return found


class ExternalSites(Sites):
    """The sites of an external cohort, at each of which the same models are scored."""

    kind = "external_sites"
    title = "Sites of the external cohort"
    internal = False
    supplementary = True

    def describe(self) -> str:
        return "The mean over the external cohort's sites"
