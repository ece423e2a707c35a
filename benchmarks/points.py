"""What rounding to a bedside score costs on real cohorts, by 5-fold cross-validation.

python benchmarks/points.py FOLDER [COHORT ...]
"""

import sys
import warnings
from pathlib import Path

import pandas as pd
from cohorts import REAL

import bayesel as bs

COHORTS = ("heart", "prostate", "rotterdam", "gbsg", "mgus2", "pbc", "colon", "pima", "nhefs")


def cost(name, folder):
    X, y, family = REAL[name](folder)
    method = {"stepwise": bs.Stepwise(shapes="auto")}
    results = bs.compare(
        method, X, y, bs.RepeatedCV(5, 2), family=family, importance=False, random_state=1
    )
    rows = results.rounding.set_index("metric")
    main = rows.loc[results.outcomes["headline"].iloc[0], ["model", "score", "estimate"]]
    slope = rows.at["calibration_slope", "estimate"]
    return {"variables": len(results.models["stepwise"].inputs_), **main, "slope": slope}


if __name__ == "__main__":
    warnings.simplefilter("ignore", bs.BayeselWarning)
    table = {name: cost(name, Path(sys.argv[1])) for name in sys.argv[2:] or COHORTS}
    table = pd.DataFrame(table).T.rename(columns={"estimate": "difference"})
    print(table.round(4), table.mean().round(4), sep="\n")
