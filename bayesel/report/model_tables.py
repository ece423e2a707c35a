"""The tables of the final models, from each method's own account."""

from collections.abc import Iterator

import pandas as pd

from bayesel.fitting.tables import each_outcome
from bayesel.methods.account import Account, FitTable
from bayesel.report import reading
from bayesel.report.table import Table
from bayesel.report.wording import spaced
from bayesel.validation.results import Results
from bayesel.wording import percent

MOST_WITHOUT_TERMS = 20
"""A longer table that ranks nothing, such as a path of penalties, would flood a screen."""


def kept_terms(results: Results) -> Table:
    def kept(account: Account) -> tuple[int | None, str]:
        if account.selected is None:
            return None, "no final model"
        count = len(account.selected)
        return count, "all" if 0 < count == len(account.candidates) else ", ".join(account.selected)

    rows = [(name, *kept(account)) for name, account in results.accounts.items()]
    table = pd.DataFrame(rows, columns=["method", "terms", "kept"])
    return Table.of("Terms in each final model", table)


def _for(title: str, outcome: str) -> str:
    return f"{title}, for {outcome}" if outcome else title


def effects(results: Results, method: str, brief: bool = False) -> Iterator[Table]:
    """A table for each outcome that has estimates. If brief, without the coefficients."""
    account = results.accounts[method]
    for outcome, rows in each_outcome(account.summary).items():
        if rows["estimate"].isna().all():
            continue
        note = "Per unit, or against a factor's reference level."
        if rows["lower"].notna().any():
            note += f" Limits are {percent(results.settings['level'])}."
        if account.reselected:
            note += " They allow for the selection, and reach no effect if a term is often dropped."
        elif account.selects and rows["p_value"].notna().any():
            note += " If these rows also chose the terms, the limits and p-values are optimistic."
        columns = ["estimate", "lower", "upper", "p_value", "note"]
        table = rows[columns if brief else ["coefficient", "se", *columns]]
        table = table.rename(columns={"estimate": spaced(rows["measure"].iloc[0])})
        title, wraps = _for(f"Effects in {method}", outcome), rows["note"].ne("").any()
        yield Table.of(title, table.reset_index(), note, wraps=wraps)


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
            title, keys = _for(subject + finding.title, outcome), 2 if "term" in rows else 1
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
