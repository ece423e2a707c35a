"""Which columns a study describes."""

from collections.abc import Mapping

import pandas as pd

from bayesel.fitting.characteristics import characteristics_table
from bayesel.methods.predictor import Predictor
from bayesel.validation.study import Study


def study_characteristics(study: Study, models: Mapping[str, Predictor]) -> pd.DataFrame:
    """Of the candidates, among which the inputs of the smallest models have the first claim."""
    designs = [method.design_options() for method in study.methods.values()]
    # A reference model may group by patient, and a formula's unused column has no cells.
    grouping = {name for design in designs for name in design.grouping}
    counts = study.cohort.table.count()
    inputs = [name for own in sorted((m.inputs_ for m in models.values()), key=len) for name in own]
    names = [name for name in [*inputs, *counts.index[counts > 0]] if name not in grouping]
    trusted = {name for design in designs for name in design.trusted}
    return characteristics_table(study.cohorts, names, trusted)
