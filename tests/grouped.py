"""Outcomes with planted group effects, and multilevel posteriors that need no sampler."""

from dataclasses import replace

import numpy as np
from simulate import OUTCOMES, laplace_posterior

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.design.formula import parse_candidates
from bayesel.design.groups import GroupDraws
from bayesel.fitting.cohort import read_cohort
from bayesel.reference.posterior import GroupEffects, Product, WithGroups

FORMULA = "a + b + g + noise0 + noise1 + noise2 + (a|site) + (1|ward)"


def with_sites(kind, rows=150, seed=0):
    """The sites follow b, which has an effect, so they have one too."""
    X, y, family = OUTCOMES[kind](rows, seed)
    random = np.random.default_rng([seed, 7])
    sites = np.digitize(X["b"] + random.normal(0, 0.5, rows), np.linspace(-1.5, 1.5, 6))
    return (
        X.assign(site=[f"s{code}" for code in sites], ward=random.integers(4, size=rows)),
        y,
        family,
    )


def indicators(design):
    """Each varying coefficient's columns, written out."""
    return [np.eye(one.size)[one.codes] * one.values[:, None] for one in design.own_group_columns]


def grouped_reference(X, y, family=None, formula=FORMULA, draws=60, force=()):
    """The normal approximation with N(0, 1) effects. Each draw is given a scale near 1."""
    options = DesignOptions(tuple(force), parse_candidates(formula, takes_group_terms=True))
    cohort = read_cohort(X, y, family, keep=options.named_columns)
    design, ((name, family),) = learn_design(cohort.table, options), cohort.families.items()
    blocks = [design.matrix, *indicators(design)]
    wide = np.hstack(blocks)
    dense = laplace_posterior(replace(design, matrix=wide), family, cohort.outcomes[name], draws, 0)
    theta = np.linalg.lstsq(wide, dense.eta[..., 0].T)[0].T
    slopes, *effects = np.hsplit(theta, np.cumsum([block.shape[1] for block in blocks[:-1]]))
    scales = np.random.default_rng(1).uniform(0.5, 1.5, (len(effects), draws))
    each = zip(design.encoder.varying, design.own_group_columns, effects, scales, strict=True)
    parts = {
        one.name: GroupEffects(column, GroupDraws.of(one.name, own[:, :-1], sd))
        for one, column, own, sd in each
    }
    eta = WithGroups(Product(design.matrix, slopes[..., None]), parts)
    return bs.Reference(cohort, {name: [replace(dense, design=design, eta=eta)]})
