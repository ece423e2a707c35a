"""The tables of the final models, from each method's own account."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bayesel.data.codebook import Codebook
from bayesel.fitting.effects import FILLED
from bayesel.fitting.group_tables import BETWEEN_GROUPS
from bayesel.fitting.tables import each_outcome
from bayesel.methods.account import Account, FitTable
from bayesel.report import reading
from bayesel.report.brackets import with_limits
from bayesel.report.table import Table
from bayesel.report.wording import spaced
from bayesel.validation.results import Results
from bayesel.wording import percent

MOST_WITHOUT_TERMS = 20
"""A longer table that ranks nothing, such as a path of penalties, would flood a screen."""


def titled(title: str, account: Account, outcome: str) -> str:
    """With the outcome's name, if there are several."""
    if len(account.models) == 1 or not outcome:
        return title
    return f"{title}, for {Codebook.of(account.labels).term(outcome)}"


def effects(results: Results, method: str, brief: bool = False) -> Iterator[Table]:
    """For each outcome, a row per variable and contrast. If brief, with fewer notes."""
    account, level = results.accounts[method], results.settings["level"]
    if not reading.linear_models(account):
        return
    for outcome, rows in each_outcome(results.models[method].effects(level)).items():
        if rows["estimate"].isna().all():
            continue
        rows = rows.reset_index().dropna(axis=1, how="all")
        if brief:
            rows["note"] = rows["note"].replace(FILLED, "")
        contrast = rows["contrast"]
        if "given" in rows:
            contrast = contrast.mask(rows["given"] != "", contrast + " if " + rows["given"])
        figures = rows.reindex(columns=["estimate", "lower", "upper"]).assign(interval="")
        cell = [with_limits(row, 2, brief) for _, row in figures.iterrows()]
        shown = rows.assign(contrast=contrast, estimate=cell)
        shown = shown.filter(["variable", "contrast", "category", "estimate", "p_value", "note"])
        shown = shown.rename(columns={"estimate": spaced(rows["measure"].iloc[0])})
        note = f"Each is with the other variables held fixed.{_of_limits(account, rows, level)}"
        title, wraps = (
            titled(f"Effects in {method}", account, outcome),
            bool(rows["note"].ne("").any()),
        )
        yield replace(Table.of(title, shown, note, keys=2, wraps=wraps), data=rows)
    yield from between_groups(results, method)


def between_groups(results: Results, method: str) -> Iterator[Table]:
    """For each outcome that has group terms, how far its groups differ."""
    for outcome, rows in each_outcome(results.accounts[method].summary).items():
        if len(rows := rows[rows["measure"] == BETWEEN_GROUPS]):
            table = rows[["estimate", "lower", "upper", "note"]].reset_index()
            note = "Standard deviations of the groups' effects on the linear predictor."
            yield Table.of(
                titled(f"Group terms in {method}", results.accounts[method], outcome), table, note
            )


def coefficients(results: Results, method: str) -> Iterator[Table]:
    """For each outcome, the slopes per unit of each column, with the intercept and any noise."""
    account, level = results.accounts[method], results.settings["level"]
    for outcome, model in reading.linear_models(account).items():
        rows = model.summary(level, intercept=True)
        rows = rows[rows["measure"] != BETWEEN_GROUPS]
        if rows["estimate"].isna().all():
            continue
        note = f"Per unit, or against a factor's reference level.{_of_limits(account, rows, level)}"
        table = rows.filter(["coefficient", "se", "estimate", "lower", "upper", "p_value", "note"])
        is_slope = ~rows["measure"].isin(["intercept", "noise", BETWEEN_GROUPS])
        table.loc[~is_slope, ["estimate", "lower", "upper"]] = None
        table = table.rename(columns={"estimate": spaced(model.family.ratio or "difference")})
        title = titled(f"Coefficients of {method}", account, outcome)
        yield Table.of(title, table.reset_index(), note, wraps=rows["note"].ne("").any())


def _of_limits(account: Account, rows: pd.DataFrame, level: float) -> str:
    if "lower" not in rows or rows["lower"].isna().all():
        return ""
    note = f" Limits are {percent(level)}."
    if account.reselected:
        note += " They allow for the selection, and reach no effect if a term is often dropped."
    elif account.selects and "p_value" in rows:
        note += " If these rows also chose the terms, the limits and p-values are optimistic."
    return note


def findings(account: Account, subject: str = "", brief: bool = False) -> Iterator[Table]:
    """The tables that a fit made for reading. If brief, with their main columns alone."""
    for finding in account.tables.values():
        for outcome, rows in _readable(finding).items():
            if brief and len(rows) > MOST_WITHOUT_TERMS and "term" not in rows.reset_index():
                continue
            if brief:
                rows = rows[list(finding.main_columns)]
            if rows.index.name == "size":
                start = "(forced terms)" if account.forced else "(no terms)"
                rows = rows.assign(term=rows["term"].mask(rows.index == 0, start))
                if account.size is not None:
                    rows = rows.assign(chosen=rows.index == account.size)
            title, keys = (
                titled(subject + finding.title, account, outcome),
                2 if {"term", "replacement"} & {*rows} else 1,
            )
            data = rows.round(12).reset_index(allow_duplicates=True)
            yield Table.of(title, data, finding.note, verbatim=account.models, keys=keys)


def _readable(finding: FitTable) -> dict[str, pd.DataFrame]:
    if not finding.main_columns or finding.rows.empty:
        return {}
    return each_outcome(finding.rows) if finding.rows.index.nlevels > 1 else {"": finding.rows}


def sampling(results: Results) -> Iterator[Table]:
    accounts = reading.fitted(results).items()
    found = {m: one.tables["diagnostics"] for m, one in accounts if "diagnostics" in one.tables}
    if found:
        table = pd.concat({method: one.rows for method, one in found.items()}, names=["method"])
        note = next(iter(found.values())).note
        yield Table.of("Sampling of the final models", table.reset_index(), note)
