"""The model that a set of terms ends as: its projection of draws, or of clusters of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.fitting.model import LinearModel
from bayesel.projection.draws import targets_of
from bayesel.projection.group_projector import GroupSubmodel, has_group_terms
from bayesel.projection.projector import Submodel, pooled
from bayesel.projection.refill import on_own_columns
from bayesel.reference.posterior import Posterior


def projected_model(
    posteriors: Sequence[Posterior],
    terms: Sequence[str],
    count: int,
    clustered: bool,
    seed: int,
    table: pd.DataFrame,
) -> LinearModel:
    """From `count` draws or clusters of each imputation. Groups without a term are averaged."""

    def model_of(posterior: Posterior) -> LinearModel:
        members = targets_of(posterior, count, not clustered, seed)
        if has_group_terms(posterior, terms):
            return GroupSubmodel(posterior, terms).model(members, clustered)
        model = Submodel(posterior, terms).model(posterior.averages(members), clustered)
        # A cluster stands once for each of its draws, so every later average weights it.
        sizes = np.array([len(member) for member in members])
        copies = np.arange(len(sizes)).repeat(sizes // np.gcd.reduce(sizes))
        base, slopes = model.base[copies], model.slopes[copies]
        return replace(model, base=base, slopes=slopes, clustered=clustered)

    posteriors = [on_own_columns(one, terms, table) for one in posteriors]
    model = pooled(list(map(model_of, posteriors)))
    if clustered or not posteriors[0].averaged_groups:
        return model
    # Averaging over groups pulls a ratio toward 1, so the limits span a group's own too.
    slopes = pooled([model_of(one.at_typical_group()) for one in posteriors]).slopes
    return replace(model, within_groups=slopes.reshape(len(slopes), len(model.slope_names)))
