"""A model that exists already, in the place of a method: a split scores it, and fits nothing."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesel.data.columns import as_factor
from bayesel.data.conforming import conform, respelled
from bayesel.data.labels import truth_key
from bayesel.data.new_rows import read_like
from bayesel.data.problems import Problems
from bayesel.errors import DataError, listed, require_known
from bayesel.families import Family
from bayesel.families.events import Event
from bayesel.fitting.characteristics import cohort_profile
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.model import LinearModel
from bayesel.methods.account import Account
from bayesel.methods.base import Method
from bayesel.methods.inputs import input_notations
from bayesel.methods.predictor import Predictor
from bayesel.methods.workspace import Workspace

Horizons = Mapping[str, Sequence[float]]
# With more of its values wild than this, a column is in another unit or is another measurement.
MOST_WILD = 0.5


class Existing(Method):
    """It reads its own columns, by its own units and levels, whatever other methods make of them.

    A study calls `match`, then `read` on each cohort's table, and then `fit_cohort` in each split.
    """

    is_update = False
    """Whether a split refits part of it."""
    needs_horizon = False
    """Whether its risks are by a time that only the user knows."""

    @property
    def columns(self) -> list[str]:
        """Those that it reads."""
        raise NotImplementedError

    @property
    def factors(self) -> list[str]:
        """Those of its columns that hold labels."""
        raise NotImplementedError

    @property
    def private_columns(self) -> list[str]:
        """Those that hold its predictions, and so are no candidates for another method."""
        return []

    @property
    def terms(self) -> list[str]:
        raise NotImplementedError

    def outcomes(self) -> dict[str, Family]:
        """The outcomes that it was developed for, if it knows their columns."""
        return {}

    def usual_horizons(self, outcome: str) -> list[float]:
        """The times that it is meant for."""
        return []

    def time_unit(self, outcome: str) -> str | None:
        return None

    def has_seen(self, cohort: Cohort) -> bool:
        """Whether these seem to be the very rows that it was fitted to."""
        return False

    def read(self, table: pd.DataFrame) -> pd.DataFrame:
        """Its columns as floats and factors. The error names every one that is at fault."""
        raise NotImplementedError

    def match(self, families: Mapping[str, Family]) -> None:
        """Take these outcomes as those that it predicts, or say why they cannot be."""
        raise NotImplementedError

    def check_horizons(self, horizons: Horizons) -> None:
        """Refuse a time by which it gives no risk."""
        raise NotImplementedError

    def check_update(self, how: str) -> None:
        """Refuse an update that it cannot have."""

    def scores(self, metric: Any) -> bool:
        """Whether its predictions are of the kind that this metric needs."""
        return True

    def origin(self) -> dict[str, Any]:
        """What tells it from any other model, as plain values."""
        raise NotImplementedError

    def developed(self) -> Account:
        """What it is, with a `procedure` that follows "it"."""
        raise NotImplementedError

    def describe(self) -> Account:
        account = self.developed()
        procedure = f"was applied as it stood, without refitting. In origin it {account.procedure}"
        return replace(account, procedure=procedure, chosen_beforehand=False, can_memorise=False)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.origin()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} model of {', '.join(self.columns) or 'no columns'}>"

    def _present(self, table: pd.DataFrame, problems: Problems) -> pd.DataFrame:
        table = respelled(table, self.columns)
        for name in self.columns:
            if name not in table:
                near = get_close_matches(name, table.columns.difference(self.columns), n=1)
                hint = f" Is it {near[0]!r}?" if near else ""
                problems.add(f"The table lacks its column {name!r}.{hint}")
        return table[[name for name in self.columns if name in table]]


class Fitted(Existing):
    """A saved model or a fitted method. It keeps nothing of the rows that it was fitted to."""

    def __init__(self, model: Predictor) -> None:
        self._given, self._account = dict(model.models_), model._findings()
        self._notations = input_notations(model)
        # The read-only defaults of a version 1 model could not be sent to a worker.
        attributes = model._fitted_attributes().items()
        self._kept = {n: dict(v) if isinstance(v, Mapping) else v for n, v in attributes}
        self._origin = {
            "method": getattr(model, "method", type(model).__name__),
            "file": getattr(model, "file_name", None),
            "checksum": checksum(self._given.values()),
        }
        self._attributes = (*self._kept, *self._attributes)
        self.__dict__.update(self._kept)

    @property
    def columns(self) -> list[str]:
        return list(self._notations)

    @property
    def factors(self) -> list[str]:
        return [name for name, notation in self._notations.items() if not notation.numeric]

    def outcomes(self) -> dict[str, Family]:
        return {name: unfitted(model.family) for name, model in self._given.items()}

    @property
    def terms(self) -> list[str]:
        return list(self.selected_)

    def usual_horizons(self, outcome: str) -> list[float]:
        time = self._kept.get("horizons_", {}).get(self._names[outcome])
        return [] if time is None else [time]

    def time_unit(self, outcome: str) -> str | None:
        return self._kept.get("time_units_", {}).get(self._names[outcome])

    def has_seen(self, cohort: Cohort) -> bool:
        limits = {one.name: one for model in self._given.values() for one in model.encoder.limits}
        own = cohort_profile(cohort, self.columns, limits.values())
        updates = [update["profile"] for update in self._kept.get("updates_", ())]
        return any(_is_same_cohort(own, known) for known in (self.profile_, *updates))

    def check_update(self, how: str) -> None:
        if not all(isinstance(model, LinearModel) for model in self._given.values()):
            raise DataError(
                "Only a regression can be updated. Put this model's risks in a column, and update "
                "Published(column=)."
            )

    def origin(self) -> dict[str, Any]:
        return dict(self._origin)

    def read(self, table: pd.DataFrame) -> pd.DataFrame:
        problems, read = Problems(), {}
        positions = [str(place) for place in range(len(self.columns_in_))]
        if list(self.columns_in_) == positions and positions and list(table.columns) != positions:
            raise DataError(
                f"It was fitted to an array of {len(positions)} columns, so X must be one."
            )
        table = self._present(table, problems)
        levels = {name: own for model in self._given.values() for name, own in _levels(model)}
        is_open = {name for model in self._given.values() for name in _open_factors(model)}
        for name in table.columns:
            kind = pd.CategoricalDtype(levels[name]) if name in levels else float
            with problems.noting():
                column = read_like(table[[name]], {name: self._notations[name]})
                like = pd.Series(dtype=kind).to_frame(name)
                found = as_factor(column[name]) if name in is_open else conform(column, like)[name]
                read[name] = found.array
        problems.refuse()
        found = pd.DataFrame(read, table.index)
        for model in self._given.values():
            with problems.noting():
                model.family.with_inputs(found).offset_of(found)
            with problems.noting():
                for name, wild in model.encoder.transform_and_count(found)[1].items():
                    _check_unit(name, wild, found[name], model, problems)
        problems.refuse()
        return found

    def match(self, families: Mapping[str, Family]) -> None:
        own = self._given
        if len(own) == len(families) == 1:
            self._names = dict(zip(families, own, strict=True))
        else:
            for name in families:
                require_known(name, list(own), "Among the outcomes that it predicts")
            self._names = {name: name for name in families}
        for name, family in families.items():
            require_alike(own[self._names[name]].family, family)

    def check_horizons(self, horizons: Horizons) -> None:
        for name, times in horizons.items():
            for time in times:
                self._given[self._names[name]].family.checked_time(time)

    def fit_cohort(self, cohort: Cohort, workspace: Workspace) -> Self:
        self.models_ = {name: self._given[own] for name, own in self._names.items()}
        for kept in ("typed_labels_", "time_units_"):
            found = self._kept.get(kept, {})
            setattr(self, kept, {n: found[own] for n, own in self._names.items() if own in found})
        self.notes_, self.warnings_ = [], []
        return self

    def developed(self) -> Account:
        return self._account

    def _findings(self) -> Account:
        return self.describe()


def unfitted(family: Family) -> Family:
    """Without a baseline hazard, whose times are the development patients' own."""
    return replace(family, baseline=None) if family.needs_time else family  # type: ignore[call-arg]


def checksum(models: Collection[Any]) -> str:
    """Of the models' columns and coefficients. It is the same after saving and loading."""
    digest = hashlib.sha256()
    for model in models:
        digest.update("\0".join(model.encoder.columns).encode())
        if isinstance(model, LinearModel):
            digest.update(model.base.astype("<f8").tobytes() + model.slopes.astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def require_alike(own: Family, given: Family) -> None:
    """Refuse an outcome that a model of `own` does not predict, or would predict backwards."""
    if own.kind != given.kind:
        raise DataError(
            f"It predicts a {own.kind} outcome, but {given.describe()} is {given.kind}.",
            options=["family"],
        )
    events = [Event.of(one) for one in (own, given)]
    if events[0].is_opposite(events[1]):
        raise DataError(
            f"It predicts {own.describe()}, but {given.describe()} has the opposite event.",
            options=["event"],
        )
    ours, theirs = ([truth_key(label) for label in one.labels] for one in (own, given))
    # Another cohort may well call the two classes by other names, once it says which is the event.
    is_reversed = ours == theirs[::-1] and not any(event.is_condition for event in events)
    if ours != theirs and (own.predicts_categories or is_reversed):
        raise DataError(
            f"It predicts {own.describe()}, with the classes {listed(own.labels)} in that order, "
            f"but this outcome has {listed(given.labels)}."
        )


def _is_same_cohort(own: pd.DataFrame, known: pd.DataFrame | None) -> bool:
    if known is None:
        return False
    both, parts = known.merge(own, on=["variable", "level"]), ("rows", "mean", "share")
    ours, theirs = (both[[f"{part}_{side}" for part in parts]].to_numpy(float) for side in "xy")
    return len(both) > 2 and np.allclose(ours, theirs, rtol=1e-5, equal_nan=True)


def _levels(model: Any) -> list[tuple[str, list[str]]]:
    return [(factor.name, [*factor.levels, *factor.absent]) for factor in model.encoder.factors]


def _open_factors(model: Any) -> list[str]:
    """Strata and groups, of which another cohort may well have its own."""
    groups = [name for one in model.encoder.varying for name in one.grouping.by]
    return [*model.family.input_levels, *groups]


def _check_unit(
    name: str, wild: np.ndarray, column: pd.Series, model: Any, problems: Problems
) -> None:
    (limits,) = (one for one in model.encoder.limits if one.name == name)
    values = column.to_numpy()
    known = ~np.isnan(values) & ~limits.is_code(values)
    strays = values[wild & known]
    # With 1 and 2 for 0 and 1, the wild values may be few, yet every other one is misread too.
    lacks_a_code = limits.kind == "binary" and not np.isin([limits.low, limits.high], values).all()
    if lacks_a_code and len(strays) > 1 and len(np.unique(values[known])) == 2:
        low, high = np.unique(values[known])
        problems.add(
            f"Column {name!r} holds {low:g} or {high:g}, but in development it held "
            f"{limits.describe()}. Convert it to the same coding."
        )
    elif len(strays) > MOST_WILD * known.sum():
        problems.add(
            f"Most values of {name!r} are far from those in development, which were "
            f"{limits.describe()}. Convert them to the same unit or coding."
        )
