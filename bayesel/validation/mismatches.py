"""Signs that a cohort is written in other units or codes than an existing model's was.

None is proof, as the patients may really differ, so each is a note. `Existing.read` refuses more.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesel.design.profiles import QUARTILES
from bayesel.families.events import Event
from bayesel.fitting.characteristics import cohort_profile
from bayesel.fitting.cohort import Cohort
from bayesel.methods.existing import Existing
from bayesel.validation.study import Study

OTHER_UNIT = 2  # pounds for kilograms is the least change of a usual unit
LEAST_KNOWN = 10
# Days for weeks is the least change of a time's unit. Risks are bounded, and so change by less.
OTHER_CLOCK, FAR_OFF = 5, 1.5


def in_the_data(study: Study) -> Iterator[str]:
    for name, model in study.unchanged.items():
        yield from _other_outcomes(name, model, study)
        for label, cohort in study.cohorts.items():
            yield from _other_units(name, model, label, study.seen_by(name, cohort))


def _other_outcomes(name: str, model: Existing, study: Study) -> Iterator[str]:
    """Another time, another code of the same column, or follow-up without its time of entry."""
    own = model.outcomes()
    for outcome in study.outcomes if own else ():
        ours, theirs = own.get(outcome) or next(iter(own.values())), study.cohort.families[outcome]
        old, new = Event.of(ours), Event.of(theirs)
        times, labels = {old.within, new.within} - {None}, {old.label, new.label} - {None}
        # A word and a number are two codings, of which the user has said that they agree.
        are_rivals = len(labels) > 1 and len({str(one).isdecimal() for one in labels}) == 1
        if len(times) > 1 or (old.column == new.column and are_rivals):
            yield (
                f"Model {name!r} predicts {ours.describe()}, and is scored against "
                f"{theirs.describe()}. Check that they mean the same."
            )
        if ours.entry_column and not theirs.entry_column:
            yield (
                f"Model {name!r} was fitted with delayed entry at {ours.entry_column!r}, but these "
                "patients have no time of entry, so all count as observed from time 0. If they "
                "were not, every figure is biased: name the column with Cox(entry=)."
            )


def _other_units(name: str, model: Existing, label: str, cohort: Cohort) -> Iterator[str]:
    """A smaller unit's values are wild and refused, but a larger one's may lie within the range."""
    if model.profile_ is None:
        return
    there, here = (
        table[table["rows"] - table["missing"] >= LEAST_KNOWN]
        .set_index("variable")[list(QUARTILES)]
        .dropna()
        for table in (model.profile_, cohort_profile(cohort, model.columns, ()))
    )
    for column in there.index.intersection(here.index).intersection(model.columns):
        low, high = sorted((one.loc[column] for one in (there, here)), key=lambda q: q["median"])
        is_apart = high["lower_quartile"] > low["upper_quartile"] and low["lower_quartile"] > 0
        if is_apart and high["median"] > OTHER_UNIT * low["median"]:
            yield (
                f"For model {name!r}, {column!r} was typically {there['median'][column]:.3g} in "
                f"development, but is {here['median'][column]:.3g} in the {label} cohort. Check "
                "its unit."
            )


def in_the_figures(study: Study, fitted: Mapping[str, Any], table: pd.DataFrame) -> Iterator[str]:
    """`table` holds the estimates."""
    for name in (name for name in study.unchanged if name in fitted):
        rows = table[(table["method"] == name) & table["outcome"].isin(study.outcomes)]
        for outcome, own in rows.groupby("outcome", sort=False):
            if (own.loc[own["metric"].isin(["auc", "c_index"]), "upper"] < 0.5).any():
                yield (
                    f"Model {name!r} ranks the patients backwards for {outcome!r}, clearly worse "
                    "than chance. Check which value is the event, here and in development."
                )
            elif (family := fitted[name].models_[outcome].family).needs_time:
                ratios = own[own["metric"] == "observed_expected"]
                yield from _other_clock(name, family.baseline.follow_up, ratios, study)


def _other_clock(name: str, follow_up: float, ratios: pd.DataFrame, study: Study) -> Iterator[str]:
    """Times in a longer unit make follow-up look short and the events early, and the reverse."""
    for row in ratios.itertuples():
        cohort = study.externals.get(str(row.scheme), study.cohort)
        longest = float(np.max(cohort.outcomes[str(row.outcome)].time))
        looks_short = follow_up > OTHER_CLOCK * longest and row.lower > FAR_OFF
        looks_long = longest > OTHER_CLOCK * follow_up and row.upper < 1 / FAR_OFF
        if looks_short or looks_long:
            yield (
                f"Model {name!r} gives risks up to time {follow_up:g}, follow-up here runs to "
                f"{longest:g}, and observed / expected is {row.estimate:.2g}. Check that the times "
                "have the same unit as in development."
            )
            return
