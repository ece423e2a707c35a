"""Which parts of the results come first, and what they are called."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bayesel.data.codebook import Codebook
from bayesel.errors import require_known
from bayesel.fitting.model import LinearModel
from bayesel.methods.account import Account
from bayesel.validation.intervals import OPTIMISTIC, OUT_OF_BAG, PLUS_632
from bayesel.validation.results import AVERAGE, Results
from bayesel.wording import joined

GISTS = {OPTIMISTIC: "optimistic", PLUS_632: ".632+", OUT_OF_BAG: "out of bag"}


def schemes_of(results: Results) -> list[str]:
    """The schemes that gave estimates, the hardest test first."""
    found = results.estimates["scheme"].unique()
    return sorted(found, key=lambda name: results.schemes[name]["rank"])


def main_schemes(results: Results) -> dict[str, dict[str, Any]]:
    """Those of them that the answer and the figures are about."""
    found = {name: results.schemes[name] for name in schemes_of(results)}
    return {name: about for name, about in found.items() if not about["supplementary"]}


def metric_labels(results: Results) -> dict[str, str]:
    return dict(zip(results.metrics["metric"], results.metrics["label"], strict=True))


def headlines(results: Results) -> dict[str, str]:
    """Each outcome's main metric."""
    return dict(zip(results.outcomes["outcome"], results.outcomes["headline"], strict=True))


def for_outcome(results: Results, outcome: str) -> str:
    """To follow a scheme's title. An only outcome needs no naming."""
    if len(results.outcomes) == 1:
        return ""
    if outcome == AVERAGE:
        return ", averaged over the outcomes"
    return f", for {Codebook.of(results.labels).term(outcome)}"


def time_of(results: Results, outcome: str, time: float) -> str:
    """As in "180 days", or "time 180" if the unit of this outcome's follow-up is not known."""
    book = Codebook.of(results.labels)
    for model in results.models.values():
        column = model.models_[outcome].family.time_column
        if unit := book.unit(column) or model.time_units_.get(outcome):
            return f"{time:g} {unit}"
    return f"time {time:g}"


def rows_of(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows with these values. None stands for any."""
    for column, value in wanted.items():
        if value is not None:
            table = table[table[column] == value]
    return table


def of_metrics(table: pd.DataFrame, metrics: Iterable[str]) -> pd.DataFrame:
    """The rows of these metrics, in their order."""
    places = {metric: place for place, metric in enumerate(dict.fromkeys(metrics))}
    found = table[table["metric"].isin(places)]
    return found.sort_values("metric", key=lambda names: names.map(places), kind="stable")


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
            subject += f", for {', '.join(metric_labels(results)[metric] for metric in metrics)}"
        sentences.append(f"{subject}: {note}.")
    return sentences


def thresholds(results: Results) -> str:
    """The risk from which a row counted as positive, by outcome if they differ."""
    threshold = results.settings["threshold"]
    if not isinstance(threshold, dict):
        return f"{threshold:g}"
    return joined(f"{risk:g} for {outcome}" for outcome, risk in threshold.items())


def notes(results: Results) -> list[str]:
    """The study's notes, then those of the final fits."""
    final = rows_of(results.fit_notes, scheme="final")
    own = [f"Method {row.method!r}: {row.note}" for row in final.itertuples()]
    return list(dict.fromkeys([*results.notes, *own]))


def fitted(results: Results) -> dict[str, Account]:
    """The accounts of the methods that have a final model."""
    return {name: one for name, one in results.accounts.items() if one.selected is not None}


def shaped(results: Results) -> list[str]:
    """The methods that could give a number another shape than a line."""
    return [name for name, account in results.accounts.items() if account.shapes == "auto"]


def updated(results: Results) -> list[str]:
    """The methods that recalibrate a model from elsewhere to this study's rows."""
    return [name for name, about in results.methods.items() if about.get("updated")]


def developed(results: Results) -> list[str]:
    """The methods whose terms and slopes come from this study's rows."""
    found = [name for name, about in results.methods.items() if not about.get("existing")]
    return [name for name in found if name not in updated(results)]


def linear_models(account: Account) -> dict[str, LinearModel]:
    """A method's final model for each outcome, or nothing if it has no equation."""
    models = account.models
    return dict(models) if all(isinstance(m, LinearModel) for m in models.values()) else {}


def featured(results: Results, method: str | None = None) -> str | None:
    """The method to lead with: a projection, else the first selector, else the first regression.

    Performance has no say, since the best of several figures is an optimistic one.
    """
    accounts = fitted(results)
    if method is not None:
        require_known(method, list(accounts), "method (with a final model)")
        return method
    return min(accounts, key=lambda name: accounts[name].precedence, default=None)
