"""An existing model with its intercept, and perhaps its slope, refitted to new patients."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

import bayesel
from bayesel.errors import DataError, require_known
from bayesel.families import Family
from bayesel.fitting.characteristics import cohort_profile
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.group_models import common_inputs
from bayesel.fitting.model import LinearModel
from bayesel.fitting.noise import with_noise
from bayesel.fitting.recalibration import Recalibrated, recalibrate
from bayesel.methods.account import Account
from bayesel.methods.existing import Existing, Horizons
from bayesel.methods.workspace import Workspace
from bayesel.runtime import one_thread

UPDATES = {
    "intercept": "its {} was refitted",
    "slope": "its {} and one factor for all its slopes were refitted",
}
FIGURES = ["scheme", "metric", "estimate", "lower", "upper", "interval"]


class Updated(Existing):
    """`updates_` has an entry for each outcome of each update, the earliest first."""

    is_update = True

    def __init__(self, original: Existing, how: str) -> None:
        require_known(how, list(UPDATES), "how")
        self.original, self.how, self.family = original, how, original.family
        self.labels_, self.profile_ = dict(original.labels_), original.profile_
        self._attributes = (*self._attributes, "updates_")
        original.check_update(how)

    @property
    def columns(self) -> list[str]:
        return self.original.columns

    @property
    def factors(self) -> list[str]:
        return self.original.factors

    @property
    def terms(self) -> list[str]:
        return self.original.terms

    def time_unit(self, outcome: str) -> str | None:
        return self.original.time_unit(outcome)

    def outcomes(self) -> dict[str, Family]:
        return self.original.outcomes()

    def origin(self) -> dict[str, Any]:
        return {"how": self.how, "original": self.original.origin()}

    def read(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.original.read(table)

    def match(self, families: Mapping[str, Family]) -> None:
        self.original.match(families)
        self._is_timed = any(family.needs_time for family in families.values())

    def check_horizons(self, horizons: Horizons) -> None:
        self.original.check_horizons(horizons)

    def fit_cohort(self, cohort: Cohort, workspace: Workspace) -> Self:
        original = copy(self.original).fit_cohort(cohort, workspace)
        self.models_, self.notes_, self.warnings_ = {}, [], []
        self.updates_ = list(getattr(original, "updates_", ()))
        for name, family in cohort.families.items():
            old = getattr(original.models_[name], "linear", original.models_[name])
            if not family.needs_time and old.family.input_columns != family.input_columns:
                raise DataError(f"The model and {family.describe()} differ in their exposure.")
            if old.family.link.name != family.link.name:
                raise DataError(f"The model is {old.family.name}, and cannot become {family.name}.")
            with one_thread():
                new = recalibrate(
                    old, cohort.table, family, cohort.outcomes[name], self.how == "slope"
                )
            self.models_[name] = new.model
            if not workspace.brief:
                self.updates_.append(self._entry(name, cohort, old, new))
            if (new.factors <= 0).any():
                self._warn(
                    f"The slope for {name!r} is not positive, so the update reverses the model's "
                    "order of the patients. Check which outcome is the event."
                )
        if not workspace.brief:
            self.models_ = with_noise(self.models_, cohort.table, cohort.outcomes)
        for kept in ("selected_", "candidates_", "columns_in_", "notations_", "missing_codes_"):
            if hasattr(original, kept):
                setattr(self, kept, getattr(original, kept))
        self.typed_labels_ = dict(cohort.typed_labels)
        self.time_units_ = {**original.time_units_, **cohort.time_units}
        return self

    def _entry(
        self, name: str, cohort: Cohort, old: LinearModel, new: Recalibrated
    ) -> dict[str, Any]:
        """The new linear predictor is `intercept` plus `slope` times the old one."""
        family, outcome = new.model.family, cohort.outcomes[name]
        copies = np.ones(len(outcome)) if outcome.sampled else outcome.weights
        events = family.event_counts(outcome).get("events")
        intercept = None
        if not family.needs_time and family.n_intercepts == 1:
            intercept = float(new.model.base[0, 0] - new.factors[0] * old.base[:, 0].mean())
        return {
            "how": self.how,
            "outcome": name,
            "intercept": intercept,
            "slope": new.factors.squeeze().tolist(),
            "slope_se": new.errors.squeeze().tolist() if self.how == "slope" else None,
            "rows": int(copies.sum()),
            "events": None if events is None else round(float(copies @ events)),
            "profile": cohort_profile(
                cohort, common_inputs(self.columns, [old]), old.encoder.limits
            ),
            "origin": self.original.origin(),
            "bayesel": bayesel.__version__,
        }

    def describe(self) -> Account:
        """The tables of the original's search say nothing of this model, and are left behind."""
        account = self.original.developed()
        change = UPDATES[self.how].format("baseline hazard" if self._is_timed else "intercept")
        return replace(
            account,
            procedure=f"was an existing model after an update: {change} by maximum likelihood. In "
            f"origin it {account.procedure}",
            chosen_beforehand=False,
            precedence=-1,
            tables={},
            search=None,
            size=None,
        )

    def _findings(self) -> Account:
        return replace(self.describe(), selected=self.selected_, candidates=self.candidates_)


def keep_validation(model: Any, estimates: pd.DataFrame) -> None:
    """Put its validated figures in the record of a model's last update. It may be a saved one."""
    wanted = estimates[estimates["metric"] != "terms"]
    for entry in model.updates_[-len(model.models_) :]:
        rows = wanted[wanted["outcome"] == entry["outcome"]]
        entry["validation"] = rows[FIGURES].reset_index(drop=True)
