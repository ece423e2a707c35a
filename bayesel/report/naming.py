"""Labels in place of column names, in whatever is shown to readers."""

from dataclasses import replace

import pandas as pd

from bayesel.data.codebook import Codebook
from bayesel.data.labelling import GivenLabels, study_labels
from bayesel.methods.account import Account
from bayesel.report.table import Table
from bayesel.validation.results import Results

# A table's columns of these names hold terms. Its `level` belongs to a `variable` or a `by`.
NAMING = ("column", "term", "variable", "by", "replacement", "outcome")


def codebook(results: Results) -> Codebook:
    return Codebook.of(results.labels)


def relabelled(results: Results, given: GivenLabels) -> Results:
    """The results with these labels beside, or in place of, their own."""
    columns = [*results.outcomes["outcome"], *results.characteristics["variable"]]
    for model in results.models.values():
        columns += [*model.columns_in_, *model.inputs_]
        columns += filter(None, (one.family.time_column for one in model.models_.values()))
    labels = study_labels(given, dict.fromkeys(columns), known=results.labels)
    accounts = {name: replace(one, labels=labels) for name, one in results.accounts.items()}
    return replace(results, labels=labels, accounts=accounts)


def outcome_described(results: Results, outcome: str) -> str:
    """As in "Death (binomial, event: yes)", where the family's own words follow the columns."""
    book = codebook(results)
    about = results.outcomes.set_index("outcome").loc[outcome]
    columns, bracket, kind = about["description"].rpartition(" (")
    if about["kind"] == "survival" and book.label(outcome) != outcome:
        columns = outcome  # its label says more than the names of its time and its status
    kind, is_event, event = kind.removesuffix(")").partition("event: ")
    return f"{book.term(columns)}{bracket}{kind}{is_event}{book.level(outcome, event)})"


def _named(book: Codebook, role: object, names: pd.Series | pd.Index) -> list[object]:
    label = book.coefficient if role == "column" else book.term
    return [label(name) if isinstance(name, str) else name for name in names]


def labelled_table(table: Table, book: Codebook) -> Table:
    """Its data keep the names, for programs, and gain a column of labels."""
    if not book.labels or table.exact:
        return table
    shown, data = table.shown.copy(), table.data
    roles = [str(name).lower() for name in shown.columns]
    for at, role in enumerate(roles):
        if role in NAMING:
            shown.isetitem(at, _named(book, role, table.shown.iloc[:, at]))
        elif role == "level" and at and roles[at - 1] in ("variable", "by"):
            owners = table.shown.iloc[:, at - 1].replace("", None).ffill()
            shown.isetitem(at, list(map(book.level, owners, table.shown.iloc[:, at])))
    if data is not None and data.columns.is_unique:
        for role in [role for role in NAMING if role in data and role != "outcome"][:1]:
            data = data.assign(label=_named(book, role, data[role]))
    return replace(table, shown=shown, data=data)


def _labelled_rows(rows: pd.DataFrame, book: Codebook) -> pd.DataFrame:
    index = rows.index.to_frame()
    for role in set(NAMING).intersection(index.columns):
        index[role] = _named(book, role, index[role])
    rows = rows.set_axis(index.set_index(list(index.columns)).index.set_names(rows.index.names))
    return rows.assign(term=_named(book, "term", rows["term"])) if "term" in rows else rows


def labelled_account(account: Account) -> Account:
    """For figures: with labels for the terms and outcomes in its summary, tables and search."""
    book = Codebook.of(account.labels)
    if not book.labels:
        return account
    tables = {
        key: replace(one, rows=_labelled_rows(one.rows, book))
        for key, one in account.tables.items()
    }
    summary = None if account.summary is None else _labelled_rows(account.summary, book)
    if path := account.search:
        path = replace(
            path,
            ranking=list(map(book.term, path.ranking)),
            curves={book.term(outcome): curve for outcome, curve in path.curves.items()},
            reference=path.reference.rename(index=book.term),
            stability=None if path.stability is None else path.stability.rename(columns=book.term),
        )
    return replace(account, summary=summary, tables=tables, search=path)
