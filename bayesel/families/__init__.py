"""A file per kind of outcome: how it is read, its likelihood and its predictions."""

from bayesel.families.base import Family, Likelihood, Outcome, Pointwise
from bayesel.families.binomial import Binomial
from bayesel.families.cox import Cox
from bayesel.families.fine_gray import FineGray
from bayesel.families.gamma import Gamma
from bayesel.families.gaussian import Gaussian
from bayesel.families.multinomial import Multinomial
from bayesel.families.negative_binomial import NegativeBinomial
from bayesel.families.ordinal import Ordinal
from bayesel.families.poisson import Poisson
from bayesel.families.registry import FAMILIES, FamilySpec, resolve_families
from bayesel.families.within import Within

__all__ = [
    "FAMILIES",
    "Binomial",
    "Cox",
    "Family",
    "FamilySpec",
    "FineGray",
    "Gamma",
    "Gaussian",
    "Likelihood",
    "Multinomial",
    "NegativeBinomial",
    "Ordinal",
    "Outcome",
    "Pointwise",
    "Poisson",
    "Within",
    "resolve_families",
]
