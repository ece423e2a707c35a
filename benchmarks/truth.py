"""On simulated cohorts: is the curve by size true, are shapes found, and do their limits hold?"""

import warnings

import numpy as np
import pandas as pd
from harness import parser, row
from scipy.special import expit, ndtri

import bayesel as bs

FRESH_ROWS = 10_000
# The rows, the correlation of each column with its neighbour, and the log odds ratios.
CURVES = {
    "equal effects": (600, 0.0, [0.6, 0.6, 0.6, 0.3, 0.3, 0.3]),
    "twin columns": (1500, 0.9, [0.5, 0.5, 0, 0, 0.3, 0.3]),
    "falling effects": (300, 0.3, [1.0, -0.7, 0.5, -0.35, 0.25]),
}
# Each is the log odds of a standard normal z, and the column that is seen.
SHAPES = {
    "line": (lambda z: 0.7 * z, lambda z: 60 + 10 * z),
    "line, skewed": (lambda z: 0.5 * np.exp(0.6 * z), lambda z: np.exp(0.6 * z)),
    "weak line, skewed": (lambda z: 0.25 * np.exp(z), np.exp),
    "logarithm": (lambda z: 0.9 * z, np.exp),
    "U": (lambda z: 0.5 * z**2, lambda z: 60 + 10 * z),
    "mild curve": (lambda z: 0.7 * z + 0.12 * z**2, lambda z: 60 + 10 * z),
    "weak logarithm": (lambda z: 0.35 * z, lambda z: np.exp(0.7 * z)),
    "noise": (lambda z: 0 * z, np.exp),
}


def cohort(name, rows, seed):
    _, correlation, effects = CURVES[name]
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(rows, 12))
    matrix[:, 1::2] = correlation * matrix[:, ::2] + (1 - correlation**2) ** 0.5 * matrix[:, 1::2]
    y = random.binomial(1, expit(matrix[:, : len(effects)] @ effects - 0.7))
    return pd.DataFrame(matrix).add_prefix("x"), pd.Series(y, name="y")


def distances(name, seed, validate):
    """Each size's held-out elpd difference and AUC less the fresh rows', in standard errors."""
    X, y = cohort(name, CURVES[name][0], [seed, 0])
    model = bs.Horseshoe(sampler=bs.Sampler(engine="gibbs"), random_state=seed).fit(X, y)
    fresh = cohort(name, FRESH_ROWS, [seed, 1])
    table = model.reference_.search(10, validate=validate, test=fresh).table
    elpd = table["elpd_diff"] - table["test_elpd_diff"] * len(X) / FRESH_ROWS
    auc = table["auc"] - table["test_auc"]
    return pd.DataFrame({"elpd": elpd / table["elpd_diff_se"], "auc": auc / table["auc_se"]})[1:]


def curves(replicates):
    row("Cohorts", "Validation", "elpd within 3 SE", "AUC within 3 SE", "Furthest elpd, in SE")
    for name in CURVES:
        for validate in ("auto", "loo"):
            found = pd.concat(
                distances(name, seed, validate) for seed in range(replicates or 7)
            ).abs()
            shares = (f"{share:.1%}" for share in (found <= 3).mean())
            row(name, validate, *shares, f"{found['elpd'].max():.1f}")


def shaped_cohort(name, seed):
    log_odds, seen = SHAPES[name]
    random = np.random.default_rng(seed)
    z = random.normal(size=(500, 8))
    X = pd.DataFrame(z[:, 1:]).add_prefix("other").assign(x=seen(z[:, 0]))
    return X, random.binomial(1, expit(log_odds(z[:, 0]) + z[:, 1:3] @ [0.6, -0.4] - 1))


def shape_of(name, seed):
    model = bs.Full(shapes="auto").fit(*shaped_cohort(name, seed))
    columns = " ".join(model.coef_.filter(like="x").index)
    return "bend" if "bend" in columns else "logarithm" if "log" in columns else "line"


def shapes(replicates):
    row("Truth", "Line", "Logarithm", "Bend")
    for name in SHAPES:
        found = [shape_of(name, seed) for seed in range(replicates or 100)]
        row(
            name, *(f"{found.count(one) / len(found):.0%}" for one in ("line", "logarithm", "bend"))
        )


def held_effects(method, name, seed):
    """Whether the limits hold the truth, and their width, at four centiles against the median."""
    log_odds, seen = SHAPES[name]
    model, z = method.fit(*shaped_cohort(name, seed)), ndtri([0.05, 0.25, 0.75, 0.95])
    pairs = ({"x": (seen(0.0), seen(one))} for one in z)
    limits = pd.concat(model.effects(contrasts=pair).loc[["x"]] for pair in pairs)
    (lower, upper), truth = np.log(limits[["lower", "upper"]].T.to_numpy()), log_odds(z)
    truth -= log_odds(0.0)
    return np.mean((lower <= truth) & (truth <= upper)), np.mean(upper - lower)


def limits(replicates):
    methods = {
        "Full": lambda seed: bs.Full(shapes="auto"),
        "Projection": lambda seed: bs.Projection(
            force=["x"], sampler=bs.Sampler(engine="gibbs"), validate=None, random_state=seed
        ),
    }
    row("Truth", *(f"{name}: held (mean width)" for name in methods))
    for name in SHAPES:
        found = (
            np.mean([held_effects(make(seed), name, seed) for seed in range(replicates or 50)], 0)
            for make in methods.values()
        )
        row(name, *(f"{held:.0%} ({width:.2f})" for held, width in found))


if __name__ == "__main__":
    cases = {"curves": curves, "shapes": shapes, "limits": limits}
    options = parser(__doc__, list(cases))
    options.add_argument("--replicates", type=int, help="by default 7, 100 and 50 for the cases")
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    for case in arguments.cases or cases:
        cases[case](arguments.replicates)
