"""`--entry`, `--strata` and `--within`, which qualify a `--survival` outcome."""

from dataclasses import fields, replace
from typing import Any

import pandas as pd

from bayesel.data.columns import clean_outcomes
from bayesel.errors import DataError
from bayesel.families import Family
from bayesel.families.survival import Survival
from bayesel.families.within import binary_if_known

COLUMNS = ("entry", "strata")
QUALIFIERS = (*COLUMNS, "within")


def qualified(family: Family, y: pd.DataFrame, typed: dict[str, str]) -> Family:
    """The family with those of the options as `typed` that are `QUALIFIERS`."""
    options: dict[str, Any] = {key: typed[key] for key in QUALIFIERS if key in typed}
    if not options:
        return family
    if unknown := options.keys() - {part.name for part in fields(family)}:
        raise DataError(
            f"--{min(unknown)} applies to Cox, but the outcome has competing events. Recode the "
            "status, or let a condition such as 'status>0' make one event of it."
        )
    if "within" not in options:
        return replace(family, **options)
    try:
        options["within"] = float(options["within"])
    except ValueError:
        raise DataError(f"--within: give a time as a number, not {options['within']!r}.") from None
    assert isinstance(family, Survival)
    return binary_if_known(replace(family, **options), clean_outcomes(y))
