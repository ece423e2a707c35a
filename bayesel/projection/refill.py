"""Filling a submodel's gaps as it will fill a new patient's: from its own columns alone."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesel.reference.posterior import Posterior


def on_own_columns(posterior: Posterior, terms: Collection[str], table: pd.DataFrame) -> Posterior:
    """The posterior with only these terms and the forced ones to project onto.

    The reference fills a gap from every column, so a filled value carries news of the dropped ones.
    A submodel that was fitted to such values would expect that news and never get it.
    """
    design = posterior.design.subset({*terms, *posterior.design.forced})
    has_gaps = design.filled is not None and design.filled.any()
    if has_gaps and design.encoder is not posterior.design.encoder:
        design = replace(design, matrix=design.standardise(table))
    return replace(posterior, design=design)


def without_borrowing(posterior: Posterior) -> Posterior:
    """The posterior with each candidate's gaps at that column's mean, for a search.

    A gap that was filled from every column would credit a term with what the others know, and the
    search would then drop them as needless.
    """
    design = posterior.design
    if design.filled is None:
        return posterior
    seen = ~design.filled
    means = (design.matrix * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    return replace(posterior, design=replace(design, matrix=np.where(seen, design.matrix, means)))
