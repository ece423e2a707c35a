"""validate on 10,000 rows beside 200 bootstrap resamples of rms::val.prob, and how it scales."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu, in_r, parser, row
from scipy.special import expit

import bayesel as bs

SLOPES = np.linspace(-0.6, 0.6, 10)


def cohort(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, len(SLOPES)))).add_prefix("x")
    eta = X.to_numpy() @ SLOPES
    time, end = random.exponential(2 * np.exp(-eta)), random.uniform(0.5, 3, rows)
    timed = pd.DataFrame({"time": np.minimum(time, end), "status": 1 * (time < end)})
    return X, 1 * (random.random(rows) < expit(eta - 1.5)), timed


def beside_rms():
    """All of `validate` with its defaults: 500 resamples of every metric, curves and case mix."""
    model, (X, y, _) = bs.Full().fit(*cohort(1000, 0)[:2]), cohort(10_000, 1)
    found, path = [], Path(tempfile.mkdtemp()) / "risks.csv"
    ours = cpu(lambda: found.append(bs.validate(model, X, y, random_state=1)))
    figures = found[-1].summary().set_index("metric")["estimate"]
    pd.DataFrame({"p": model.predict_risk(X), "y": y}).to_csv(path, index=False)
    theirs, *expected = in_r(f"""
        d <- read.csv({json.dumps(str(path))})
        whole <- rms::val.prob(d$p, d$y, pl = FALSE)
        seconds <- cpu(for (b in 1:200) {{
            rows <- sample(nrow(d), replace = TRUE)
            rms::val.prob(d$p[rows], d$y[rows], pl = FALSE)
        }})
        c(seconds, unname(whole[c("C (ROC)", "Slope", "Eavg", "E90")]))
    """)
    row("Program", "Resamples", "CPU seconds", "AUC", "Slope", "ICI", "E90")
    row(*["---"] * 7)
    own = figures[["auc", "calibration_slope", "ici", "e90"]]
    row("bayesel", 500, f"{ours:.2f}", *(f"{value:.5f}" for value in own))
    row("rms", 200, f"{theirs:.2f}", *(f"{value:.5f}" for value in expected))
    print(f"\nbayesel takes {ours / theirs:.2f} times as long as rms.")


def scaling():
    X, y, timed = cohort(1000, 0)
    logistic, cox = bs.Full().fit(X, y), bs.Full(family="cox").fit(X, timed)
    tasks = {
        "validate": lambda X, y, _: bs.validate(logistic, X, y),
        "with three subgroups": lambda X, y, _: bs.validate(logistic, X, y, by="x0"),
        "with eight sites": lambda X, y, _: bs.validate(logistic, X, y, sites=X.index % 8),
        "update": lambda X, y, _: logistic.update(X, y, "slope"),
        "validate, Cox": lambda X, _, y: bs.validate(cox, X, y, horizon=1),
        "at three horizons": lambda X, _, y: bs.validate(cox, X, y, horizon=[1, 0.5, 2]),
        "update, Cox": lambda X, _, y: cox.update(X, y, "slope", horizon=1),
    }
    sizes = [cohort(rows, 1) for rows in (1000, 10_000)]
    tasks["validate, Cox"](*cohort(100, 2)), tasks["update"](*cohort(100, 2))
    row("CPU seconds", "1,000 rows", "10,000 rows")
    row(*["---"] * 3)
    for name, task in tasks.items():
        seconds = [cpu(partial(task, *data), repeats=1, warm_up=False) for data in sizes]
        row(name, *(f"{one:.1f}" for one in seconds))


def main():
    cases = {"rms": beside_rms, "scaling": scaling}
    for name in parser(__doc__, cases).parse_args().cases or cases:
        cases[name]()


if __name__ == "__main__":
    main()
