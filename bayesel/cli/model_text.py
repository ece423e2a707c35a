"""A final model on the screen: its ranking, its size and its coefficients."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bayesel.cli import text
from bayesel.fitting.tables import each_outcome
from bayesel.validation.results import Results

_RESELECTED = "Limits allow for the selection, and reach no effect if a term is often dropped."
_VALIDATIONS = {
    "loo": "the search is validated by leave-one-out",
    "kfold": "the search is validated by K-fold cross-validation",
    None: "the search is not validated, so the scores are optimistic",
}


def model_text(results: Results, method: str) -> str:
    details, about = results.details[method], results.methods[method]
    selected = about["selected"]
    kept = f"{len(selected)} of {len(details['candidates_'])} terms"
    return text.joined(
        [
            text.heading(method),
            *_ranking(details),
            text.paragraph(f"Chosen model, {kept}: {', '.join(selected) or 'none'}", "  "),
            *_coefficients(details["summary"], results.settings["level"]),
            *([text.paragraph(_RESELECTED)] if about.get("reselected") and selected else []),
        ]
    )


def _by_outcome(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each outcome's rows, with a phrase that names it if there are several."""
    for outcome, rows in each_outcome(table).items():
        yield outcome and f" for {outcome}", rows


def _titled(title: str, table: pd.DataFrame, keys: int = 1) -> str:
    return f"{text.paragraph(title)}\n{text.table(table, keys)}"


def _ranking(details: Mapping[str, Any]) -> Iterator[str]:
    path = details.get("path_")
    if isinstance(path, Mapping):
        yield from _projection(path, details["size_"])
    elif path is not None and "babic" in path:
        each = path.filter(regex=r"^nbic\[").columns
        shown = path[["term", "babic", *(each if len(each) > 1 else ()), "chosen"]]
        yield _titled("Ranking, by backward elimination", shown.reset_index(), 2)
    for outcome, table in _by_outcome(details.get("importance_", pd.DataFrame())):
        if len(table):
            yield _titled(f"Ranking{outcome}", table.rename_axis("term").reset_index())
    for name, title in (("cumulative_", "Apparent performance by size"), ("steps_", "Steps")):
        for outcome, table in _by_outcome(details.get(name, pd.DataFrame())):
            if len(table):
                shown = table.drop(columns="columns", errors="ignore").reset_index()
                yield _titled(title + outcome, shown, 2)


def _projection(path: Mapping[str, Any], size: int) -> Iterator[str]:
    several = len(path["curves"]) > 1
    start = "(forced terms)" if path["forced"] else "(no terms)"
    for outcome, curve in path["curves"].items():
        reference = path["reference"].loc[outcome]
        metric = [name for name in reference.index if name in curve][-1]
        shown = pd.DataFrame(
            {
                "term": [start, *curve["term"].iloc[1:]],
                "elpd diff": curve["elpd_diff"].map("{:.1f}".format),
                "se": curve["elpd_diff_se"].map("{:.1f}".format),
                "explained": curve["explained"],
                metric: curve[metric],
                **({"cost": curve["cost"].map("{:g}".format)} if "cost" in curve else {}),
                "chosen": curve.index == size,
            }
        )
        title = f"Ranking{f' for {outcome}' * several} ({_VALIDATIONS[path['validation']]})"
        own = f"Reference model: elpd {reference['elpd']:.1f}, {metric} {reference[metric]:.3f}."
        yield f"{_titled(title, shown.reset_index(), 2)}\n{own}"
    sizes = path["sizes"].astype(object).fillna(f"over {len(path['ranking'])}")
    for outcome, column in sizes.items():
        rules = ", ".join(f"{rule} {found}" for rule, found in column.items())
        yield text.paragraph(f"Size by rule{f' for {outcome}' * several}: {rules}.", "  ")


def _coefficients(summary: pd.DataFrame, level: float) -> Iterator[str]:
    for outcome, rows in _by_outcome(summary):
        if rows["estimate"].isna().all():
            yield "".join(text.paragraph(f"No estimates{outcome}: {n}.") for n in rows["note"][:1])
            continue
        measure = rows["measure"].iloc[0].replace("_", " ")
        shown = {f"column{outcome}": rows.index, measure: rows["estimate"].map(text.significant)}
        if rows["lower"].notna().any():
            lower, upper = (rows[side].map(text.significant) for side in ("lower", "upper"))
            shown |= {f"{level * 100:g}% lower": lower, "upper": upper}
        if rows["p_value"].notna().any():
            shown["p_value"] = rows["p_value"]
        if (rows["note"] != "").any():
            shown["note"] = rows["note"]
        yield text.table(pd.DataFrame(shown))
