"""Whether a model fitted elsewhere took a column's wild values to be real."""

from dataclasses import replace

import numpy as np

from bayesel.design import Design, DesignOptions, learn_design
from bayesel.errors import listed
from bayesel.fitting.cohort import Cohort
from bayesel.runtime import Array


def trusting_as_the_reference(
    cohort: Cohort, options: DesignOptions, eta: Array
) -> tuple[DesignOptions, Design]:
    """The options and their design, trusting each column whose wild values `eta` follows.

    If such a value were held, its row's prediction would be put down to a far steeper slope.
    """
    table, mean, followed = cohort.table, eta.mean(axis=0), []
    design = learn_design(table, options, patients=cohort.groups)
    for name in design.encoder.transform_and_count(table)[1]:
        trusting = replace(options, trusted=(*options.trusted, name))
        other = learn_design(table, trusting, patients=cohort.groups)
        if _missed(other, mean) < 0.99 * _missed(design, mean) - 1e-9 * mean.var():
            options, design = trusting, other
            followed.append(name)
    if followed:
        design.notes.append(
            f"The reference took the wild values of {listed(followed)} to be real, so its "
            "submodels do too. If they are slips or missing codes, correct them and fit it again."
        )
    return options, design


def _missed(design: Design, eta: Array) -> float:
    """The mean square of what a regression on all the terms leaves."""
    centred = eta - eta.mean(axis=0)
    fitted = design.matrix @ np.linalg.lstsq(design.matrix, centred)[0]
    return float(np.mean((centred - fitted) ** 2))
