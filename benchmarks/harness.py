"""Timing in CPU seconds on one thread, for bayesel and for peers in R."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from bayesel.data import simulated
from bayesel.runtime import one_thread

ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
R_TIMER = "cpu <- function(code) sum(system.time(code)[c('user.self', 'sys.self')])\n"


def parser(description, cases):
    """Options that every benchmark has."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)} (default: all)")
    options.add_argument("--workloads", type=Path, help="a folder with labs.csv and ageing.csv")
    warnings.simplefilter("ignore")
    return options


def workload(name, folder=None, scale=1):
    """The path of a cohort as CSV: from the folder if given, else from bayesel's simulator."""
    if folder and scale == 1:
        return folder / f"{name}.csv"
    simulate = getattr(simulated, name)
    path = Path(tempfile.mkdtemp()) / f"{name}.csv"
    simulate(len(simulate()) * scale).to_csv(path, index=False)
    return path


def cpu(work, repeats=3, warm_up=True):
    """The median CPU time of `work()`."""
    seconds = []
    with one_thread():
        for _ in range(repeats + warm_up):
            start = time.process_time()
            work()
            seconds.append(time.process_time() - start)
    return statistics.median(seconds[warm_up:])


def in_r(code, timeout=None):
    """Run R code, which may call `cpu(expression)`, and return its last value through JSON."""
    script = f"{R_TIMER}result <- local({{{code}}})\n"
    script += "cat('\\n', jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA))"
    return _last_line(["Rscript", "-"], script, timeout)


def in_python(code, executable=sys.executable):
    """Run code in a fresh interpreter, and return the JSON on its last printed line."""
    return _last_line([str(executable), "-c", code], "")


def _last_line(command, script, timeout=None):
    done = subprocess.run(
        command, input=script, text=True, capture_output=True, env=ONE_THREAD, timeout=timeout
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def row(*cells):
    """A line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
