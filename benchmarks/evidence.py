"""How the defaults compare with the other methods, on real cohorts and on known truth.

Each finished cohort is appended to the results file, so a run can be stopped and continued.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from boosting import Boosting
from cohorts import COLUMNS, REAL, SIMULATED, TUNED, UNTOUCHED, simulate
from harness import parser, row
from joblib import Parallel, delayed

import bayesel as bs

MEASURES = {
    "discrimination": ("AUC or C", 3),
    "log_score": ("Log score", 3),
    "calibration_slope": ("Calibration slope (median)", 2),
    "terms": ("Terms kept", 1),
    "stability": ("Selection stability", 2),
    "false": ("False selections", 1),
    "empty": ("Share of fits with no term", 2),
}
TRAINING_ROWS, TEST_ROWS = 400, 5000


METHODS = {
    # Only the folds' models are scored, and by default they come from this sampler anyway.
    "projection": bs.Projection(sampler=bs.Sampler(engine="gibbs")),
    "lasso": bs.Lasso(),
    "lasso_shapes": bs.Lasso(shapes="auto"),
    "boosting": Boosting(),
    "babic": bs.BaBIC(),
    "bootstrap": bs.BootstrapFrequency(),
    "lasso_1se": bs.Lasso(rule="one_se"),
    "full": bs.Full(),
    **{rule: bs.Projection(size=rule) for rule in ("one_se", "within", "explained")},
}
USUAL = list(METHODS)[:6]


def methods(arguments):
    return {name: METHODS[name] for name in arguments.methods}


def stability(frequency, fits):
    """Nogueira, Sechidis and Brown (2018): 1 if every fit agrees, 0 if they agree by chance."""
    chance = frequency.mean() * (1 - frequency.mean())
    return (
        1 - (frequency * (1 - frequency)).mean() * fits / (fits - 1) / chance if chance else np.nan
    )


def summarised(scores, frequency):
    """One method's figures, from a row per fit and each term's share of selections."""
    scores = scores.assign(discrimination=scores["c_index" if "c_index" in scores else "auc"])
    return {
        **scores[["discrimination", "log_score", "terms"]].mean(),
        "calibration_slope": scores["calibration_slope"].median(),
        "stability": stability(frequency, len(scores)),
        "empty": (scores["terms"] == 0).mean(),
        "fits": len(scores),
    }


def by_fit(scores, method):
    return scores.query("method == @method").pivot(index="split", columns="metric", values="value")


def real(name, arguments):
    X, y, family = REAL[name](arguments.data)
    scheme = bs.RepeatedCV(5, arguments.repeats)
    options = {"importance": False, "random_state": 1, "n_jobs": arguments.jobs}
    results = bs.compare(methods(arguments), X, y, [scheme], family=family, **options)
    found = {}
    for method, selection in results.selection.groupby("method", sort=False):
        scores = by_fit(results.scores, method)
        if len(scores) == 5 * arguments.repeats:  # a mean over fewer folds would not be comparable
            found[method] = summarised(scores, selection["frequency"])
    return found


def replicate(name, seed, arguments):
    external = bs.External(*simulate(name, TEST_ROWS, [seed, 1]))
    X, y = simulate(name, TRAINING_ROWS, [seed, 0])
    results = bs.compare(methods(arguments), X, y, [external], importance=False, random_state=seed)
    kept = {method: model.selected_ for method, model in results.models.items()}
    return results.scores.assign(split=seed), kept


def simulated(name, arguments):
    runs = Parallel(arguments.jobs)(
        delayed(replicate)(name, seed, arguments) for seed in range(arguments.replicates)
    )
    scores, true = pd.concat(run[0] for run in runs), [COLUMNS[c] for c in SIMULATED[name][1]]
    found = {}
    for method in arguments.methods:
        frequency = pd.DataFrame(
            [np.isin(COLUMNS, run[1][method]) for run in runs], columns=COLUMNS
        ).mean()
        found[method] = summarised(by_fit(scores, method), frequency)
        found[method]["false"] = frequency.drop(true).sum()
    return found


def print_tables(done):
    table = pd.concat({name: pd.DataFrame(found).T for name, found in done.items()}).astype(float)
    for measure, (title, digits) in MEASURES.items():
        if measure not in table:
            continue
        wide = table[measure].unstack().filter(METHODS)
        parts = []
        for label, loaders in (("tuned", TUNED), ("untouched", UNTOUCHED)):
            rows = wide.filter([load.__name__ for load in loaders], axis=0)
            if len(rows) and measure not in ("false", "empty"):
                parts += [rows, rows.mean(skipna=False).to_frame(f"**mean, {label}**").T]
        wide = pd.concat([*parts, wide.filter(SIMULATED, axis=0)])
        print(f"\n### {title}\n")
        row("", *wide.columns)
        row(*["---"] * (1 + wide.shape[1]))
        for name, values in wide.iterrows():
            row(name, *("-" if np.isnan(value) else f"{value:.{digits}f}" for value in values))


if __name__ == "__main__":
    options = parser(__doc__, [*REAL, *SIMULATED])
    options.add_argument("--data", type=Path, help="the folder of heart_uci.csv and the others")
    options.add_argument("--methods", nargs="+", choices=METHODS, default=USUAL)
    options.add_argument("--repeats", type=int, default=2, help="of the 5-fold CV")
    options.add_argument("--replicates", type=int, default=10, help="of each simulation")
    options.add_argument("--jobs", type=int, default=-1)
    options.add_argument("--results", type=Path, default=Path("evidence.jsonl"))
    arguments = options.parse_args()
    arguments.results.touch()
    done = dict(map(json.loads, arguments.results.read_text().splitlines()))
    for name in arguments.cases or [*REAL, *SIMULATED]:
        if name not in done:
            done[name] = (real if name in REAL else simulated)(name, arguments)
            with arguments.results.open("a") as file:
                print(json.dumps([name, done[name]], default=float), file=file)
    print_tables(done)
