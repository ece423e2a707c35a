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
    """Turn laboratory series into a modelling table with one row per patient.

    Each test gives one reading from a window after the patient's key date, and none from after
    the outcome.

    Parameters
    ----------
    labs : DataFrame, str or Path
        The results: a row for each (long), or a row for each sample with a column per test (wide).
    patient : str
        The column of the patients' IDs.
    time : str
        The column that says when a result was taken, as dates or as days.
    test : str, default=None
        A long table's column of the tests' names.
    value : str, default=None
        A long table's column of the results.
    patients : DataFrame, str or Path, default=None
        A table with a row per patient, if their dates and outcomes are not in `labs`.
    key_date : str or sequence of str, default=None
        Where the window starts: the latest of these dates. "PCR=positive" is the first time that
        a test gave that result. Times given as days start from 0 by default.
    window : float or pair of float, default=3
        Days after the key date, or a pair (from, to). Both ends belong to it.
    reading : str or mapping, default="first"
        Which result in the window counts: "first", "last", "worst", "best", "mean", "highest" or
        "lowest". A mapping gives it by test, with "*" for the other tests.
    outcome : str or sequence of str, default=None
        Events, of which the first counts. Each is a date that is blank without the event ("@day"
        if it is a number), or a condition such as "status=dead", dated by `end` or as
        "status=dead@death date".
    end : str, default=None
        The column of the end of follow-up.
    horizon : float, default=None
        Only events within so many days count.
    short_follow_up : {"exclude", "event-free"}, default=None
        The fate of patients who leave follow-up before the horizon. Needed if there are any.
    survival : bool, default=False
        Also give the days to the event or to censoring, as ``<name>_time``.
    landmark : bool, default=None
        True counts days from the window's end, among those still followed and without an event
        then. False counts from the key date and keeps the others too, although they had less time
        to be tested. Needed if there are any such patients.
    after_outcome : bool, default=False
        Also use the readings at or after the outcome or the end of follow-up.
    name : str, default="outcome"
        The name of the outcome's column.
    tests : str or sequence of str, default=None
        The tests to use, however sparse. By default all that `min_share` of patients had.
    keep : str or sequence of str, default=None
        The columns to carry over. By default all that describe patients, except dates.
    derive : mapping, default=None
        New markers from two tests, as ``{"NLR": "neutrophils / lymphocytes"}``.
    ranges : DataFrame, str or Path, default=None
        Reference ranges, with the columns test, low and high. It may also have sex, unit,
        mild_low, mild_high, moderate_low and moderate_high.
    sex : str, default=None
        The column of the patients' sex, for ranges that differ by it. By default "sex" or "gender".
    bands : bool, default=True
        Whether a test that has a range becomes its band, such as "normal" or "not taken".
    include : str or sequence of str, default=None
        Conditions such as "age>=18", or names that must have a value.
    min_tests : int, default=0
        The fewest tests that a patient must have had.
    min_share : float, default=0.1
        The least share of the included patients who must have had a test for it to be kept.
    **read_options : dict
        The options of `read_table`.

    Returns
    -------
    Prepared
        The `table`, with an account of the patients, tests and readings that were left out.

    Examples
    --------
    >>> import pandas as pd
    >>> import bayesel as bs
    >>> labs = pd.DataFrame(
    ...     {"id": ["a", "a", "b", "b"], "day": [0, 2, 1, 9], "crp": [12, 80, 5, 140]}
    ... )
    >>> stays = pd.DataFrame({"id": ["a", "b"], "died": [1, 0], "left": [6, 14]})
    >>> prepared = bs.prepare(
    ...     labs, patient="id", time="day", patients=stays, outcome="died", end="left",
    ...     reading="highest",
    ... )
    >>> prepared.table.to_dict("index")
    {'a': {'crp': 80, 'outcome': 1}, 'b': {'crp': 5, 'outcome': 0}}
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
