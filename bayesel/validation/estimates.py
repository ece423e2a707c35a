"""A scheme's arrays as the rows of tables: scores, estimates and paired differences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesel.runtime import Array
from bayesel.validation.intervals import NONE, Estimates
from bayesel.validation.records import SchemeRecords


def labelled(
    records: SchemeRecords, names: list[str], keys: Sequence[tuple], **arrays: Array
) -> pd.DataFrame:
    """A row for each key and each of the study's columns. `names` head the parts of a key."""
    columns = [(outcome, metric.name) for outcome, metric in records.study.columns]
    rows = [(*key, *column) for key in keys for column in columns]
    table = pd.DataFrame(rows, columns=[*names, "outcome", "metric"])
    return table.assign(**{name: values.ravel() for name, values in arrays.items()})


def of_methods(records: SchemeRecords, found: Estimates, bounded: bool = True) -> pd.DataFrame:
    """With `bounded`, the limits stay within each metric's range."""
    arrays = _arrays(found, slice(len(records.methods)))
    least, most = np.array([metric.limits for _, metric in records.study.columns]).T
    if bounded:
        arrays |= {limit: arrays[limit].clip(least, most) for limit in ("lower", "upper")}
    return labelled(records, ["method"], [(name,) for name in records.methods], **arrays)


def of_pairs(records: SchemeRecords, found: Estimates, notes: Array) -> pd.DataFrame:
    """`notes` is methods x columns."""
    names, (method, baseline) = records.methods, records.pairs
    keys = [(names[first], names[second]) for first, second in records.pairs.T]
    arrays = _arrays(found, slice(len(names), None))
    arrays["note"] = np.array([*map(_paired_note, notes[method].flat, notes[baseline].flat)], str)
    return labelled(records, ["method", "baseline"], keys, **arrays)


def _paired_note(own: str, baseline: str) -> str:
    if own and own == baseline:
        return f"each side is {own}"
    return "; ".join(f"one side is {note}" for note in (own, baseline) if note)


def _arrays(found: Estimates, contrasts: slice) -> dict[str, Array]:
    arrays = {name: values[contrasts] for name, values in vars(found).items()}
    arrays["interval"] = np.where(np.isnan(arrays["lower"]), NONE, arrays["interval"])
    return arrays
