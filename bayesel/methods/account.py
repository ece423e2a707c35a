"""What a method did and found, in the one form that validation, reports and files read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesel.data.brief import brief_repr
from bayesel.data.codebook import Labels
from bayesel.projection.path import Path


@dataclass(frozen=True, eq=False)
class FitTable:
    """A table that a fit made.

    Parameters
    ----------
    name : str
        What its file is called.
    title : str
        Its heading.
    rows : DataFrame
        The table. With several outcomes it may have an index level `outcome`.
    note : str, default=""
        What a reader must know of it.
    main_columns : sequence of str, default=()
        The columns to show where there is little room. A table without any is for files and
        figures, and not for reading.
    """

    name: str
    title: str
    rows: pd.DataFrame
    note: str = ""
    main_columns: Sequence[str] = ()

    __repr__ = brief_repr


@dataclass(frozen=True, eq=False, kw_only=True)
class Account:
    """What a method did and found. Without a fit, `selected` is None and it has found nothing.

    Parameters
    ----------
    procedure : str
        What the method does, to follow its name in a sentence: "was the LASSO, at ...".
    remarks : sequence of str
        Further sentences for a Methods section.
    imputation : str
        How gaps are filled, as a clause.
    holds_extremes : bool
        Whether wild values and codes such as 999 are dealt with.
    selects : bool
        Whether the model is meant to keep only some of the terms.
    chosen_beforehand : bool
        Whether the terms were chosen before the fit, so that validation cannot repeat the choice.
    can_memorise : bool
        Whether it can learn its rows by heart, which Harrell's correction for optimism misses.
    precedence : int
        The method with the lowest leads a report.
    forced : sequence of str
        The terms that the user forced in.
    shapes : {"auto", "linear"}
        Whether a number could enter as its logarithm or with a bend.
    models : mapping
        Each outcome's model. A scikit-learn estimator is not kept in a file.
    summary : DataFrame or None
        The coefficients, as `summary()` gives them.
    candidates : sequence of str
        The terms on offer.
    selected : sequence of str or None
        The terms kept.
    ranking : sequence of str or None
        The terms, best first, if the method ranks them.
    tables : mapping of str to FitTable
        By what they hold: "performance_by_size", "sizes", "reference", "stability",
        "reference_effects", "reference_curves", "diagnostics", "penalties", "bic_by_size",
        "frequencies", "gain_by_size" or "steps".
    search : Path or None
        The search against a reference model, if there was one.
    size : int or None
        The size chosen from `search`.
    notes : sequence of str
        What the fit had to say.
    overdispersed : sequence of str
        The outcomes whose variances were scaled by an estimated dispersion.
    reselected : bool
        Whether the intervals and p-values allow for the selection.
    labels : mapping
        By column, its "label", "unit" and "levels", where they are known.
    """

    procedure: str
    remarks: Sequence[str] = ()
    imputation: str
    holds_extremes: bool = True
    selects: bool = True
    chosen_beforehand: bool = False
    can_memorise: bool = False
    precedence: int = 1
    forced: Sequence[str] = ()
    shapes: str = "linear"
    models: Mapping[str, Any] = field(default_factory=dict)
    summary: pd.DataFrame | None = None
    candidates: Sequence[str] = ()
    selected: Sequence[str] | None = None
    ranking: Sequence[str] | None = None
    tables: Mapping[str, FitTable] = field(default_factory=dict)
    search: Path | None = None
    size: int | None = None
    notes: Sequence[str] = ()
    overdispersed: Sequence[str] = ()
    reselected: bool = False
    labels: Labels = field(default_factory=dict)

    __repr__ = brief_repr
