"""The Gibbs sampler beside NUTS on the same posterior: lowest ESS a second, and agreement."""

from pathlib import Path

import cohorts
import numpy as np
import pandas as pd
from harness import cpu, parser, row, workload
from survival import families, read_ageing

import bayesel as bs
from bayesel.design import DesignOptions, learn_design
from bayesel.fitting.cohort import read_cohort
from bayesel.reference.priors import Horseshoe
from bayesel.reference.scaled import Scaled


def labs(options):
    table = pd.read_csv(workload("labs", options.workloads))
    return table.drop(columns="severe"), table["severe"], None


def ageing(options):
    return *read_ageing(workload("ageing", options.workloads)), families()["death"]


CASES = {
    "labs": labs,
    "heart": lambda options: cohorts.heart(options.data),
    "pbc": cohorts.pbc,
    "ageing": ageing,
    "wisconsin": cohorts.wisconsin,
}


def posterior(X, y, family):
    cohort = read_cohort(X, y, family)
    ((name, family),) = cohort.families.items()
    design = learn_design(cohort.table, DesignOptions(), cohort.schema)
    return Scaled(design, family, cohort.outcomes[name])


def timed(scaled, engine):
    """Seconds, with warm-up and diagnostics but not compiling; the lowest ESS; and the slopes."""
    runs = []

    def run():
        runs.append(scaled.sample(Horseshoe(), bs.Sampler(engine=engine), seed=len(runs)))

    seconds = cpu(run, repeats=1)
    return seconds, runs[-1].diagnostics.ess, np.concatenate(runs[-1].variables["slopes"])


if __name__ == "__main__":
    arguments = parser(__doc__, CASES)
    arguments.add_argument("--data", type=Path, help="the folder of heart_uci.csv")
    options = arguments.parse_args()
    row("Data", "NUTS: seconds, ESS", "Gibbs", "ESS a second", "Largest gap in means, in SDs")
    row(*["---"] * 5)
    ratios = []
    for case in options.cases or CASES:
        scaled = posterior(*CASES[case](options))
        nuts, gibbs = timed(scaled, "nuts"), timed(scaled, "gibbs")
        ratios.append(gibbs[1] / gibbs[0] / (nuts[1] / nuts[0]))
        gap = np.abs(nuts[2].mean(axis=0) - gibbs[2].mean(axis=0)) / nuts[2].std(axis=0)
        runs = (f"{seconds:.2f}, {ess:,.0f}" for seconds, ess, _ in (nuts, gibbs))
        size = " x ".join(f"{n:,}" for n in scaled.likelihood.matrix.shape)
        row(f"{case} ({size})", *runs, f"{ratios[-1]:.1f} times", f"{gap.max():.2f}")
    row("Geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.1f} times", "")
