"""An outcome of every family on the same planted effects, and posteriors that need no sampler."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from support import binary_outcome, planted, survival_outcome

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.newton import Ridged, maximise
from bayesel.reference.posterior import Posterior


def _simulate(kind, rows, seed):
    X, eta = planted(rows, seed=seed)
    X["g"] = pd.Categorical(X["g"], ["low", "mid", "high"])
    random = np.random.default_rng([seed, 3])
    if kind == "binomial":
        return X, binary_outcome(eta, seed), None
    if kind == "trials":
        trials = random.integers(1, 9, rows)
        y = pd.DataFrame({"k": random.binomial(trials, expit(eta)), "n": trials})
        return X, y, bs.Binomial(trials="n")
    if kind == "gaussian":
        return X, pd.Series(50 + eta + random.normal(size=rows), name="y"), None
    if kind == "gamma":
        return X, pd.Series(np.exp(1 + eta) * random.gamma(2, 0.5, rows), name="y"), bs.Gamma()
    if kind in ("poisson", "negative_binomial"):
        years, mixed = random.choice([1.0, 5.0], rows), kind != "poisson"
        mean = years * np.exp(eta - 1) * (random.gamma(2, 0.5, rows) if mixed else 1)
        family = (bs.NegativeBinomial if mixed else bs.Poisson)(exposure="years")
        return X.assign(years=years), pd.Series(random.poisson(mean), name="y"), family
    if kind == "ordinal":
        y = np.digitize(eta + random.logistic(size=rows), [-1, 0.3, 1.5])
        return X, pd.Series(y, name="y"), bs.Ordinal()
    if kind == "multinomial":
        y = (np.outer(eta, [0, 1, -0.5]) + random.gumbel(size=(rows, 3))).argmax(axis=1)
        return X, pd.Series(y, name="y"), bs.Multinomial(levels=[0, 1, 2])
    competing = kind == "fine_gray"
    return X, survival_outcome(eta, seed, competing), bs.FineGray() if competing else bs.Cox()


KINDS = ["binomial", "trials", "gaussian", "poisson", "negative_binomial"]
KINDS += ["ordinal", "multinomial", "cox", "fine_gray", "gamma"]
OUTCOMES = {kind: partial(_simulate, kind) for kind in KINDS}


def simulated_cohort(kind, rows, seed):
    return read_cohort(*OUTCOMES[kind](rows, seed))


def laplace_posterior(design, family, outcome, draws, seed):
    """Draws from the normal approximation under a N(0, 1) prior."""
    likelihood = family.pointwise(outcome)
    bound = likelihood.on(design.matrix)
    mode = maximise(bound, bound.start(), ridge=1).theta
    inverse_factor = Ridged(bound, 1).inverse_factor(mode, np.arange(1))[0]
    theta = (
        mode
        + np.random.default_rng(seed).normal(size=(draws, len(inverse_factor))) @ inverse_factor
    )
    base = bound.base(theta)
    if family.name == "ordinal":
        base = np.sort(base, axis=1)
    if family.name == "negative_binomial":
        base[:, 1] = np.clip(base[:, 1], -1, 4)
    return Posterior(design, likelihood, bound.eta(theta), base)


def laplace_reference(X, y, family=None, draws=200, seed=0, force=(), groups=None):
    cohort = read_cohort(X, y, family, groups=groups)
    design = learn_design(cohort.table, DesignOptions(force=tuple(force)))
    posteriors = {
        name: [laplace_posterior(design, one, cohort.outcomes[name], draws, seed)]
        for name, one in cohort.families.items()
    }
    return bs.Reference(cohort, posteriors)
