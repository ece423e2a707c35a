"""Digests that change whenever a study's results could."""

from pickle import PicklingError
from typing import Any

import joblib
import pandas as pd

from bayesel.data.plain import plain
from bayesel.errors import DataError
from bayesel.fitting.cohort import Cohort
from bayesel.storage.files import VERSION
from bayesel.validation.description import versions
from bayesel.validation.plan import Plan


def fingerprint(plan: Plan) -> dict[str, str]:
    """One digest each for the data, the settings and the software, to say which has changed."""
    study = plan.study
    # All fields but the data, so that a setting added to Study counts without a change here.
    names = study.__dataclass_fields__.keys() - {"cohort", "externals"}
    settings = {name: getattr(study, name) for name in names} | {
        "methods": [(name, type(m), m.get_params(deep=False)) for name, m in study.methods.items()],
        "schemes": [(name, scheme.settings()) for name, scheme in plan.schemes.items()],
    }
    parts = {
        "data": [(name, _content(cohort)) for name, cohort in study.cohorts.items()],
        "settings": settings,
        "splits": [vars(split) for split in plan.splits],
        "software versions": versions(),
    }
    try:
        digests = {name: joblib.hash(part, "sha1") for name, part in parts.items()}
    except (PicklingError, AttributeError, TypeError) as error:
        raise DataError(
            "out: to tell one study from another, every method's parameters must be picklable, "
            f"and a lambda or a local class is not ({error})."
        ) from None
    return digests | {"format": str(VERSION)}


def _content(cohort: Cohort) -> list[Any]:
    """The values alone: how pandas lays a table out is no part of the study."""
    columns = [
        (name, column.cat.categories.tolist(), column.cat.ordered, column.cat.codes.to_numpy())
        if isinstance(column.dtype, pd.CategoricalDtype)
        else (name, column.to_numpy().tobytes())
        for name, column in cohort.table.items()
    ]
    outcomes = [(name, vars(outcome)) for name, outcome in cohort.outcomes.items()]
    return [columns, outcomes, plain(cohort.families), cohort.groups]
