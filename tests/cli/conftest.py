import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from support import binary_outcome, planted, survival_outcome

from bayesel.cli import main


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """cohort.csv in the working directory. Only a, b and g matter, to every outcome."""
    X, eta = planted(240, noise=2)
    random, timed = np.random.default_rng(5), survival_outcome(eta, competing=True)
    table = X.round(3).assign(
        id=[f"{row:04}" for row in range(len(X))],
        site=np.resize(["north", "south", "va"], len(X)),
        died=binary_outcome(eta),
        time=timed["time"].round(4),
        status=timed["status"],
        grade=np.array(["mild", "bad", "worst"])[
            np.digitize(eta + random.logistic(size=240), [0, 1])
        ],
        years=random.choice([1, 5], len(X)),
    )
    table["falls"] = random.poisson(table["years"] * np.exp(eta / 2 - 1))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    table.to_csv("cohort.csv", index=False)
    return table


def strict(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def run(cohort):
    """A command's stdout, parsed if it is JSON. With `fails`, its one line on stderr."""

    def run(line, fails=False):
        arguments = shlex.split(line)
        if arguments[0] in ("compare", "run") and not {"--jobs", "--scheduler"} & {*arguments}:
            arguments += ["--jobs", "1"]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 2 * fails, result.stderr
        if fails:
            assert not result.stdout
            assert result.stderr.count("\n") == 1, result.stderr
            return result.stderr
        if "--json" in arguments:
            return json.loads(result.stdout, parse_constant=strict)
        return result.stdout

    return run
