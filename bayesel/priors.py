"""The priors that `Projection` and `Horseshoe` take as `prior=`.

Examples
--------
>>> import bayesel as bs
>>> bs.Projection(prior=bs.priors.R2D2(mean_r2=0.2)).prior.mean_r2
0.2
"""

from bayesel.reference.priors import R2D2, Horseshoe, Normal

__all__ = ["R2D2", "Horseshoe", "Normal"]
