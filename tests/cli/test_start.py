"""What a short command may import, which is most of its time."""

import subprocess
import sys

import numpy as np
import pytest

from bayesel.cli.options import FAMILY_NAMES
from bayesel.compiling import njit
from bayesel.families import FAMILIES

SLOW = {"sklearn", "scipy.stats", "scipy.optimize", "numba", "matplotlib", "pymc", "joblib"}


def imported_by(line):
    code = (
        "import atexit, sys; from bayesel.cli import main\n"
        "atexit.register(lambda: print('\\n', *sys.modules)); main()"
    )
    done = subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True)
    return done.returncode, done.stderr.decode(), set(done.stdout.decode().splitlines()[-1].split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("select cohort.csv --outcom died", "--outcome"),
        ("select cohort.csv", "Name the outcome"),
        ("compare cohort.csv --outcome died --methods laso", "Did you mean 'lasso'?"),
        ("select cohort.csv --outcome died --family died=binomal", "Did you mean 'binomial'?"),
        ("compare cohort.csv --outcome died --external other.csv", "other.csv is not there"),
        ("describe cohrt.csv", "cohrt.csv is not there"),
        ("predict model.bayesel cohort.csv", "model.bayesel is not there"),
    ],
)
def test_a_slip_is_reported_before_any_library_loads(cohort, line, message):
    code, said, modules = imported_by(line)
    assert code == 2
    assert message in said
    assert not modules & {"numpy", "pandas"}


def test_the_families_that_are_checked_are_those_that_exist():
    assert tuple(FAMILIES) == FAMILY_NAMES


def test_predicting_imports_nothing_that_fits(run):
    run("select cohort.csv --survival time,status=1 --predictors a,b,g --method full --out fit")
    code, _, modules = imported_by("predict fit/full.bayesel cohort.csv")
    assert code == 0
    assert not modules & SLOW


@njit()
def doubled(value):
    return 2 * value


@njit()
def doubled_total(values):
    return doubled(values.sum())


def test_one_deferred_kernel_may_call_another():
    assert doubled_total(np.arange(4.0)) == 12
