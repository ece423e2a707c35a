import json
import os
import re
import shutil
import subprocess
from functools import cache
from html import unescape

import pytest
from sklearn.naive_bayes import GaussianNB
from support import binary_outcome, planted

import bayesel as bs

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --dump-dom"
SCRIPT = "</script><script>window.ran=1</script>"


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """Opens a page, and returns the value of a JavaScript function's body that runs in it."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []

    def run(page, body):
        folder = tmp_path_factory.mktemp("browser")
        probe = f"""<pre id="probe"></pre><script>addEventListener("load", () => {{
            let found;
            try {{ found = (() => {{ {body} }})(); }} catch (error) {{ found = error.stack; }}
            document.getElementById("probe").textContent = JSON.stringify(found);
        }});</script>"""
        (folder / "page.html").write_text(page + probe, encoding="utf-8")
        command = [chromium, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}"]
        done = subprocess.run(
            [*command, (folder / "page.html").as_uri()],
            capture_output=True,
            timeout=120,
            check=True,
        )
        return json.loads(
            unescape(re.search('<pre id="probe">(.*?)</pre>', done.stdout.decode())[1])
        )

    return run


@pytest.fixture(scope="session")
def awkward():
    """A cohort whose labels look like markup, mathematics and a spreadsheet's formula."""
    X, eta = planted(400, noise=2)
    X["g"] = X["g"].replace({"high": "<b>high</b>"})
    X = X.rename(columns={"a": SCRIPT, "b": "=SUM(A1)", "g": r"$\cost_{ $", "noise0": "_hidden"})
    return X, binary_outcome(eta).rename("<i>died</i>")


@pytest.fixture(scope="session")
def compared(awkward):
    X, y = awkward
    methods = {"full": bs.Full(), "_b $x^$": bs.BaBIC(), "<u>bayes</u>": GaussianNB()}
    schemes = [bs.RepeatedCV(3, 1), bs.Optimism(4), bs.External(X[300:], y[300:], resamples=10)]
    return bs.compare(methods, X[:300], y[:300], schemes, random_state=1)


@pytest.fixture(scope="session")
def projected():
    """A `select` run of a real projection, from a short chain."""

    @cache
    def run(validate="loo"):
        X, eta = planted(150, noise=1)
        method = bs.Projection(
            sampler=bs.Sampler(chains=2, draws=100),
            clusters=2,
            draws=30,
            size=3,
            validate=validate,
            costs=dict(zip(X, [5, 1, 2, 3], strict=True)),
        )
        results = bs.compare({"projection": method}, X, binary_outcome(eta), [], random_state=1)
        return results, results.models["projection"].path_

    return run
