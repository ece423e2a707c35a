"""A file per prior on the slopes, with its part of the PyMC model and its moves for Gibbs."""

from bayesel.reference.priors.base import Prior
from bayesel.reference.priors.horseshoe import Horseshoe
from bayesel.reference.priors.normal import Normal
from bayesel.reference.priors.r2d2 import R2D2
from bayesel.reference.priors.registry import PRIORS, read_prior

__all__ = ["PRIORS", "R2D2", "Horseshoe", "Normal", "Prior", "read_prior"]
