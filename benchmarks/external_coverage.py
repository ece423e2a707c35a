"""How often the intervals of validate, of subgroups, of sites and of an update hold the truth."""

from collections import defaultdict

import numpy as np
import pandas as pd
from harness import parser, row
from scipy.special import expit

import bayesel as bs
from bayesel.report import concerns

SCORE = bs.Published("x", trust="x")
OVERALL = ["ici", "e90", "ppv", "npv", "net_benefit"]
IN_SUBGROUPS = ["auc", "calibration_slope", "observed_expected", "net_benefit"]
LARGE = 100_000


def binary(slope=1.0, shift=0.0, mean=-1.0, visits=1, oversampled=False):
    def cohort(rows, random):
        patient = np.arange(rows) // visits
        x, luck = random.normal(mean, 1, rows)[patient], random.random(rows)[patient]
        luck = np.where(random.random(rows) < 0.7, luck, random.random(rows))
        y = 1 * (luck < expit(shift + slope * x))
        X = pd.DataFrame({"x": x, "group": patient % 2, "patient": patient, "w": 3 - 2 * y})
        if not oversampled:
            return X, y, {"groups": "patient"} if visits > 1 else {}
        kept = (y == 1) | (random.random(rows) < 1 / 3)
        return X[kept], y[kept], {"sample_weight": "w"}

    return cohort, SCORE, {"threshold": round(float(expit(mean)), 2)}


def survival():
    def cohort(rows, random):
        x = random.normal(0, 0.8, rows)
        time, end = random.exponential(2 * np.exp(-0.8 * x)), random.uniform(0.2, 3, rows)
        y = pd.DataFrame({"time": np.minimum(time, end), "status": 1 * (time < end)})
        return pd.DataFrame({"x": x, "group": np.arange(rows) % 2}), y, {}

    score = bs.Published("x", baseline_risk={1: 0.3}, trust="x")
    return cohort, score, {"threshold": 0.35, "family": bs.Cox(censoring="independent")}


CASES = {
    "calibrated": (500, binary()),
    "miscalibrated": (500, binary(0.6, 0.2)),
    "few_events": (400, binary(mean=-3.0)),
    "no_signal": (400, binary(0.0, -1.0)),
    "repeated": (800, binary(0.8, visits=4)),
    "weighted": (1000, binary(0.8, oversampled=True)),
    "survival": (400, survival()),
}


def holds(rows, truth):
    return ((rows["lower"] <= truth) & (truth <= rows["upper"])).tolist()


def external(name, cohorts):
    rows, (cohort, score, options) = CASES[name]
    random, found = np.random.default_rng(1), defaultdict(list)
    X, y, design = cohort(LARGE, random)
    large = bs.validate(score, X, y, resamples=2, **options, **design)
    truth = large.summary().set_index("metric")["estimate"]
    if name == "calibrated":
        truth[["ici", "e90"]] = 0
    for seed in range(cohorts):
        X, y, design = cohort(rows, random)
        own = bs.validate(
            score, X, y, by="group", resamples=200, random_state=seed, **options, **design
        )
        for metric in OVERALL:
            found[metric] += holds(own.estimates[own.estimates["metric"] == metric], truth[metric])
        for metric in IN_SUBGROUPS:
            levels = own.subgroups[own.subgroups["metric"] == metric]
            found[f"subgroup {metric}"] += holds(levels, truth[metric])
        at = own.decision.iloc[[(own.decision["threshold"] - options["threshold"]).abs().argmin()]]
        curve = large.decision
        found["decision curve"] += holds(
            at, np.interp(at["threshold"].item(), curve["threshold"], curve["net_benefit"])
        )
    return found


def cross_validated(cohorts):
    """The truth is the final model's figure in 20,000 new patients."""
    (cohort, _, options), random, found = binary(), np.random.default_rng(1), defaultdict(list)
    new, method = cohort(20_000, random)[:2], bs.Full(formula="x + group")
    for seed in range(cohorts):
        study = (method, *cohort(400, random)[:2], bs.RepeatedCV(5, 2))
        own = bs.compare(*study, by="group", importance=False, random_state=seed, **options)
        large = bs.validate(own, *new, by="group", resamples=2, **options)
        for table, metrics, name in (
            ("estimates", OVERALL, ""),
            ("subgroups", IN_SUBGROUPS, "subgroup "),
        ):
            for metric in metrics:
                rows, truth = (
                    getattr(r, table).query(f"metric == '{metric}'") for r in (own, large)
                )
                found[name + metric] += holds(rows, truth["estimate"].to_numpy())
    return found


def sites(cohorts):
    """Eight sites of 300 rows, whose true slopes have mean 1 and standard deviation 0.3."""
    random, found, site = np.random.default_rng(1), defaultdict(list), np.arange(2400) % 8
    for _ in range(cohorts):
        slopes, x = random.normal(1, 0.3, 9), random.normal(-0.5, 1.2, len(site))
        y = 1 * (random.random(len(site)) < expit(slopes[site] * x))
        results = bs.validate(SCORE, pd.DataFrame({"x": x}), y, sites=site, resamples=2)
        own, pooled = (
            table.query("metric == 'calibration_slope'")
            for table in (results.sites, results.heterogeneity)
        )
        found["a site's slope"] += holds(own, slopes[:8])
        found["pooled slope"] += holds(pooled, 1)
        new = pooled.assign(lower=pooled["prediction_lower"], upper=pooled["prediction_upper"])
        found["a new site's slope"] += holds(new, slopes[8])
    return found


def update(cohorts):
    """A model of three terms from 300 rows, updated on 300 whose intercept or slope differs."""
    random, found, slopes = np.random.default_rng(1), defaultdict(list), np.array([1, -0.6, 0.4])

    def cohort(rows, shift, factor):
        X = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
        risk = expit(shift + factor * X.to_numpy() @ slopes)
        return X, 1 * (random.random(rows) < risk), risk

    for _ in range(cohorts):
        for name, method in (("full", bs.Full()), ("lasso", bs.Lasso(random_state=1))):
            model = method.fit(*cohort(300, -1, 1)[:2])
            for how, factor in (("intercept", 1), ("slope", 0.7)):
                updated = model.update(*cohort(300, 0, factor)[:2], how, schemes=[])
                X, _, risk = cohort(20, 0, factor)
                found[f"{name}, {how}"] += holds(updated.predict_interval(X), risk)
    return found


def internal_subgroups(cohorts):
    """600 rows at six like sites, 30% in one subgroup, which every other model has as a term."""
    random, found = np.random.default_rng(1), defaultdict(list)
    options = {"by": "g", "threshold": 0.3, "importance": False}

    def cohort(rows):
        X = pd.DataFrame(random.normal(size=(rows, 5)), columns=list("abcde"))
        group = 1 * (random.random(rows) < 0.3)
        risk = expit(-1.1 + X.to_numpy() @ [1, -0.6, 0.4, 0, 0] + 0.3 * group)
        return X.assign(g=group, site=np.arange(rows) % 6), 1 * (random.random(rows) < risk)

    new, schemes = cohort(30_000), [bs.Optimism(), bs.Sites("site")]
    for seed in range(cohorts):
        method = bs.Full(formula="a + b + c + d + e" + (" + g" if seed % 2 else ""))
        own = bs.compare(method, *cohort(600), schemes, random_state=seed, **options)
        truth = bs.validate(own, *new, resamples=2, **options).subgroups
        for (scheme, metric), rows in own.subgroups.groupby(["scheme", "metric"]):
            if metric in IN_SUBGROUPS:
                values = truth.loc[truth["metric"] == metric, "estimate"].to_numpy()
                found[f"{scheme} {metric}"] += holds(rows, values)
    return found


def false_alarms(cohorts):
    """The share of cohorts in which the first screen warns of a right model's calibration."""
    found = defaultdict(list)
    for rows, mean in ((200, -1), (1000, -1), (300, -3)):
        random = np.random.default_rng(5)
        for seed in range(cohorts):
            X = pd.DataFrame({"x": random.normal(mean, 1.2, rows)})
            y = 1 * (random.random(rows) < expit(X["x"]))
            results = bs.validate(SCORE, X, y, resamples=200, random_state=seed)
            text = " ".join(concerns.performance(results, "published"))
            found[f"{rows} rows"].append("predict" in text)
    return found


def main():
    others = {"cv": cross_validated, "sites": sites, "update": update, "warnings": false_alarms}
    others |= {"internal_subgroups": internal_subgroups}
    options = parser(__doc__, [*CASES, *others])
    options.add_argument("--cohorts", type=int, default=100)
    given = options.parse_args()
    for name in given.cases or [*CASES, *others]:
        found = others[name](given.cohorts) if name in others else external(name, given.cohorts)
        row(name, *(f"{what} {np.mean(held):.2f}" for what, held in found.items()))


if __name__ == "__main__":
    main()
