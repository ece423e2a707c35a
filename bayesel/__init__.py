"""Which few predictors a clinical model needs, and how far to trust the answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesel import priors as priors
    from bayesel.data.labs import prepare as prepare
    from bayesel.data.reading import read_table as read_table
    from bayesel.errors import BayeselWarning as BayeselWarning
    from bayesel.errors import DataError as DataError
    from bayesel.errors import FitError as FitError
    from bayesel.exploration import associations as associations
    from bayesel.exploration import characteristics as characteristics
    from bayesel.exploration import screen_markers as screen_markers
    from bayesel.families import Binomial as Binomial
    from bayesel.families import Cox as Cox
    from bayesel.families import FineGray as FineGray
    from bayesel.families import Gamma as Gamma
    from bayesel.families import Gaussian as Gaussian
    from bayesel.families import Multinomial as Multinomial
    from bayesel.families import NegativeBinomial as NegativeBinomial
    from bayesel.families import Ordinal as Ordinal
    from bayesel.families import Poisson as Poisson
    from bayesel.families import Within as Within
    from bayesel.methods.babic import BaBIC as BaBIC
    from bayesel.methods.bootstrap_frequency import BootstrapFrequency as BootstrapFrequency
    from bayesel.methods.flat_prior import FlatPrior as FlatPrior
    from bayesel.methods.full import Full as Full
    from bayesel.methods.horseshoe import Horseshoe as Horseshoe
    from bayesel.methods.lasso import Lasso as Lasso
    from bayesel.methods.lasso_frequency import LassoFrequency as LassoFrequency
    from bayesel.methods.learner import Learner as Learner
    from bayesel.methods.preselected import Preselected as Preselected
    from bayesel.methods.projection import Projection as Projection
    from bayesel.methods.published import Published as Published
    from bayesel.methods.random_split import RandomSplit as RandomSplit
    from bayesel.methods.registry import method as method
    from bayesel.methods.stepwise import Stepwise as Stepwise
    from bayesel.projection.reference import Reference as Reference
    from bayesel.reference.sampling import Sampler as Sampler
    from bayesel.report.plots import plot_associations as plot_associations
    from bayesel.storage import load as load
    from bayesel.validation.compare import Provenance as Provenance
    from bayesel.validation.compare import compare as compare
    from bayesel.validation.results import Results as Results
    from bayesel.validation.sample_size import SampleSize as SampleSize
    from bayesel.validation.sample_size import sample_size as sample_size
    from bayesel.validation.schemes import External as External
    from bayesel.validation.schemes import Optimism as Optimism
    from bayesel.validation.schemes import RepeatedCV as RepeatedCV
    from bayesel.validation.schemes import Sites as Sites
    from bayesel.validation.validate import validate as validate

__version__ = "0.1.0"

# Names load on first use, so that `bayesel --help` need not wait for scikit-learn.
_MODULES = {
    "data.labs": ["prepare"],
    "data.reading": ["read_table"],
    "errors": ["BayeselWarning", "DataError", "FitError"],
    "exploration": ["associations", "characteristics", "screen_markers"],
    "families": [
        "Binomial",
        "Cox",
        "FineGray",
        "Gamma",
        "Gaussian",
        "Multinomial",
        "NegativeBinomial",
        "Ordinal",
        "Poisson",
        "Within",
    ],
    "methods.babic": ["BaBIC"],
    "methods.bootstrap_frequency": ["BootstrapFrequency"],
    "methods.flat_prior": ["FlatPrior"],
    "methods.full": ["Full"],
    "methods.horseshoe": ["Horseshoe"],
    "methods.lasso": ["Lasso"],
    "methods.lasso_frequency": ["LassoFrequency"],
    "methods.learner": ["Learner"],
    "methods.preselected": ["Preselected"],
    "methods.projection": ["Projection"],
    "methods.published": ["Published"],
    "methods.random_split": ["RandomSplit"],
    "methods.registry": ["method"],
    "methods.stepwise": ["Stepwise"],
    "projection.reference": ["Reference"],
    "reference.sampling": ["Sampler"],
    "report.plots": ["plot_associations"],
    "storage": ["load"],
    "validation.compare": ["Provenance", "compare"],
    "validation.results": ["Results"],
    "validation.sample_size": ["SampleSize", "sample_size"],
    "validation.schemes": ["External", "Optimism", "RepeatedCV", "Sites"],
    "validation.validate": ["validate"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    if name == "priors":
        return import_module("bayesel.priors")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"bayesel.{module}"), name)
    raise AttributeError(f"module 'bayesel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "priors"])
