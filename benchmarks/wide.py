"""Selection on 200 rows x 2,000 columns, beside projpred's L1 search on the same draws."""

import argparse
import resource
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu, in_r, row
from scipy.special import expit

import bayesel as bs

EFFECTS = [1.5, -1.5, 1.2, -1.2, 1.0]
SEARCH = {"max_terms": 15, "draws": 400, "method": "l1", "validate": None}


def projpred_seconds(X, y, draws, timeout):
    folder = Path(tempfile.mkdtemp())
    X.assign(y=y).to_csv(folder / "table.csv", index=False)
    draws.to_csv(folder / "draws.csv", index=False)
    code = f"""
        suppressMessages(library(projpred))
        d <- read.csv("{folder}/table.csv")
        draws <- as.matrix(read.csv("{folder}/draws.csv"))
        columns <- setdiff(names(d), "y")
        predictor <- function(fit, newdata = NULL) {{
            rows <- if (is.null(newdata)) d else newdata
            unname(cbind(1, as.matrix(rows[columns])) %*% t(draws))
        }}
        parts <- function(object, newdata = NULL, wrhs = NULL, orhs = NULL, extract_y = TRUE) {{
            n <- nrow(if (is.null(newdata)) d else newdata)
            list(y = if (extract_y) d$y, weights = rep(1, n), offset = rep(0, n))
        }}
        reference <- init_refmodel(list(), d, reformulate(columns, "y"), binomial(),
            ref_predfun = predictor, extract_model_data = parts)
        cpu(varsel(reference, method = "L1", nterms_max = 15, ndraws_pred = 400, verbose = FALSE))
    """
    return in_r(code, timeout)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--peer-minutes", type=float, default=30, help="before R is stopped")
    minutes = options.parse_args().peer_minutes
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.standard_normal((200, 2000))).add_prefix("x")
    y = random.binomial(1, expit(X.iloc[:, : len(EFFECTS)] @ EFFECTS))
    bs.Projection().fit(X.iloc[:, :5], y)
    model = bs.Projection(random_state=1)
    seconds = cpu(lambda: model.fit(X, y), repeats=1, warm_up=False)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    kept = f"keeps {', '.join(model.selected_)}; validated by {model.path_.validation}"
    row("Whole default selection", f"{seconds:.0f} s", f"{gigabytes:.2f} GB", kept)
    reference = model.reference_
    seconds = cpu(lambda: reference.search(**SEARCH))
    row("One L1 search", f"{seconds:.1f} s")  # now, in case R is interrupted
    draws = model.regressions_["outcome"][0].model.coefficients
    try:
        peer = f"{projpred_seconds(X, y, draws, 60 * minutes):.0f} s"
    except subprocess.TimeoutExpired:
        peer = f"unfinished after {minutes:g} minutes"
    row("The same in projpred", peer)
