"""The horseshoe, the projection search and the LASSO on the laboratory cohort, beside peers."""

import tempfile
from functools import cached_property
from pathlib import Path

import pandas as pd
from harness import cpu, in_python, in_r, parser, row, workload
from survival import FORCED, families, read_ageing

import bayesel as bs

OUTCOME = "severe"
PROJPRED_FOLDS = 3
SEARCH = {"max_terms": 15, "clusters": 20, "draws": 400}

KULPRIT = """
import json, time, bambi, kulprit, pandas
table = pandas.read_csv({path!r})
formula = "severe ~ " + " + ".join(table.columns.drop("severe"))
model = bambi.Model(formula, table, family="bernoulli")
idata = model.fit(chains=4, cores=1, random_seed=1, progressbar=False)
model.compute_log_likelihood(idata)
start = time.process_time()
search = kulprit.ProjectionPredictive(model, idata)
search.project(method="forward", early_stop=15, num_samples=400, num_clusters=20)
print(json.dumps(time.process_time() - start))
"""

SELECT = """
import contextlib, io, json, resource, time
from bayesel.cli import main
def select(path):
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        main(["select", path, "--outcome", "severe", "--seed", "1"], standalone_mode=False)
    return time.process_time() - start
seconds = [select(path) for path in {paths!r}][1:]
print(json.dumps([*seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))
"""

LONG = """
import json, resource, time, numpy, pandas, bayesel
random = numpy.random.default_rng(0)
X = pandas.DataFrame(random.standard_normal((200_000, 20))).add_prefix("x")
y = random.logistic(X.iloc[:, :6] @ [1, -0.8, 0.5, 0.4, 0.3, 0.1] - 1) > 0
start = time.process_time()
bayesel.Projection(random_state=1).fit(X, y)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(json.dumps([time.process_time() - start, peak]))
"""


class Bench:
    def __init__(self, arguments):
        self.arguments, self.path = arguments, workload("labs", arguments.workloads)
        self.X = pd.read_csv(self.path)
        self.y = self.X.pop(OUTCOME)
        self.saved_fit = Path(tempfile.mkdtemp()) / "fit.rds"
        self.read_in_r = f"""
            d <- read.csv("{self.path}", stringsAsFactors = TRUE)
            f <- reformulate(setdiff(names(d), "{OUTCOME}"), "{OUTCOME}")
            x <- model.matrix(f, d)[, -1]
        """

    @cached_property
    def rstanarm(self):
        """Seconds and lowest ESS of 4 x 1,000 draws under the same prior."""
        return in_r(f"""{self.read_in_r}
            suppressMessages(library(rstanarm))
            p <- mean(d${OUTCOME})
            scale <- 5 / (ncol(x) - 5) / sqrt(nrow(x) * p * (1 - p))
            # rstanarm does not standardise; 0.4 is the spread of a typical indicator.
            prior <- hs(global_scale = scale / 0.4, slab_df = 4, slab_scale = 2 / 0.4)
            d$age <- 0.4 * as.vector(scale(d$age))
            seconds <- cpu(fit <- stan_glm(f, binomial(), d, prior = prior, refresh = 0, seed = 1))
            saveRDS(fit, "{self.saved_fit}")
            c(seconds, min(apply(as.array(fit), 3, rstan::ess_bulk)))
        """)

    @cached_property
    def reference(self):
        """With 4,000 draws, as the peers have."""
        sampler = bs.Sampler(draws=1000)
        return bs.Horseshoe(sampler=sampler, random_state=1).fit(self.X, self.y).reference_

    def horseshoe(self):
        model = bs.Horseshoe(random_state=1)
        seconds = cpu(lambda: model.fit(self.X, self.y))
        ess, (peer_seconds, peer_ess) = model.diagnostics_["ess"].iloc[0], self.rstanarm
        row(
            "Horseshoe, lowest ESS per second",
            f"{ess:.0f} in {seconds:.1f} s",
            f"rstanarm: {peer_ess:.0f} in {peer_seconds:.0f} s",
            f"{ess / seconds / (peer_ess / peer_seconds):.1f} times",
        )

    def validated(self):
        assert self.rstanarm
        some = in_r(f"""
            suppressMessages({{library(rstanarm); library(projpred)}})
            reference <- get_refmodel(readRDS("{self.saved_fit}"))
            cpu(cv_varsel(reference, method = "forward", nterms_max = 15, nclusters = 20,
                ndraws_pred = 400, nloo = {PROJPRED_FOLDS}, seed = 1, verbose = FALSE))
        """)
        per_fold = some / (PROJPRED_FOLDS + 1)  # it also searches all the rows once
        total = per_fold * (len(self.X) + 1)
        seconds = cpu(lambda: self.reference.search(**SEARCH, validate="loo"))
        assert self.reference.search(0, validate="loo").validation == "loo"
        peer = f"projpred: {per_fold:.0f} s a fold, {total / 3600:.1f} h extrapolated"
        row("LOO-validated search", f"{seconds:.1f} s", peer, f"{total / seconds:.0f} times")

    def search(self):
        peer = in_python(KULPRIT.format(path=str(self.path)), self.arguments.kulprit)
        seconds = cpu(lambda: self.reference.search(**SEARCH, validate=None))
        row(
            "One search",
            f"{seconds:.2f} s",
            f"kulprit: {peer:.0f} s",
            f"{peer / seconds:.0f} times",
        )

    def lasso(self):
        peer = in_r(f"""{self.read_in_r}
            library(glmnet)
            run <- function() cpu(cv.glmnet(x, d${OUTCOME}, family = "binomial", nfolds = 5))
            median(replicate(10, run())[-1])
        """)
        seconds = cpu(lambda: bs.Lasso(random_state=1).fit(self.X, self.y), repeats=9)
        ratio = f"{seconds / peer:.2f} of its time"
        row("LASSO, 5-fold CV", f"{seconds:.3f} s", f"cv.glmnet: {peer:.3f} s", ratio)

    def _study(self, label, methods):
        bs.compare(methods, self.X, self.y, [], random_state=1)
        schemes = [bs.RepeatedCV(5, self.arguments.repeats)]
        seconds = cpu(
            lambda: bs.compare(methods, self.X, self.y, schemes, random_state=1, n_jobs=1), 1, False
        )
        self._in_fits(f"5 x {self.arguments.repeats} CV of {label}", seconds)

    def four(self):
        self._study("four methods", ["projection", "horseshoe", "lasso", "full"])

    def six(self):
        self._study(
            "six methods", ["projection", "horseshoe", "lasso", "babic", "bootstrap", "full"]
        )

    def rows(self):
        small, large = (str(workload("labs", scale=scale)) for scale in (1, 10))
        usual, tenfold, gigabytes = in_python(SELECT.format(paths=[small, small, large]))
        ratio = f"{tenfold / usual:.1f} times the time, {gigabytes:.2f} GB"
        row("select, ten times the rows", f"{tenfold:.0f} s", f"itself: {usual:.1f} s", ratio)

    def _in_fits(self, label, seconds, remark=""):
        fit = self.rstanarm[0]
        ratio = f"{seconds / fit:.1f} fits{remark}"
        row(label, f"{seconds:.0f} s", f"rstanarm: {fit:.0f} s a fit", ratio)

    def long(self):
        seconds, gigabytes = in_python(LONG)
        self._in_fits("Default selection on 200,000 x 20", seconds, f", {gigabytes:.2f} GB")

    def ageing(self):
        X, y = read_ageing(workload("ageing", self.arguments.workloads))
        model = bs.Projection(family=families(), force=FORCED, random_state=1)
        seconds = cpu(lambda: model.fit(X, y), repeats=1, warm_up=False)
        self._in_fits("Projection of ageing's four outcomes", seconds)


if __name__ == "__main__":
    CASES = ["horseshoe", "validated", "search", "lasso", "four", "six", "rows", "long", "ageing"]
    options = parser(__doc__, CASES)
    options.add_argument("--kulprit", default="python", help="a Python that has kulprit 0.6")
    options.add_argument("--repeats", type=int, default=20, help="of the 5-fold CV")
    arguments = options.parse_args()
    bench = Bench(arguments)
    for case in arguments.cases or CASES:
        getattr(bench, case)()
