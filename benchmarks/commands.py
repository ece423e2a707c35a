"""Whole commands, each in a fresh process, against pandas starting or reading the same file."""

import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import ONE_THREAD, parser, row

import bayesel as bs

DRAWS = 400
SLIPS = {
    "A wrong flag": "select ten.csv --outcom died",
    "A wrong method": "compare ten.csv --outcome died --methods laso",
    "A wrong family": "select ten.csv --outcome died --family binomal",
    "A missing file": "select tan.csv --outcome died",
}
FOLDER = tempfile.TemporaryDirectory()
HERE = Path(FOLDER.name)
random = np.random.default_rng(1)


def cohort(rows, columns=10):
    table = pd.DataFrame(random.normal(size=(rows, columns)).round(3)).add_prefix("x")
    died = random.random(rows) < 1 / (1 + np.exp(table["x1"] - table["x0"]))
    return table.assign(sex=random.choice(["f", "m"], rows), died=died.astype(int))


def write(table, name):
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), HERE / name)


def save_models():
    """By maximum likelihood, and with as many draws as a projection has."""
    table = cohort(1000)
    fitted = bs.Full().fit(table.drop(columns="died"), table["died"])
    fitted.save(HERE / "full.bayesel")
    model = fitted.model_of()
    noise = random.normal(size=(DRAWS, len(model.covariance_factor))) @ model.covariance_factor
    base, slopes = model.base + noise[:, :1], model.slopes + noise[:, 1:, None]
    fitted.models_ = {"died": replace(model, base=base, slopes=slopes, covariance_factor=None)}
    fitted.save(HERE / "draws.bayesel")


def cpu(arguments, repeats, code=0):
    """The least CPU time of a fresh Python."""
    seconds = []
    for _ in range(repeats):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=HERE, env=ONE_THREAD, capture_output=True)
        if done.returncode != code:
            raise RuntimeError(done.stderr.decode())
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(seconds)


def report(title, line, peer, repeats=1, code=0):
    ours, theirs = cpu(["-m", "bayesel", *line.split()], repeats, code), cpu(["-c", peer], repeats)
    row(title, f"{ours:.2f}", f"`{peer}`", f"{theirs:.2f}", f"{ours / theirs:.1f}")


def reading(name):
    return f"import pandas; pandas.read_csv('{name}')"


def start():
    table = cohort(10)
    write(table, "ten.csv")
    table.to_csv(HERE / "zehn.csv", sep=";", decimal=",", index=False)
    report("Predict ten rows", "predict draws.bayesel ten.csv", "import pandas", 3)
    report("With decimal commas", "predict full.bayesel zehn.csv", "import pandas", 3)
    for title, line in SLIPS.items():
        report(title, line, "import pandas", 2, code=2)


def long():
    write(cohort(1_000_000), "long.csv")
    report("Predict a million rows", "predict full.bayesel long.csv", reading("long.csv"))
    report(f"From {DRAWS} draws", "predict draws.bayesel long.csv", reading("long.csv"))


def wide():
    write(cohort(50, 19_998), "wide.csv")
    report("Describe 50 x 20,000", "describe wide.csv --outcome died", reading("wide.csv"))


def explore():
    write(cohort(200, 1000), "pairs.csv")
    report("Explore 200 x 1,000", "explore pairs.csv --outcome died", reading("pairs.csv"))


def size():
    table = cohort(3000)
    X, y = table.drop(columns="died"), table[["died"]]
    y = y.assign(time=random.exponential(np.exp(-X["x0"])))
    for method in (bs.Full, bs.Horseshoe):
        method(family=bs.Cox("time", "died")).fit(X, y).save(path := HERE / "cox.bayesel")
        print(f"A Cox {method.__name__} of 3,000 rows takes {path.stat().st_size / 1e6:.2f} MB.")


CASES = {case.__name__: case for case in (start, long, wide, explore, size)}

if __name__ == "__main__":
    cases = parser(__doc__, CASES).parse_args().cases or CASES
    save_models()
    row("Command", "CPU s", "Peer", "CPU s", "Ratio")
    row(*["---"] * 5)
    for name in cases:
        CASES[name]()
