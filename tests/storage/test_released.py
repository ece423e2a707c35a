"""Files that release 0.1.0 wrote, against what that release predicted from them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import binary_outcome, planted

import bayesel as bs

RELEASED = Path(__file__).parent / "version_1" / "released"
PREDICTED = json.loads((RELEASED / "predicted.json").read_text())
X, ETA = planted(120, noise=1)
STUDY = (["full"], X, binary_outcome(ETA), bs.RepeatedCV(3, 1))


def assert_as_released(model, name):
    then = PREDICTED[name]
    new = pd.DataFrame(then["new"]["data"], columns=then["new"]["columns"])
    estimate, lower, upper = np.split(np.array(then["interval"]), 3, axis=1)
    # Limits now hold their estimate, and no longer collapse on a risk that rounds to 1.
    interval = np.hstack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)])
    kept = ~np.hstack([np.zeros_like(lower, bool), abs(lower - 1) < 1e-14, abs(lower - 1) < 1e-14])
    found = model.predict_interval(new, 0.9, then["time"]).to_numpy()
    assert_allclose(found[kept], interval[kept], rtol=1e-8)
    summary = model.summary()[["estimate", "lower", "upper"]]
    assert_allclose(summary, np.reshape(then["summary"], (-1, 3)), rtol=1e-10)
    assert (model.model_of().review(new)[["refused", "marked"]] == "").all(axis=None)


@pytest.mark.parametrize("name", PREDICTED)
def test_a_model_predicts_as_it_did_even_when_saved_again(name, tmp_path):
    model = bs.load(RELEASED / name)
    assert_as_released(model, name)
    model.save(tmp_path / "again.bayesel")
    assert_as_released(bs.load(tmp_path / "again.bayesel"), name)


def test_a_finished_study_s_results_open_whole():
    results = bs.load(RELEASED / "finished" / "results.bayesel")
    assert_as_released(results.models["full"], "finished/full.bayesel")
    then = pd.read_csv(RELEASED / "finished" / "summary.csv").set_index(["scheme", "metric"])
    now = results.summary().set_index(["scheme", "metric"]).loc[then.index]
    assert_allclose(now[["estimate", "lower", "upper"]], then[["estimate", "lower", "upper"]], 1e-5)


@pytest.mark.parametrize("name", ["finished", "unfinished"])
def test_a_study_is_not_resumed_under_other_defaults(name, tmp_path):
    folder = shutil.copytree(RELEASED / name, tmp_path / name)
    with pytest.raises(bs.DataError, match=r"earlier release.*cannot be resumed.*overwrite=True"):
        bs.compare(*STUDY, random_state=1, out=folder)
    for path in filter(Path.is_file, (RELEASED / name).rglob("*")):
        assert (folder / path.relative_to(RELEASED / name)).read_bytes() == path.read_bytes()


def test_overwriting_an_unfinished_study_runs_every_split_again(tmp_path, monkeypatch):
    monkeypatch.setattr(bs.Results, "report", lambda self, path: path.write_text("brief"))
    folder, done = shutil.copytree(RELEASED / "unfinished", tmp_path / "study"), []
    bs.compare(*STUDY, out=folder, overwrite=True, progress=lambda count, _: done.append(count))
    assert done == [0, 1, 2, 3, 4]
