"""Delayed entry with strata, the check of hazards and multiple imputation, beside R's packages.

`coverage` plants slopes and gaps that go with the outcome, as the tests do, and needs no R.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu, in_r, parser, row

import bayesel as bs

SIZES = (3_000, 30_000)
COLUMNS = [f"x{index}" for index in range(15)]
TERMS = " + ".join(COLUMNS)


def cohort(rows, gaps=0.0):
    """The table, with gaps in five columns, and its path as CSV."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, len(COLUMNS))) + random.normal(size=(rows, 1)) / 2
    start = random.uniform(-1, 1, rows).clip(0)
    event, lost = random.exponential(np.exp(X[:, 1] / 2 - X[:, 0])), random.uniform(0, 3, rows)
    X[:, :5] = np.where(random.random((rows, 5)) < gaps, np.nan, X[:, :5])
    table = pd.DataFrame(X, columns=COLUMNS).assign(centre=random.choice(list("abcdefgh"), rows))
    table = table.assign(
        start=start, time=start + np.minimum(event, lost), status=1 * (event < lost)
    )
    path = Path(tempfile.mkdtemp()) / "cohort.csv"
    table.to_csv(path, index=False)
    return table, path


def beside(title, rows, work, code):
    ours, theirs = cpu(work, repeats=1, warm_up=rows == SIZES[0]), in_r(code, timeout=600)
    row(title, f"{rows:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")


def cox(rows):
    table, path = cohort(rows)
    method = bs.Full(family=bs.Cox(entry="start", strata="centre"), formula=TERMS)
    code = f"""library(survival); d <- read.csv('{path}')
        cpu(cox.zph(coxph(Surv(start, time, status) ~ {TERMS} + strata(centre), d, x = TRUE)))"""
    y = table[["start", "time", "status"]]
    beside("Entry and strata, with cox.zph", rows, lambda: method.fit(table, y), code)


def imputation(rows):
    table, path = cohort(rows, gaps=0.2)
    method = bs.Full(family="cox", imputations=5, random_state=0)
    code = f"""library(survival); library(mice); d <- read.csv('{path}')
        d <- d[setdiff(names(d), c('centre', 'start'))]
        cpu({{ d$hazard <- nelsonaalen(d, time, status)
            used <- make.predictorMatrix(d); used[, 'time'] <- 0
            completed <- mice(d, m = 5, predictorMatrix = used, printFlag = FALSE)
            pool(with(completed, coxph(Surv(time, status) ~ {TERMS}))) }})"""
    X, y = table[COLUMNS], table[["time", "status"]]
    beside("Cox, 5 imputations", rows, lambda: method.fit(X, y), code)


def coverage(cohorts=100, kinds=("linear", "binary", "cox", "interaction", "patients")):
    tests = Path(__file__).parents[1] / "tests"
    sys.path += [str(tests), str(tests / "methods")]
    from test_multiple_imputation import planted

    row("Outcome", "Imputations", "Largest bias", "Coverage of each slope")
    for kind in kinds:
        for count in (1, 5):
            found = []
            for seed in range(1000, 1000 + cohorts):
                X, y, options, groups, truth = planted(kind, 300, seed)
                method = bs.Full(imputations=count, random_state=seed, **options)
                rows = method.fit(X, y, groups=groups).summary().loc[truth.index]
                shown = np.exp(truth) if method.model_of().family.ratio else truth
                found.append(
                    [rows["coefficient"] - truth, shown.between(rows["lower"], rows["upper"])]
                )
            bias, covered = np.mean(np.array(found, float), axis=0)
            row(
                kind,
                count,
                f"{np.abs(bias).max():.2f}",
                f"{covered.min():.2f} to {covered.max():.2f}",
            )


if __name__ == "__main__":
    timed = {"cox": cox, "imputation": imputation}
    cases = parser(__doc__, [*timed, "coverage"]).parse_args().cases or [*timed, "coverage"]
    if wanted := [timed[name] for name in cases if name in timed]:
        row("Fit", "Rows", "bayesel (s)", "R (s)", "Times faster")
    for case in wanted:
        for size in SIZES:
            case(size)
    if "coverage" in cases:
        coverage()
