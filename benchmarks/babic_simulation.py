"""The baBIC study's simulation, on the ageing cohort.

Each replicate draws Harden-Kropko training and test outcomes for the cohort's covariates. Models
are chosen and fitted on the first and scored on the second. Finished replicates are appended to
the results file, so a run can be stopped, continued, or summarised with --replicates 0.
"""

import argparse
import hashlib
import itertools
import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import row, workload
from survival import FORCED, families, read_ageing

import bayesel as bs
from bayesel.data.harden_kropko import HardenKropko
from bayesel.families import Outcome
from bayesel.fitting.cohort import read_cohort
from bayesel.fitting.prediction import Prediction
from bayesel.methods.workspace import Workspace
from bayesel.metrics.discrimination import c_index
from bayesel.runtime import derive_seed

# A scenario takes its true coefficients from this method's models of the cohort.
SCENARIOS = {"1 common": "babic", "2 individual": "individual", "3 full": "full"}
CELLS = list(itertools.product(SCENARIOS, ["cohort", "25%"]))
METHODS = ["babic", "individual", "union", "intersection", "full", "projection"]
KEY = ["scenario", "censoring", "replicate"]


def method(name):
    kind = {"full": bs.Full, "projection": bs.Projection}.get(name)
    return kind(force=FORCED) if kind else bs.BaBIC(combine=name, force=FORCED)


class Study:
    def __init__(self, X, y, seed):
        # As in the study, the true coefficients come from Wolbers' approximation.
        cohort, workspace = read_cohort(X, y, families(wolbers=True)), Workspace(seed)
        self.X, self.seed = cohort.table, seed
        self.truths = {s: method(m).fit_cohort(cohort, workspace) for s, m in SCENARIOS.items()}
        self.censoring = {name: (one.y != 1).mean() for name, one in cohort.outcomes.items()}
        self.common = self.truths["1 common"].selected_
        content = X.to_csv(index=False) + y.to_csv(index=False) + str(seed)
        self.stamp = hashlib.sha256(content.encode()).hexdigest()[:12]

    def outcomes(self, scenario, censoring, seed):
        """The training outcomes as one table, and each test outcome."""
        random, training, test = np.random.default_rng(seed), [], {}
        for name, own_share in self.censoring.items():
            eta = self.truths[scenario].predict(self.X, name)
            share = own_share if censoring == "cohort" else 0.25
            generator = HardenKropko.draw(seed=random)
            first, second = (generator.simulate(eta - eta.mean(), share, random) for _ in range(2))
            training.append(first.add_prefix(f"{name}_"))
            test[name] = Outcome.of(second["status"].to_numpy(), time=second["time"].to_numpy())
        return pd.concat(training, axis=1), test

    def replicate(self, key, names):
        """A record per method. A key has the same data whichever methods run, and whenever."""
        seed = derive_seed(self.seed, *key)
        y, test = self.outcomes(*key[:2], seed)
        family = {name: bs.Cox(f"{name}_time", f"{name}_status", "breslow") for name in test}
        cohort, workspace = read_cohort(self.X, y, family), Workspace(seed, brief=True)
        for name in names:
            record = dict(zip(KEY, key, strict=True), method=name, stamp=self.stamp)
            start = time.monotonic()
            try:
                models = method(name).fit_cohort(cohort, workspace).models_
            except bs.FitError as error:
                record["failure"] = str(error)
            else:
                record["terms"] = {outcome: m.encoder.names for outcome, m in models.items()}
                indices = {outcome: m.linear_predictor(self.X) for outcome, m in models.items()}
                record["c"] = {o: c_index(test[o], Prediction(i, i)) for o, i in indices.items()}
            yield record | {"seconds": time.monotonic() - start}


def read_results(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run(study, path, replicates):
    done = {tuple(record[part] for part in KEY) for record in read_results(path)}
    for replicate, cell in itertools.product(range(replicates), CELLS):
        if (*cell, replicate) not in done:
            records = list(study.replicate((*cell, replicate), METHODS))
            with path.open("a") as file:
                file.write("".join(json.dumps(record) + "\n" for record in records))
            print(*cell, replicate, sep=", ", file=sys.stderr)


def measures(record, study):
    """Sizes and inclusion percentages are means over the outcomes' models."""
    models = record["terms"].values()
    kept = pd.Series({term: 100 * np.mean([term in m for m in models]) for term in study.X})
    kept = kept.drop(FORCED)
    is_common = kept.index.isin(study.common)
    return {
        **{part: record[part] for part in [*KEY, "method"]},
        "size": np.mean(list(map(len, models))),
        "C": np.mean(list(record["c"].values())),
        "% of common": kept[is_common].mean(),
        "% of others": kept[~is_common].mean(),
        **{f"C {outcome}": value for outcome, value in record["c"].items()},
        **kept.add_prefix("% "),
    }


def with_error(values):
    digits = 4 if values.name.startswith("C") else 1
    error = f"{values.sem():.{digits}f}" if values.count() > 1 else "-"
    return f"{values.mean():.{digits}f} ({error})"


def show(title, table, columns):
    print(f"\n{title}\n")
    row("scenario", "censoring", "method", "replicates", *columns)
    row(*["---"] * (4 + len(columns)))
    for labels, group in table.groupby(["scenario", "censoring", "method"]):
        row(*labels, len(group), *(with_error(group[column]) for column in columns))


def summarise(study, records):
    print(f"The common terms, from baBIC on the cohort itself: {', '.join(study.common)}.")
    for record in records:
        if "failure" in record:
            print("Failed:", *(record[part] for part in [*KEY, "method", "failure"]))
    table = pd.DataFrame([measures(record, study) for record in records if "failure" not in record])
    if table.empty:
        print("No replicate has finished.")
        return
    headline = ["size", "C", "% of common", "% of others"]
    show("Mean (Monte Carlo error). Size counts the forced terms.", table, headline)
    show("Test C by outcome", table, [f"C {name}" for name in study.censoring])
    selectors = table[table["method"] != "full"]
    show("Inclusion by term", selectors, [f"% {t}" for t in study.common if t not in FORCED])
    is_projection = table["method"] == "projection"
    pairs = table[~is_projection].merge(table[is_projection], on=KEY, suffixes=("", " projected"))
    if len(pairs):
        gaps = pairs.assign(**{name: pairs[f"{name} projected"] - pairs[name] for name in headline})
        title = "Projection minus each method, on the same replicates"
        show(title, gaps, headline)
        show(f"{title}, over all cells", gaps.assign(scenario="all", censoring="both"), headline)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    add = arguments.add_argument
    add("--replicates", type=int, default=20, help="of each setting (default: 20)")
    add("--results", type=Path, default=Path("babic_simulation.jsonl"))
    add("--workloads", type=Path, help="a folder with ageing.csv")
    add("--rows", type=int, help="use only the cohort's first rows, for a trial")
    add("--terms", type=int, help="use only the cohort's first terms, for a trial")
    add("--seed", type=int, default=1)
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    X, y = read_ageing(workload("ageing", options.workloads))
    study = Study(X.iloc[: options.rows, : options.terms], y.iloc[: options.rows], options.seed)
    if any(record["stamp"] != study.stamp for record in read_results(options.results)):
        arguments.error(f"{options.results} is from another cohort or seed: name another file")
    try:
        run(study, options.results, options.replicates)
    except KeyboardInterrupt:
        print("Stopped. The finished replicates are kept.", file=sys.stderr)
    summarise(study, read_results(options.results))


if __name__ == "__main__":
    main()
