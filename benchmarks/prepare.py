"""A million laboratory rows: `bs.prepare` against pandas reading and sorting the same file.

Time and memory should grow linearly with the rows.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu, in_python, parser, row

import bayesel as bs

ROWS_A_PATIENT = 50
OPTIONS = {
    "patient": "patient",
    "time": "taken",
    "key_date": "admitted",
    "outcome": "status=dead",
    "end": "discharged",
    "landmark": True,
}
LONG = OPTIONS | {"test": "test", "value": "result"}
CASES = {"long": LONG, "european": LONG, "wide": OPTIONS}


def export(case, rows):
    """In random order. "european" has semicolons, decimal commas, day-first dates and `<0,5`."""
    random = np.random.default_rng(0)
    size = rows // ROWS_A_PATIENT
    admitted = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(5e5, size=size), "min")
    patients = pd.DataFrame(
        {
            "patient": [f"P{number:07}" for number in range(size)],
            "age": random.integers(18, 99, size),
            "admitted": admitted,
            "discharged": admitted + pd.to_timedelta(random.integers(1, 30, size), "D"),
            "status": random.choice(["alive", "dead"], size, p=[0.8, 0.2]),
        }
    )
    table = patients.iloc[random.integers(size, size=rows)].reset_index(drop=True)
    table["taken"] = table["admitted"] + pd.to_timedelta(random.integers(14_400, size=rows), "min")
    tests, results = random.integers(30, size=rows), random.lognormal(2, 1.2, rows).round(2)
    if case == "wide":
        for test in range(30):
            table[f"lab{test:02}"] = np.where(
                tests // 5 == test // 5, np.roll(results, test), np.nan
            )
    else:
        table["test"], table["result"] = np.char.mod("lab%02d", tests), results
    style = {}
    if case == "european":
        style = {"sep": ";", "date_format": "%d/%m/%Y %H:%M"}
        typed = table["result"].astype(str).str.replace(".", ",")
        table["result"] = typed.mask(results < 0.5, "<0,5")
    path = Path(tempfile.mkdtemp()) / "labs.csv"
    table.to_csv(path, index=False, **style)
    return path, style.get("sep", ",")


def peak_megabytes(path, options):
    return (
        in_python(
            "import warnings, bayesel as bs; warnings.simplefilter('ignore')\n"
            f"bs.prepare({str(path)!r}, **{options!r})\n"
            "print([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"
        )
        // 1024
    )


def measure(case, rows, repeats):
    path, separator = export(case, rows)
    ours = cpu(lambda: bs.prepare(path, **CASES[case]), repeats, warm_up=False)
    theirs = cpu(
        lambda: pd.read_csv(path, sep=separator).sort_values(["patient", "taken"]),
        repeats,
        warm_up=False,
    )
    memory = peak_megabytes(path, CASES[case])
    row(case, f"{rows:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", memory)
    path.unlink()


if __name__ == "__main__":
    options = parser(__doc__, CASES)
    options.add_argument("--rows", type=int, nargs="+", default=[250_000, 1_000_000])
    options.add_argument("--repeats", type=int, default=3)
    chosen = options.parse_args()
    row("case", "rows", "bayesel (s)", "pandas (s)", "ratio", "peak memory (MB)")
    row(*["---"] * 6)
    for case in chosen.cases or CASES:
        for rows in chosen.rows:
            measure(case, rows, chosen.repeats)
