"""The family of a model fitted elsewhere: bayesel's own if it has one, and else a latent one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesel.errors import DataError, listed, require_known
from bayesel.families import FAMILIES, Family
from bayesel.families.distributions import DISTRIBUTIONS, LINKS
from bayesel.families.latent import LATENT_FAMILIES
from bayesel.families.negative_binomial import LARGEST_COUNT
from bayesel.fitting.cohort import read_cohort
from bayesel.runtime import Array

THRESHOLD = "threshold"
ORDERED = ("ordinal", "sratio")
OFFSETS = ("exposure", "offset")
SYNONYMS = {
    "bernoulli": "binomial",
    "categorical": "multinomial",
    "cumulative": "ordinal",
    "normal": "gaussian",
    "student_t": "t",
}
# For each family that is projected exactly: its link, and its base's form of the parameter.
EXACT: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "binomial": ("logit", np.asarray),
    "gaussian": ("identity", np.asarray),
    "poisson": ("log", np.asarray),
    "negative_binomial": ("log", np.log),
    "gamma": ("log", np.reciprocal),
    "ordinal": ("logit", np.asarray),
    "multinomial": ("softmax", np.asarray),
}
NAMES = (*DISTRIBUTIONS, *ORDERED, "multinomial")


@dataclass(frozen=True)
class OutsideFamily:
    """`options` are fields of a family, such as `event` or `exposure`."""

    name: str
    link: str
    options: dict[str, Any]
    may_be_exact: bool = True

    @classmethod
    def called(cls, name: str, link: str | None = None, **options: Any) -> "OutsideFamily":
        """By bayesel's name, Bambi's or PyMC's."""
        spellings = {one.replace("_", ""): one for one in NAMES}
        spellings |= {one.replace("_", ""): meant for one, meant in SYNONYMS.items()}
        name = spellings.get(str(name).lower().replace("_", ""), name)
        if name in FAMILIES and name not in NAMES:
            raise DataError(
                f"A {name} reference cannot be given as draws. Use Projection(reference=...)."
            )
        require_known(name, NAMES, "family")
        links = ["softmax"] if name == "multinomial" else list(LINKS)
        if link is None:
            usual = "logit" if name in ORDERED else links[0]
            link = DISTRIBUTIONS[name].scale.name if name in DISTRIBUTIONS else usual
        require_known(link, links, "link")
        options = {key: value for key, value in options.items() if value is not None}
        if name not in DISTRIBUTIONS and options.keys() & OFFSETS:
            raise DataError("A model of categories cannot be projected with an offset.")
        return cls(name, link, options)

    @classmethod
    def of(cls, given: str | Family, link: str | None = None, **options: Any) -> "OutsideFamily":
        if not isinstance(given, Family):
            return cls.called(given, link, **options)
        own = {key: value for key, value in vars(given).items() if value is not None}
        return cls.called(given.name, link, **options | own)

    def serving(self, X: Any, y: Any) -> "OutsideFamily":
        """Latent, if the counts are too large for bayesel's own family."""
        if self.name != "negative_binomial":
            return self
        latent = replace(self, may_be_exact=False)
        (outcome,) = read_cohort(X, y, latent.family, only=()).outcomes.values()
        return latent if outcome.y.max() > LARGEST_COUNT else self

    @property
    def is_exact(self) -> bool:
        if not self.may_be_exact or self.name not in EXACT or self.link != EXACT[self.name][0]:
            return False
        return not self.options.keys() & OFFSETS or hasattr(FAMILIES[self.name], "offset")

    @property
    def parameters(self) -> tuple[str, ...]:
        """What a draw holds besides the linear predictor."""
        if self.name in DISTRIBUTIONS:
            return DISTRIBUTIONS[self.name].parameters
        return (THRESHOLD,) if self.name in ORDERED else ()

    @property
    def has_categories(self) -> bool:
        return self.name not in DISTRIBUTIONS

    @property
    def family(self) -> Family:
        kind = "ordinal" if self.has_categories else DISTRIBUTIONS[self.name].kind
        chosen = FAMILIES[self.name] if self.is_exact else LATENT_FAMILIES[f"latent_{kind}"]
        if unknown := self.options.keys() - chosen.__dataclass_fields__.keys():
            raise DataError(f"A {self.name} reference takes no {listed(sorted(unknown))}.")
        latent = {} if self.is_exact else {"distribution": self.name, "link_name": self.link}
        return chosen(**self.options, **latent)

    def base(self, parameters: Array, size: int) -> Array:
        """Draws x `size`, from draws x parameters. The intercept is 0, as eta holds it."""
        own = EXACT[self.name][1](parameters) if self.is_exact else parameters
        return np.pad(own, ((0, 0), (size - own.shape[1], 0)))
