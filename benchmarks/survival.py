"""Cox, Fine-Gray and baBIC on the ageing cohort, beside coxph, cmprsk::crr and comprisk.

The peers start from a numeric matrix, so a single fit is timed both from that matrix and from the
table of strings. crr takes about a minute and runs once, however many cases need it.
"""

import resource
from functools import cache
from pathlib import Path

import pandas as pd
from harness import cpu, in_python, in_r, parser, row, workload

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.maximum_likelihood import fit_maximum_likelihood

FORCED = ["age", "sex"]


def families(wolbers=False):
    disabilities = ("adl", "iadl", "walk")
    return {"death": bs.Cox("death_time", "death_status")} | {
        name: bs.FineGray(
            f"{name}_time", f"{name}_status", wolbers=wolbers, censoring="independent"
        )
        for name in disabilities
    }


def read_ageing(path):
    table = pd.read_csv(path)
    y = table.filter(regex="_(time|status)$")
    return table.drop(columns=y.columns), y


def r_seconds(path, code):
    return in_r(f"""
        d <- read.csv('{path}', stringsAsFactors = TRUE)
        X <- model.matrix(~ ., d[!grepl('_(time|status)$', names(d))])[, -1]
        {code}""")


@cache
def crr_seconds(path):
    return r_seconds(path, "library(cmprsk); cpu(crr(d$adl_time, d$adl_status, X))")


def comprisk_seconds(path, python):
    code = f"""
import time, pandas as pd
from comprisk import FineGrayRegression
d = pd.read_csv({str(path)!r})
X = pd.get_dummies(d.select_dtypes(exclude="number"), drop_first=True).to_numpy(float)
outcome = dict(time=d["adl_time"].to_numpy(), event=d["adl_status"].to_numpy())
for rows in (500, len(X)):  # the first fit warms up
    start = time.process_time()
    FineGrayRegression(robust_se=True).fit(X[:rows], **{{k: v[:rows] for k, v in outcome.items()}})
print(time.process_time() - start)
"""
    return in_python(code, python)


def single_fit_seconds(path, name):
    (X, y), family = read_ageing(path), families()[name]
    cohort = read_cohort(X, y, {name: family})
    design = learn_design(cohort.table, DesignOptions())
    fit = cohort.families[name], cohort.outcomes[name]
    return {
        "from the matrix": cpu(lambda: fit_maximum_likelihood(design, *fit), 9),
        "from the table": cpu(lambda: bs.Full(family=family).fit(X, y), 9),
    }


def babic_seconds(path, **timing):
    X, y = read_ageing(path)
    return cpu(lambda: bs.BaBIC(family=families(), force=FORCED).fit(X, y), **timing)


def beside(work, seconds, peer, peer_seconds):
    ratio = f"{peer_seconds / seconds:,.1f} times as fast"
    row(work, f"{seconds:.3f} s", f"{peer}: {peer_seconds:.3f} s", ratio)


def babic(path, options):
    beside("All of baBIC", babic_seconds(path), "one crr fit", crr_seconds(path))


def fine_gray(path, options):
    peers = [("crr", crr_seconds(path))]
    if options.comprisk_python:
        peers.append(("comprisk", comprisk_seconds(path, options.comprisk_python)))
    for source, seconds in single_fit_seconds(path, "adl").items():
        for peer in peers:
            beside(f"One Fine-Gray fit {source}", seconds, *peer)


def cox(path, options):
    fit = "coxph(Surv(d$death_time, d$death_status) ~ X)"
    peer = r_seconds(path, f"library(survival); {fit}; median(replicate(5, cpu({fit})))")
    for source, seconds in single_fit_seconds(path, "death").items():
        beside(f"One Cox fit {source}", seconds, "coxph", peer)


def scaling(path, options):
    """Both sizes come from the same simulator. A fresh process gives a true peak of memory."""
    code = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import survival; "
    paths = [str(workload("ageing", scale=scale)) for scale in (1, 10)]
    small, large, peak = in_python(code + f"print(survival.at_two_sizes(*{paths!r}))")
    for work, before, after in zip(("baBIC", "Fine-Gray", "Cox"), small, large, strict=True):
        result = f"{after / before:.1f} times the time, peak {peak:.2f} GB"
        ours = f"a tenth of the rows: {before:.3f} s"
        row(f"{work}, ten times the rows", f"{after:.3f} s", ours, result)


def at_two_sizes(small, large):
    def fit_seconds(path, name):
        X, y = read_ageing(path)
        return cpu(lambda: bs.Full(family=families()[name]).fit(X, y))

    seconds = [
        [babic_seconds(path, repeats=1, warm_up=path == small)]
        + [fit_seconds(path, name) for name in ("adl", "death")]
        for path in (small, large)
    ]
    return [*seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9]


def projection(path, options):
    X, y = read_ageing(path)
    model = bs.Projection(family=families(), force=FORCED, random_state=1)
    seconds = cpu(lambda: model.fit(X, y), repeats=1, warm_up=False)
    kept = f"{len(model.selected_)} terms kept"
    row("Projection, four outcomes, compiling included", f"{seconds:.0f} s", "", kept)


CASES = {case.__name__: case for case in (babic, fine_gray, cox, scaling, projection)}

if __name__ == "__main__":
    arguments = parser(__doc__, CASES)
    arguments.add_argument("--comprisk-python", help="an interpreter that has comprisk")
    options = arguments.parse_args()
    if unknown := set(options.cases) - set(CASES):
        arguments.error(f"unknown cases: {', '.join(unknown)}")
    path = workload("ageing", options.workloads)
    row("Work", "bayesel", "Beside", "Result")
    row(*["---"] * 4)
    for name in options.cases or CASES:
        CASES[name](path, options)
