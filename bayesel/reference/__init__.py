"""Reference models: PyMC priors and sampling, adapters for other fits, and PSIS.

Only `pymc_models`, `pymc_likelihoods` and `compiled` import PyMC, and only when a fit needs them.
"""
