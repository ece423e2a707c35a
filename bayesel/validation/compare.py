"""Comparing methods on the same splits."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from bayesel.families import FamilySpec
from bayesel.fitting.cohort import read_cohort
from bayesel.methods.base import Method
from bayesel.runtime import root_seed
from bayesel.validation.results import Results
from bayesel.validation.runner import Study, run_split
from bayesel.validation.schemes import FINAL, External, RepeatedCV, Scheme, Split


def compare(
    methods: Mapping[str, Method],
    X: object,
    y: object,
    schemes: Sequence[Scheme] = (RepeatedCV(),),
    *,
    family: FamilySpec = None,
    groups: object = None,
    horizon: float | None = None,
    random_state: int | None = None,
    n_jobs: int = 1,
) -> Results:
    """Repeat each method's whole procedure in every split, and fit it to all the rows."""
    keep = {name for method in methods.values() for name in method.design_options().named_columns}
    cohort, seed = read_cohort(X, y, family, groups=groups, keep=keep), root_seed(random_state)
    others = [read_cohort(s.X, s.y, cohort.families) for s in schemes if isinstance(s, External)]
    horizons = {name: horizon or float(np.median(o.time)) for name, o in cohort.outcomes.items()}
    study = Study(methods, cohort, others[0] if others else None, horizons, seed)
    splits = [Split(FINAL, np.arange(len(cohort)), {}, "external")]
    splits += [split for scheme in schemes for split in scheme.splits(cohort, seed)]
    done = Parallel(n_jobs)(delayed(run_split)(study, split) for split in splits)
    columns = ["scheme", "split", "method", "outcome", "metric", "value"]
    scores = pd.DataFrame([row for result in done for row in result.scores], columns=columns)
    failed = [(r.name, method, reason) for r in done for method, reason in r.failures.items()]
    return Results(
        scores, pd.DataFrame(failed, columns=["split", "method", "reason"]), done[0].fitted, seed
    )
