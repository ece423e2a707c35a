"""A forward search with a group term, beside projpred's on the same draws of rstanarm."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu, in_python, in_r, parser, row

import bayesel as bs

# The data in R, the terms, the family, and the clusters and draws. projpred's logistic fits are
# slow, so there it is given few.
CASES = {
    "radon": (
        "transform(radon, y = log_radon)",
        "floor + log_uranium + (1|county)",
        "gaussian",
        20,
        400,
    ),
    "VerbAgg": (
        "transform(droplevels(lme4::VerbAgg[as.integer(lme4::VerbAgg$id) <= 60, ]), "
        "y = as.integer(r2 == 'Y'))",
        "btype + situ + (1|id)",
        "binomial",
        2,
        25,
    ),
}
MANY_GROUPS = """
import json, resource, time, numpy, pandas, bayesel
random = numpy.random.default_rng(0)
X = pandas.DataFrame(random.normal(size=(20_000, 10))).add_prefix("x")
X["site"] = random.integers(1000, size=len(X))
y = random.logistic(X["x0"] - X["x1"] / 2 + random.normal(0, 0.7, 1000)[X["site"]]) > 0.5
start = time.process_time()
model = bayesel.Projection(formula=". + (1|site)", random_state=1).fit(X, y)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(json.dumps([time.process_time() - start, peak, model.selected_]))
"""


def many_groups():
    seconds, gigabytes, kept = in_python(MANY_GROUPS)
    label = "Default selection, 20,000 rows and 1,000 sites"
    row(label, f"{seconds:.0f} s", f"{gigabytes:.2f} GB", f"keeps {', '.join(kept)}")


def compare(name):
    data, terms, family, clusters, draws = CASES[name]
    folder = Path(tempfile.mkdtemp())
    peer = in_r(f"""
        suppressMessages({{library(rstanarm); library(projpred)}})
        d <- {data}
        fit <- stan_glmer(y ~ {terms}, d, {family}(), chains = 1, iter = 700, warmup = 300,
            seed = 1, refresh = 0)
        write.csv(d, "{folder}/data.csv", row.names = FALSE)
        write(t(posterior_linpred(fit)), "{folder}/eta.txt", nrow(d))
        reference <- get_refmodel(fit)
        list(sigma = as.list(as.data.frame(fit)$sigma), seconds = cpu(varsel(reference,
            method = "forward", nclusters = {clusters}, ndraws_pred = {draws}, seed = 1,
            verbose = FALSE)))
    """)
    X, eta = pd.read_csv(folder / "data.csv"), np.loadtxt(folder / "eta.txt")
    y, sigma = X.pop("y"), peer["sigma"] or None
    X = X[[column for column in X if column in terms]]
    references = [
        bs.Reference.from_draws(X, y, eta, family, sigma, formula=terms) for _ in range(4)
    ]
    seconds = cpu(lambda: references.pop().search(clusters=clusters, draws=draws, validate=None))
    row(
        f"{name}, {clusters} clusters and {draws} draws",
        f"{seconds:.2f} s",
        f"projpred: {peer['seconds']:.0f} s",
        f"{peer['seconds'] / seconds:.0f} times",
    )


if __name__ == "__main__":
    cases = {name: partial(compare, name) for name in CASES} | {"many": many_groups}
    for case in parser(__doc__, cases).parse_args().cases or cases:
        cases[case]()
