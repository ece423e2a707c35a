"""The table of families, and how the `family` option is read."""

from collections.abc import Mapping

import pandas as pd

from bayesel.data.labels import label_text
from bayesel.errors import DataError, Message, counted, listed, require_known
from bayesel.families.base import Family
from bayesel.families.binomial import Binomial
from bayesel.families.cox import Cox
from bayesel.families.fine_gray import FineGray
from bayesel.families.gamma import Gamma
from bayesel.families.gaussian import Gaussian
from bayesel.families.labels import Label, labels_of
from bayesel.families.multinomial import Multinomial
from bayesel.families.negative_binomial import NegativeBinomial
from bayesel.families.ordinal import Ordinal
from bayesel.families.poisson import Poisson
from bayesel.families.within import Within

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Binomial,
        Gaussian,
        Poisson,
        NegativeBinomial,
        Ordinal,
        Multinomial,
        Cox,
        FineGray,
        Gamma,
    )
}

MOST_STRAY_CODES = 3
LEAST_FAR_CODE = 7
STRAY_SHARE = 0.05

FamilySpec = str | Family | Within | Mapping[str, str | Family | Within | None] | None


def resolve_families(spec: FamilySpec, y: pd.DataFrame) -> dict[str, Family]:
    """Each outcome's name and family."""
    if not isinstance(spec, Mapping):
        if spec is None and y.shape[1] != 1:
            raise DataError(
                f"y has the columns {listed(y.columns)}. Say what they mean with family=, such as "
                "Cox('time', 'status') or a dict with a family for each outcome."
            )
        family = _family(spec, y, str(y.columns[0])).resolve(y)
        return {str(family.column): family}
    if not spec:
        raise DataError("family: the dict names no outcome.")
    return {name: _family(one, y, name).resolve(y, name) for name, one in spec.items()}


def _family(spec: str | Family | Within | None, y: pd.DataFrame, name: str) -> Family | Within:
    if isinstance(spec, Family | Within):
        return spec
    if spec is not None:
        require_known(spec, list(FAMILIES), "family")
        return FAMILIES[spec]()
    require_known(name, list(y.columns), "The outcome column")
    labels = labels_of(y[name])
    if len(labels) <= 2:
        return Binomial()
    if pd.api.types.is_numeric_dtype(y[name]):
        _refuse_stray_codes(y[name], set(labels))
        return Gaussian()
    raise DataError(
        f"The outcome {name!r} has the values {listed(labels)}. Reduce it to two, or choose the "
        "family 'ordinal' or 'multinomial'."
    )


def _refuse_stray_codes(column: pd.Series, labels: set[Label]) -> None:
    """A yes-or-no outcome with a few 9s for "unknown" must not pass for a measurement."""
    pair = next((pair for pair in ((0, 1), (1, 2)) if labels.issuperset(pair)), None)
    if pair is None or len(labels) > len(pair) + MOST_STRAY_CODES:
        return
    others = column.dropna()[lambda values: ~values.isin(pair)]
    share = len(others) / column.count()
    far = ((others < 0) | (others >= LEAST_FAR_CODE)).all()
    if share <= STRAY_SHARE or (far and share < 0.5):
        codes = [label_text(code) for code in sorted(others.unique())]
        found = (
            f"The outcome {column.name!r} is {pair[0]} or {pair[1]}, except for "
            f"{counted(len(others), 'row')} of {listed(codes)}"
        )
        advice = "Correct them, or declare them missing, or name the family if they are real."
        text = f"{found} (the first is row {others.index[0]}). {advice}"
        raise DataError(Message(text, anonymous=f"{found}. {advice}", options=["missing"]))
