"""Optimism of the full logistic model on the prostate data, beside rms::validate."""

import json
from pathlib import Path

import pandas as pd
from harness import cpu, in_r, parser, row

import bayesel as bs

TERMS = ["AGE", "RACE", "DPROS", "DCAPS", "PSA", "VOL", "GLEASON"]


def ours(path, resamples):
    """All of `compare` with its defaults: every metric, out-of-bag figures, curves, instability."""
    table = pd.read_csv(path).dropna().astype({"DPROS": "category"})
    found = []

    def run():
        schemes = [bs.Optimism(resamples)]
        found.append(bs.compare(["full"], table[TERMS], table["CAPSULE"], schemes, random_state=1))

    seconds = cpu(run)
    corrected = found[-1].summary().set_index("metric")["estimate"]
    return seconds, corrected["auc"], corrected["calibration_slope"]


def rms(path, resamples):
    return in_r(f"""
        d <- transform(na.omit(read.csv({json.dumps(str(path))})), DPROS = factor(DPROS))
        fit <- rms::lrm(CAPSULE ~ {" + ".join(TERMS)}, d, x = TRUE, y = TRUE)
        set.seed(1); rms::validate(fit, B = 20)
        seconds <- numeric(3)
        for (run in 1:3) seconds[run] <- cpu(found <- rms::validate(fit, B = {resamples}))
        corrected <- found[, "index.corrected"]
        c(median(seconds), (corrected[["Dxy"]] + 1) / 2, corrected[["Slope"]])
    """)


def main():
    cases = {"bayesel": ours, "rms": rms}
    options = parser(__doc__, cases)
    options.add_argument("--data", type=Path, required=True, help="the path of prostate.csv")
    options.add_argument("--resamples", type=int, default=1000)
    given = options.parse_args()
    row("Program", "CPU seconds", "Corrected AUC", "Corrected slope")
    row(*["---"] * 4)
    for name in given.cases or cases:
        seconds, auc, slope = cases[name](given.data, given.resamples)
        row(name, f"{seconds:.2f}", f"{auc:.3f}", f"{slope:.3f}")


if __name__ == "__main__":
    main()
