"""Which columns a study describes."""

from collections.abc import Mapping

import pandas as pd

from bayesel.fitting.characteristics import DEVELOPMENT, characteristics_table
from bayesel.fitting.group_models import common_inputs
from bayesel.methods.predictor import Predictor
from bayesel.validation.study import Study, subgroup_column


def study_characteristics(study: Study, models: Mapping[str, Predictor]) -> pd.DataFrame:
    """Of the candidates, among which the inputs of the smallest models have the first claim."""
    designs = [method.design_options() for method in study.methods.values()]
    # A reference model may group by patient, and a formula's unused column has no cells.
    grouping = {name for design in designs for name in design.grouping}
    counts = study.cohort.table.drop(columns=list(map(subgroup_column, study.divisions))).count()
    counts = counts[~counts.index.isin(study.aliases)]
    inputs = [name for own in sorted((m.inputs_ for m in models.values()), key=len) for name in own]
    names = [name for name in [*inputs, *counts.index[counts > 0]] if name not in grouping]
    names = common_inputs(names, [one for m in models.values() for one in m.models_.values()])
    trusted = {name for design in designs for name in design.trusted}
    return characteristics_table(study.cohorts, names, trusted, _development(study))


def _development(study: Study) -> pd.DataFrame | None:
    """Where the study has no development cohort, what the first saved model knows of its own.

    Other models that were fitted to as many rows add their columns.
    """
    profiles = [one.profile_ for one in study.methods.values() if one.profile_ is not None]
    if study.label == DEVELOPMENT or not profiles:
        return None
    alike = [one for one in profiles if one["rows"].max() == profiles[0]["rows"].max()]
    found = pd.concat(alike, keys=range(len(alike)), names=["model"]).reset_index("model")
    found = found[found["model"] == found.groupby("variable")["model"].transform("min")]
    return found.drop(columns="model").reset_index(drop=True)
