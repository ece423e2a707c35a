"""A file per prior on the slopes, with its part of the PyMC model."""

from bayesel.reference.priors.base import Prior
from bayesel.reference.priors.flat import Flat
from bayesel.reference.priors.horseshoe import Horseshoe

__all__ = ["Flat", "Horseshoe", "Prior"]
