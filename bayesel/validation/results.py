"""What a comparison found, as plain tables that a report can be built from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesel import outputs
from bayesel.data.codebook import Labels
from bayesel.data.labelling import GivenLabels
from bayesel.errors import require_known
from bayesel.fitting.characteristics import COLUMNS as CHARACTERISTICS
from bayesel.methods.account import Account
from bayesel.methods.predictor import Predictor
from bayesel.validation.adequacy import SAMPLE_SIZE
from bayesel.validation.follow_up import AT_RISK, FOLLOW_UP, RISK_SHIFTS
from bayesel.validation.horizons import at_horizon
from bayesel.validation.rounding import ROUNDING
from bayesel.validation.schemes import traits
from bayesel.validation.study import AVERAGE as AVERAGE

KEYS = ["scheme", "method", "outcome", "metric"]
_FIGURE = ["estimate", "lower", "upper"]
SUBGROUPS = ["scheme", "by", "level", *KEYS[1:], *_FIGURE, "interval", "rows", "events"]
SITES = ["scheme", "site", *KEYS[1:], *_FIGURE, "interval", "scale", "se", "rows", "events"]
HETEROGENEITY = [*KEYS, "sites", *_FIGURE, "prediction_lower", "prediction_upper"]
HETEROGENEITY += ["tau", "i2", "p_value", "scale"]


def _empty(columns: list[str]) -> Callable[[], pd.DataFrame]:
    return lambda: pd.DataFrame(columns=columns)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What `compare` or `validate` found.

    Everything but `models` is plain data, and none of it is a patient's row. Schemes are `cv`,
    `cv_external`, `external`, `optimism` and `sites`; with several external cohorts they are
    `external[name]` and `cv_external[name]`. With several outcomes, the outcome "average" holds
    their mean. A table that does not apply is empty, but has its columns.

    Attributes
    ----------
    scores : DataFrame
        scheme, split, method, outcome, metric, value. Every fit that succeeded, NaN where the
        metric is undefined. For `cv` it is the fold's own value, which the summary averages for
        discrimination only. For `optimism` it is that resample's version of the estimate.
    estimates : DataFrame
        What `summary` returns.
    pairs : DataFrame
        What `differences` returns, for every choice of baseline.
    optimism : DataFrame
        method, outcome, metric, part, estimate, lower, upper, interval, splits, undefined. The
        parts are apparent, developed, validated, optimism, corrected, out_of_bag and 632_plus.
    roc : DataFrame
        scheme, method, outcome, category, specificity, sensitivity. Like the next two it is of
        held-out rows (out-of-bag ones for `optimism`). `category` is "" unless the outcome is
        ordinal or nominal, when each category is set against the rest.
    calibration : DataFrame
        scheme, method, outcome, category, predicted, observed, lower, upper, and the `share` of
        predictions nearest each point.
    decision : DataFrame
        scheme, method, outcome, category, threshold, net_benefit, treat_all, and the net benefit's
        lower and upper. The 99 thresholds follow the event rate.
    selection : DataFrame
        scheme, method, term, frequency (a share of the splits), final (whether the final model
        keeps the term).
    importance : DataFrame
        scheme, method, outcome, term, metric, estimate, lower, upper, interval, splits,
        undefined. How much worse the metric gets when the term is shuffled in held-out rows.
    instability : DataFrame
        method, outcome, category, bin ("1", "2", ... by the final model's prediction, then
        "all"), rows, predicted, lower, upper (of the bootstrap models' predictions), mape (their
        mean absolute difference from it), reclassified (the share across the threshold).
    rounding : DataFrame
        scheme, method, outcome, metric, the figure of the `model` and of its bedside `score`, and
        the score's less the model's: estimate, lower, upper, interval, splits.
    failures : DataFrame
        scheme, split, method, reason. The fit to all rows is scheme and split "final".
    fit_notes : DataFrame
        scheme, method, note, splits (how many fits made that note).
    cohorts : DataFrame
        cohort ("development", an external scheme's name, or "updating" or "validation" if every
        model exists already), outcome, rows, groups, events,
        competing, missing_outcomes. A count that does not apply is NaN.
    sample_size : DataFrame
        cohort, method, outcome, purpose ("development" or "validation"), criterion, needed (the
        patients that it asks for), patients, events, parameters, basis (the performance assumed).
    follow_up : DataFrame
        cohort, outcome, first_quartile, median, third_quartile (by reverse Kaplan-Meier) and
        person_time.
    at_risk : DataFrame
        cohort, outcome, time, at_risk, and by then events, competing, censored and the risk.
    risk_shifts : DataFrame
        Where hazards are not proportional: method, outcome, horizon, mean and large (the mean and
        95th percentile of how far a risk moves when follow-up is cut there), p_value, affected.
    outcomes : DataFrame
        outcome, description, family, kind, headline (its main metric), horizon.
    metrics : DataFrame
        metric, label, best ("high", "low", or the ideal value as text).
    methods : dict
        For each method: `class`, `parameters`, `terms` (its candidates), `selected` (None without
        a final model) and `failed` (the reason for each scheme that it is left out of). A model
        that was not fitted here has `existing`, and an update made here has `updated`.
    details : dict
        For each final model: its `summary`, and under its own name each fitted attribute that is
        a table, a dict of tables, a number or a list of names (`frequency_`, `ranking_`,
        `diagnostics_`, ...). A projection's `path_` is a dict of `Path`'s fields, with `table`
        and `sizes`.
    schemes : dict
        For each scheme: `kind` (its name without a cohort's), `title`, `description`, `settings`,
        `splits`, `shared` (the splits on which all the compared methods were fitted), `rank` (0
        is the hardest test), `unit` (such as "site", if each split holds one out), and whether
        it is `internal` (of the development rows), `corrected` for optimism, or `supplementary`
        to another scheme.
    settings : dict
        seed, level, threshold (a dict by outcome if they differ), baseline, horizons and
        importance; of the rows, grouped, grouped_by (each cohort's repeated identifier),
        clustered, weighted, sampled, censoring_groups and short_follow_up; and data, the name
        that `source` gave.
    versions : dict
        Of Python, bayesel and the libraries that the numbers depend on.
    notes : list of str
        What a reader should know of the whole run.
    models : dict
        Each method fitted to all the rows, unless that fit failed.
    accounts : dict of str to Account
        What each method did, and what its final fit found.
    characteristics : DataFrame
        cohort, group ("" for all its rows, or a class of the outcome), variable, level ("" for a
        number), rows, missing, count, share, mean, sd, lower_quartile, median, upper_quartile,
        smd (the standardised difference from the development cohort, or from the first group).
    labels : dict
        By column, its "label", "unit" and "levels", where they are known.
    subgroups : DataFrame
        scheme, by, level, method, outcome, metric, estimate, lower, upper, interval, rows, events.
        Each figure is estimated as the scheme's own are, on that level's rows.
    sites : DataFrame
        scheme, site, method, outcome, metric, estimate, lower, upper, interval, rows, events. A
        metric that is pooled has its `scale` (logit, log or identity), and its `se` on that scale.
    heterogeneity : DataFrame
        scheme, method, outcome, metric, sites (those with an error), and by REML with Hartung and
        Knapp's interval: estimate, lower, upper, prediction_lower and prediction_upper (for a new
        site), tau (between sites, on the `scale`), i2, and the p_value of Cochran's Q.
    further_horizons : dict
        What `at` needs. All the tables above are of the first horizon.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> results = bs.compare(["full", "lasso"], X, y, bs.RepeatedCV(2, 1), random_state=1)
    >>> results
    <Results of full, lasso: cv; see summary()>
    >>> results.differences()["method"].unique().tolist()
    ['lasso']
    """

    scores: pd.DataFrame
    estimates: pd.DataFrame
    pairs: pd.DataFrame
    optimism: pd.DataFrame
    roc: pd.DataFrame
    calibration: pd.DataFrame
    decision: pd.DataFrame
    selection: pd.DataFrame
    importance: pd.DataFrame
    instability: pd.DataFrame
    failures: pd.DataFrame
    fit_notes: pd.DataFrame
    cohorts: pd.DataFrame
    outcomes: pd.DataFrame
    metrics: pd.DataFrame
    methods: dict[str, dict[str, Any]]
    details: dict[str, dict[str, Any]]
    schemes: dict[str, dict[str, Any]]
    settings: dict[str, Any]
    versions: dict[str, str]
    notes: list[str]
    models: Mapping[str, Predictor]
    accounts: dict[str, Account]
    characteristics: pd.DataFrame = field(default_factory=_empty(CHARACTERISTICS))
    labels: Labels = field(default_factory=dict)
    subgroups: pd.DataFrame = field(default_factory=_empty(SUBGROUPS))
    sites: pd.DataFrame = field(default_factory=_empty(SITES))
    heterogeneity: pd.DataFrame = field(default_factory=_empty(HETEROGENEITY))
    rounding: pd.DataFrame = field(default_factory=_empty(ROUNDING))
    sample_size: pd.DataFrame = field(default_factory=_empty(SAMPLE_SIZE))
    follow_up: pd.DataFrame = field(default_factory=_empty(FOLLOW_UP))
    at_risk: pd.DataFrame = field(default_factory=_empty(AT_RISK))
    risk_shifts: pd.DataFrame = field(default_factory=_empty(RISK_SHIFTS))
    further_horizons: dict[float, dict[str, pd.DataFrame]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, about in self.schemes.items():
            self.schemes[name] = about | traits(name, about["kind"])
        for limit in ("lower", "upper"):
            if limit not in self.decision:  # as in a file of format version 1
                self.decision[limit] = float("nan")

    @property
    def seed(self) -> int:
        """The `random_state` that repeats this run."""
        return self.settings["seed"]

    def summary(self) -> pd.DataFrame:
        """Each method's performance, on the splits that the methods share.

        For `optimism` the estimate is Harrell's corrected figure or, for a method that can
        memorise, the .632+ figure.

        Returns
        -------
        DataFrame
            A row per scheme, method, outcome and metric. `estimate`, `lower` and `upper` come
            with `interval`, which says what the limits are: one that begins with "spread" is no
            confidence interval. `splits` counts the splits, and `undefined` those among them in
            which the metric has no value. `note` marks a figure that is known to be optimistic,
            or is not the scheme's usual one. With several horizons it has the rows of each, and
            the column `horizon`.
        """
        if not self.further_horizons:
            return self.estimates.copy()
        first = self.estimates["outcome"].map(self.settings["horizons"])
        parts = [self.estimates.assign(horizon=first)]
        for time, tables in self.further_horizons.items():
            parts += [tables["estimates"].assign(horizon=time)] if tables else []
        columns = [*KEYS[:3], "horizon", *self.estimates.columns[3:]]
        return pd.concat(parts, ignore_index=True)[columns]

    def at(self, horizon: float) -> "Results":
        """The results at one of several horizons, for its own tables, figures and report.

        Parameters
        ----------
        horizon : float
            One of the times that the study was given.

        Returns
        -------
        Results
            An outcome that lacks this horizon keeps its first one.
        """
        return replace(self, **at_horizon(self, horizon))

    def differences(self, baseline: str | None = None) -> pd.DataFrame:
        """Each method minus the baseline, paired by split or by external row.

        Parameters
        ----------
        baseline : str, default=None
            The method to subtract. By default that of `compare`.

        Returns
        -------
        DataFrame
            The columns of `summary`, with `baseline` and `p_value`, which is NaN where the scheme
            gives no test.
        """
        baseline = self.settings["baseline"] if baseline is None else baseline
        require_known(baseline, list(self.methods), "baseline")
        return self.pairs[self.pairs["baseline"] == baseline].reset_index(drop=True)

    def spread(self) -> pd.DataFrame:
        """The quartiles and range of each score over the splits. They are no confidence limits.

        Returns
        -------
        DataFrame
            scheme, method, outcome, metric, least, first_quartile, median, third_quartile, most.
        """
        values = self.scores.astype({"value": float}).groupby(KEYS, sort=False)["value"]
        shares = {"least": 0, "first_quartile": 0.25, "median": 0.5, "third_quartile": 0.75}
        quantiles = {name: values.quantile(share) for name, share in (shares | {"most": 1}).items()}
        return pd.DataFrame(quantiles).reset_index()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that has rows.

        Returns
        -------
        dict of str to DataFrame
            By name, with `summary` and `differences` first.
        """
        found = {"summary": self.summary(), "differences": self.differences()}
        for name, value in vars(self).items():
            if isinstance(value, pd.DataFrame) and name not in ("estimates", "pairs"):
                found[name] = value
        return {name: table for name, table in found.items() if len(table)}

    @property
    def plot(self) -> Any:
        """The figures of this comparison, each a method that returns a matplotlib figure."""
        return outputs.ResultsPlots(self)

    def report(
        self, path: str | Path, method: str | None = None, labels: GivenLabels = None
    ) -> None:
        """Write one self-contained HTML page, or a Word document to edit.

        Parameters
        ----------
        path : str or Path
            The file to write, ending in ".html" or ".docx".
        method : str, default=None
            The method that the answer, equation and calculator are about. By default a
            projection, or else the first method that selects.
        labels : dict, DataFrame or path, default=None
            Labels as in `compare`, which replace the study's own in this report.
        """
        outputs.write_report(self, path, method, labels)

    def save(self, path: str | Path) -> None:
        """Write a file of plain data, without patients' rows, that `bayesel.load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write, by convention ending in ".bayesel".
        """
        outputs.save_results(self, path)

    def _repr_html_(self) -> str:
        return outputs.notebook_html(self)

    def __repr__(self) -> str:
        schemes = ", ".join(self.schemes) or "no validation"
        return f"<Results of {', '.join(self.methods)}: {schemes}; see summary()>"
