"""The table of methods by name, as the command line and study files spell them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesel.errors import DataError, require_known

if TYPE_CHECKING:
    from bayesel.methods.base import Method


@dataclass(frozen=True)
class Entry:
    """A method's module and class, and the options that its name settles."""

    module: str
    name: str
    fixed: Mapping[str, Any] = field(default_factory=dict)

    def load(self) -> "type[Method]":
        return getattr(import_module(f"bayesel.methods.{self.module}"), self.name)

    @property
    def options(self) -> list[str]:
        """The options left to the user."""
        return [option.name for option in fields(self.load()) if option.name not in self.fixed]


_LEARNERS = ("svm", "neural_network", "tree", "forest", "bayesian_network", "naive_bayes")

METHODS: dict[str, Entry] = {
    "projection": Entry("projection", "Projection"),
    "horseshoe": Entry("horseshoe", "Horseshoe"),
    "flat": Entry("flat_prior", "FlatPrior"),
    "lasso": Entry("lasso", "Lasso"),
    "lasso_frequency": Entry("lasso_frequency", "LassoFrequency"),
    "babic": Entry("babic", "BaBIC"),
    **{
        name: Entry("babic", "BaBIC", {"combine": name})
        for name in ("union", "intersection", "individual")
    },
    "stepwise": Entry("stepwise", "Stepwise"),
    **{
        name: Entry("stepwise", "Stepwise", {"direction": name}) for name in ("forward", "backward")
    },
    "bootstrap": Entry("bootstrap_frequency", "BootstrapFrequency"),
    "random_split": Entry("random_split", "RandomSplit"),
    "full": Entry("full", "Full"),
    "logistic": Entry("full", "Full"),
    **{name: Entry("learner", "Learner", {"estimator": name}) for name in _LEARNERS},
}

DEFAULT_METHODS = ("projection", "horseshoe", "lasso", "babic", "bootstrap", "full")
EIGHT_TECHNIQUES = ("logistic", "lasso", *_LEARNERS)


def method(name: str, **options: Any) -> "Method":
    """An unfitted method, from the name that the command line uses.

    Parameters
    ----------
    name : str
        Such as "projection", "lasso", "backward", "bootstrap" or "forest".
    **options : dict
        The method's parameters.

    Returns
    -------
    Method
        The estimator, with any option that its name settles.

    Examples
    --------
    >>> import bayesel as bs
    >>> bs.method("backward", criterion="aic")
    Stepwise(criterion='aic', direction='backward')
    """
    require_known(name, list(METHODS), "method")
    entry = METHODS[name]
    for option, value in options.items():
        if option not in entry.fixed:
            require_known(option, entry.options, f"An option of {name}")
        elif value != entry.fixed[option]:
            raise DataError(f"{name!r} means {option}={entry.fixed[option]!r}, not {value!r}.")
    return entry.load()(**{**options, **entry.fixed})
