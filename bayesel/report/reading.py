"""Which parts of the results come first, and what they are called."""

from typing import Any

import pandas as pd

from bayesel.errors import require_known
from bayesel.fitting.model import LinearModel
from bayesel.methods.preselected import OPTIMISTIC
from bayesel.report.wording import joined
from bayesel.validation.intervals import OUT_OF_BAG, PLUS_632
from bayesel.validation.results import Results

# From the hardest test of a model to the mildest.
SCHEME_TITLES = {
    "external": "External cohort",
    "sites": "Sites held out",
    "cv": "Cross-validation",
    "optimism": "Bootstrap",
    "cv_external": "Folds' models on the external cohort",
}
KEEP_EVERY_TERM = ("Full", "Horseshoe", "FlatPrior", "Learner")
GISTS = {OPTIMISTIC: "optimistic", PLUS_632: ".632+", OUT_OF_BAG: "out of bag"}


def schemes_of(results: Results) -> list[str]:
    """The schemes that gave estimates, the hardest test first."""
    kinds, found = list(SCHEME_TITLES), results.estimates["scheme"].unique()
    return sorted(found, key=lambda name: kinds.index(results.schemes[name]["kind"]))


def scheme_title(results: Results, scheme: str) -> str:
    kind = results.schemes[scheme]["kind"]
    return f"{SCHEME_TITLES[kind]} {scheme.removeprefix(kind)}".strip()


def metric_label(results: Results, metric: str) -> str:
    return results.metrics.set_index("metric")["label"][metric]


def headlines(results: Results) -> dict[str, str]:
    """Each outcome's main metric."""
    return dict(zip(results.outcomes["outcome"], results.outcomes["headline"], strict=True))


def rows_of(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows with these values. None stands for any."""
    for column, value in wanted.items():
        if value is not None:
            table = table[table[column] == value]
    return table


def marked(method: str, note: str) -> str:
    """A method's name, with the gist of the note on its figure."""
    gists = [gist for text, gist in GISTS.items() if text in note]
    if not gists:
        return method
    side = "one side " if note.startswith("one side") else ""
    return f"{method} ({side}{', one side '.join(gists)})"


def remarks(results: Results, rows: pd.DataFrame) -> list[str]:
    """A sentence for each note on these estimates, naming its metrics if it is not on all."""
    sentences, count = [], rows.loc[rows["metric"] != "terms", "metric"].nunique()
    noted = rows[rows["note"] != ""]
    usual = noted["note"].iloc[0] if len(noted) else ""
    for note, own in noted.groupby("note", sort=False):
        subject, metrics = ", ".join(own["method"].unique()), own["metric"].unique()
        if note != usual and len(metrics) < count:
            subject += f", for {', '.join(metric_label(results, metric) for metric in metrics)}"
        sentences.append(f"{subject}: {note}.")
    return sentences


def thresholds(results: Results) -> str:
    """The risk from which a row counted as positive, by outcome if they differ."""
    threshold = results.settings["threshold"]
    if not isinstance(threshold, dict):
        return f"{threshold:g}"
    return joined(f"{risk:g} for {outcome}" for outcome, risk in threshold.items())


def linear_models(results: Results, method: str | None) -> dict[str, LinearModel]:
    """A method's final model for each outcome, or nothing if it has no equation."""
    models = results.models[method].models_ if method and method in results.models else {}
    return dict(models) if all(isinstance(m, LinearModel) for m in models.values()) else {}


def featured(results: Results, method: str | None = None) -> str | None:
    """The method to lead with: a projection, else the first selector, else the first regression.

    Performance has no say, since the best of several figures is an optimistic one.
    """
    fitted = [name for name, about in results.methods.items() if about["selected"] is not None]
    if method is not None:
        require_known(method, fitted, "method (with a final model)")
        return method

    def rank(name: str) -> tuple[bool, ...]:
        kind = results.methods[name]["class"]
        return kind != "Projection", kind in KEEP_EVERY_TERM, kind == "Learner"

    return min(fitted, key=rank, default=None)
