"""Who the patients were: the counts, a paper's first table, and the missing values."""

from collections.abc import Iterator, Mapping
from math import floor, log10

import numpy as np
import pandas as pd

from bayesel.data.codebook import Codebook
from bayesel.data.labels import truth_key
from bayesel.design.level_order import in_reading_order
from bayesel.design.profiles import LEAST_KNOWN, MOST_VARIABLES, QUARTILES
from bayesel.errors import counted
from bayesel.fitting.characteristics import DEVELOPMENT
from bayesel.report.naming import outcome_described
from bayesel.report.reading import rows_of
from bayesel.report.table import INDENT, Table
from bayesel.report.wording import capital
from bayesel.validation.results import Results
from bayesel.wording import joined

MOST_LEVELS = 12
Parts = Mapping[str, pd.DataFrame]
"""The rows of `Results.characteristics` for each column of a table, by its heading."""


def cohort_name(results: Results, cohort: str) -> str:
    """As in "external cohort", or "external cohort “north”"."""
    kind, _, name = cohort.partition("[")
    return f"{kind} cohort “{name[:-1]}”" if name else f"{kind} cohort"


def counts(results: Results, method: str | None) -> Iterator[str]:
    sentences = [f"Data: {source}."] if (source := results.settings.get("data")) else []
    for row in results.outcomes.itertuples():
        sentences.append(f"Outcome: {outcome_described(results, str(row.outcome))}.")
    for cohort, rows in results.cohorts.groupby("cohort", sort=False):
        first = rows.iloc[0]
        found = [counted(first["rows"], "row")]
        if first["groups"] < first["rows"]:
            found[0] += f" in {first['groups']:,} groups"
        for column, noun in (("events", "event"), ("competing", "competing event")):
            if len(rows) == 1 and first[column] > 0:
                found.append(counted(round(first[column]), noun))
        sentences.append(f"The {cohort_name(results, str(cohort))} had {joined(found)}.")
    yield " ".join(sentences)


def count_table(results: Results, method: str | None) -> Iterator[Table]:
    """With one outcome, a sentence says it all."""
    if len(results.outcomes) > 1:
        unused = [] if results.settings["grouped"] else ["groups"]
        yield Table.of("Rows and events", results.cohorts.drop(columns=unused), keys=2)


def by_cohort(results: Results) -> dict[str, pd.DataFrame]:
    whole = rows_of(results.characteristics, group="")
    return {str(cohort): rows for cohort, rows in whole.groupby("cohort", sort=False)}


def _cohorts(results: Results) -> Parts:
    return {capital(cohort_name(results, name)): rows for name, rows in by_cohort(results).items()}


def _book(results: Results) -> Codebook:
    """An outcome of 0 and 1, whose event is 1, reads as no and yes unless it has other labels."""
    labels, table = dict(results.labels), results.characteristics
    for outcome in rows_of(results.outcomes, kind="binary")["outcome"]:
        if rows_of(table, variable=outcome)["level"].unique().tolist() == ["0", "1"]:
            labels[outcome] = {"levels": {"0": "no", "1": "yes"}, **labels.get(outcome, {})}
    return Codebook(labels)


def _classes(results: Results) -> Parts:
    """All the rows of the one cohort that is split by its outcome, then each class."""
    table, book = results.characteristics, _book(results)
    outcome, split = results.outcomes["outcome"].iloc[0], table[table["group"] != ""]
    if split.empty:
        return {}
    whole = rows_of(table, cohort=split["cohort"].iloc[0], group="")
    parts = {"All": whole[whole["variable"].isin(split["variable"])].assign(smd=np.nan)}
    for group, rows in split.groupby("group", sort=False):
        parts[f"{book.term(outcome)}: {book.level(outcome, group)}"] = rows
    return parts


def table_one(results: Results, method: str | None) -> Iterator[Table]:
    """By cohort if there are several, and otherwise by outcome."""
    cohorts, classes = _cohorts(results), _classes(results)
    if len(cohorts) > 1:
        yield _characteristics(results, "Characteristics of the patients, by cohort", cohorts)
    elif classes:
        yield _characteristics(results, "Characteristics of the patients, by outcome", classes)
    elif cohorts:
        yield _characteristics(results, "Characteristics of the patients", cohorts)


def table_by_outcome(results: Results, method: str | None) -> Iterator[Table]:
    """Where the first table is by cohort."""
    if len(by_cohort(results)) > 1 and (classes := _classes(results)):
        cohort = cohort_name(results, classes["All"]["cohort"].iloc[0])
        yield _characteristics(results, f"Characteristics of the {cohort}, by outcome", classes)


def _characteristics(results: Results, title: str, parts: Parts) -> Table:
    data, book = pd.concat(parts, names=["heading", None]), _book(results)
    compared = [name for name, rows in parts.items() if rows["smd"].notna().any()]
    headings = ["Characteristic"]
    for name, rows in parts.items():
        headings.append(f"{name} (n = {rows['rows'].max():,.0f})")
        headings += ["SMD"] if name in compared else []
    lines = []
    outcomes = set(results.outcomes["outcome"])
    variables = data.groupby("variable", sort=False)
    for variable, rows in sorted(variables, key=lambda one: one[0] in outcomes):
        smd = rows.groupby("heading")["smd"].first().dropna().map("{:.2f}".format).to_dict()
        for name, cells in _lines(book, str(variable), rows):
            line = [name]
            for heading in parts:
                line.append(cells.get(heading, ""))
                if heading in compared:
                    line.append(smd.pop(heading, "").replace("inf", "∞"))
            lines.append(line)
    shown = pd.DataFrame(lines, columns=headings)
    return Table(title, shown, data.reset_index(drop=True), _note(results, data, compared))


def _lines(book: Codebook, variable: str, rows: pd.DataFrame) -> Iterator[tuple[str, dict]]:
    """Each line's name, and its cells by heading."""
    name, levels = book.term(variable), list(rows["level"].unique())
    # A code that only a later cohort has comes last, but belongs among the others.
    levels = in_reading_order(
        sorted(levels, key=int) if all(map(str.isdecimal, levels)) else levels
    )
    known = rows.dropna(subset="share").droplevel(1)

    def counts_of(level: str) -> dict[str, str]:
        own = known[known["level"] == level]
        found = map(_share, own["count"], own["share"])
        return dict.fromkeys(known.index, _share(0, 0)) | dict(zip(own.index, found, strict=True))

    if levels == [""]:
        yield name, _quartiles(rows.droplevel(1)[list(QUARTILES)].dropna())
    elif len(levels) == 2:
        meaning = book.level(variable, levels[1])
        is_yes = truth_key(meaning) == "1" and meaning != "1"
        yield name if is_yes else f"{name}: {meaning}", counts_of(levels[1])
    elif len(levels) > MOST_LEVELS:
        yield f"{name}: {len(levels)} levels", {}
    else:
        yield name, {}
        yield from ((INDENT + book.level(variable, level), counts_of(level)) for level in levels)


def _share(count: float, share: float) -> str:
    return f"{count:,.0f} ({100 * share:.1f}%)"


def _quartiles(table: pd.DataFrame) -> dict[str, str]:
    """With three digits, but no decimals that are 0 all along the line."""
    values = table.to_numpy(float)
    digits = max(0, 2 - floor(log10(np.abs(values).max(initial=0) or 1)))
    while digits and np.allclose(values.round(digits - 1), values.round(digits), 1e-9, 0):
        digits -= 1
    return {
        heading: "{1:z,.{3}f} ({0:z,.{3}f} to {2:z,.{3}f})".format(*row, digits)
        for heading, row in zip(table.index, values, strict=True)
    }


def _note(results: Results, data: pd.DataFrame, compared: list[str]) -> str:
    sentences = ["Values are median (quartiles) or n (%), among those with a known value."]
    if compared:
        is_by_cohort = (data["group"] == "").all()
        first = f"the {cohort_name(results, data['cohort'].iloc[0])}" if is_by_cohort else None
        sentences.append(
            f"SMD is the absolute standardised mean difference from {first or 'the first group'}; "
            "one above 0.1 is usually thought notable."
        )
    if (data["cohort"] == DEVELOPMENT).any() and not (
        results.cohorts["cohort"] == DEVELOPMENT
    ).any():
        saved = [name for name, model in results.models.items() if model.profile_ is not None]
        sentences += [f"The development cohort is that of “{name}”." for name in saved[:1]]
    if (data["rows"] - data["missing"] < LEAST_KNOWN).any():
        sentences.append(f"Fewer than {LEAST_KNOWN} known values get no median and no SMD.")
    if results.settings.get("sampled"):
        sentences.append("All but the counts use the sampling weights.")
    if results.settings["grouped"]:
        sentences.append("A patient with several rows counts once for each.")
    if data["variable"].nunique() >= MOST_VARIABLES:
        sentences.append(f"Only {MOST_VARIABLES} predictors are described, the kept ones first.")
    return " ".join(sentences)


def kept_inputs(results: Results, method: str | None) -> list[str]:
    if method and method in results.models:
        return results.models[method].inputs_
    # A scikit-learn estimator is not in saved results, but its terms are.
    return list(results.accounts[method].selected or []) if method else []


def missing_values(results: Results, method: str | None) -> Iterator[Table | str]:
    if not (cohorts := _cohorts(results)):
        return
    data = pd.concat(cohorts, names=["heading", None]).drop_duplicates(["cohort", "variable"])
    data = data[data.groupby("variable")["missing"].transform("max") > 0]
    if data.empty:
        yield "No value of these predictors was missing."
        return
    shown = pd.DataFrame(index=pd.Index(data["variable"].unique(), name="Variable"))
    for heading, rows in data.groupby("heading", sort=False):
        cells = map(_share, rows["missing"], rows["missing"] / rows["rows"])
        name = f"{heading} (n = {rows['rows'].max():,.0f})"
        shown[name] = pd.Series(list(cells), rows["variable"])
    if not (kept := shown.index.isin(kept_inputs(results, method))).all() and method:
        shown[f"In “{method}”"] = np.where(kept, "yes", "no")
    data = data[["cohort", "variable", "rows", "missing"]].reset_index(drop=True)
    note = "Values are n (%). Predictors that are not listed had no missing value."
    yield Table(
        "Missing values, by predictor and cohort", shown.fillna("").reset_index(), data, note
    )


def is_complete(results: Results) -> bool:
    """Whether it is known that no predictor had a gap."""
    table = results.characteristics
    return 0 < table["variable"].nunique() < MOST_VARIABLES and not table["missing"].any()


def statistics(results: Results) -> Iterator[str]:
    """For the Methods."""
    if results.characteristics["smd"].notna().any():
        yield (
            "Groups of patients were compared by standardised mean differences, with Yang and "
            "Dalton's extension to more than two levels."
        )
