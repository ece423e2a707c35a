"""Reference models: PyMC priors and sampling, adapters for other fits, and PSIS.

Only `pymc_models`, `compiled` and the priors' twins import PyMC, when a fit needs them.
"""
