"""The options of `prepare`, and the reading of its tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from bayesel.data.columns import warn_of
from bayesel.data.labels import EVERY_COLUMN, name_list
from bayesel.data.labs.assembly import Prepared, assemble
from bayesel.data.labs.criteria import Criteria
from bayesel.data.labs.ranges import Ranges
from bayesel.data.labs.records import Records
from bayesel.data.options import ReadOptions
from bayesel.data.reading import Source

Table: TypeAlias = pd.DataFrame | str | Path
Names = str | Sequence[str] | None


def prepare(
    labs: Table,
    *,
    patient: str,
    time: str,
    test: str | None = None,
    value: str | None = None,
    patients: Table | None = None,
    key_date: Names = None,
    window: float | tuple[float, float] = 3,
    reading: str | Mapping[str, str] = "first",
    outcome: Names = None,
    end: str | None = None,
    horizon: float | None = None,
    short_follow_up: str | None = None,
    survival: bool = False,
    landmark: bool | None = None,
    after_outcome: bool = False,
    name: str = "outcome",
    tests: Names = None,
    keep: Names = None,
    derive: Mapping[str, str] | None = None,
    ranges: Table | None = None,
    sex: str | None = None,
    bands: bool = True,
    include: Names = None,
    min_tests: int = 0,
    min_share: float = 0.1,
    **read_options: Any,
) -> Prepared:
    """Turn laboratory series into one row per patient. Each table is a path or a DataFrame.

    Parameters
    ----------
    patient, time : The columns of `labs` that say whose a result is, and when it was taken.
    test, value : The columns of a long table. Without them each test is a column of its own.
    patients : A table with a row per patient, if dates and outcomes are not in `labs`.
    key_date : Where the window starts: the latest of these dates. "PCR=positive" is the first
        time that a test gave that result. Times given as days start from 0 by default.
    window : Days after the key date, or a pair (from, to). Both ends belong to it.
    reading : first, last, worst, best, mean, highest or lowest, or a dict of them by test in
        which "*" stands for the other tests.
    outcome : Events, of which the first counts: a date that is blank without the event ("@day"
        if it is a number), or a condition such as "status=dead", dated by `end` or as
        "status=dead@death date".
    end : The end of follow-up. No reading at or after it, or the outcome, is used unless
        `after_outcome` is set.
    horizon : Only events within so many days count.
    short_follow_up : "exclude" or "event-free": the fate of patients who leave follow-up before
        the horizon. If there are any, it must be given.
    survival : Give the days to the event or to censoring too, as `<name>_time`.
    landmark : True counts days from the window's end, among those still followed and without an
        event then. False counts from the key date and keeps the others too, although they had
        less time to be tested. If there are any such patients, it must be given.
    name : The name of the outcome's column.
    tests : The tests to use, however sparse. By default all that `min_share` of patients had.
    keep : The columns to carry over. By default all that describe patients, except dates.
    derive : New markers, as {"NLR": "neutrophils / lymphocytes"}.
    ranges, sex : A table of reference ranges, and the column of the patients' sex.
    bands : Whether a test that has a range becomes its band.
    include : Conditions such as "age>=18", or names that must have a value.
    min_tests : The fewest tests that a patient must have had.
    read_options : As for `read_table`.
    """
    criteria = Criteria(
        key_date=name_list(key_date),
        window=tuple(window) if isinstance(window, tuple | list) else (0, window),  # type: ignore[arg-type]
        reading=reading if isinstance(reading, Mapping) else {EVERY_COLUMN: reading},
        outcome=name_list(outcome),
        end=end,
        horizon=horizon,
        short_follow_up=short_follow_up,
        survival=survival,
        landmark=landmark,
        after_outcome=after_outcome,
        name=name,
        tests=None if tests is None else name_list(tests),
        keep=None if keep is None else name_list(keep),
        derive=derive or {},
        sex=sex,
        bands=bands,
        include=name_list(include),
        min_tests=min_tests,
        min_share=min_share,
    )
    options = ReadOptions(**read_options)
    sources = [Source(labs, options)]
    if patients is not None:
        sources.append(Source(patients, options.for_companion()))
    names = [column for source in sources for column in source.cells.columns]
    series, *people = (source.correct(lenient=True) for source in sources)
    records = Records(series, people[0] if people else None, (patient, time, test, value))
    options.check_names([*dict.fromkeys(names), *records.long_tests])
    normal = (
        None if ranges is None else Ranges(Source(ranges, ReadOptions(decimal=options.decimal)))
    )
    prepared = assemble(records, criteria, normal)
    warn_of(prepared.notes)
    return prepared
