"""`compare(out=)`: what is reused, what is refused, and what is left alone."""

import pandas as pd
import pytest
from support import binary_outcome, planted

import bayesel as bs
from bayesel.storage import fingerprint

X, ETA = planted(80, noise=1)
Y = binary_outcome(ETA)


@pytest.fixture(autouse=True)
def brief_report(monkeypatch):
    """Drawing the figures would take most of these tests' time."""
    monkeypatch.setattr(bs.Results, "report", lambda self, path: path.write_text(str(self.seed)))


def study(out, stop_at=None, **changes):
    """The results, and how many splits were done at each report of progress."""
    seen = []

    def progress(done, total):
        seen.append(done)
        if done == stop_at:
            raise KeyboardInterrupt

    given = {"methods": ["full", "stepwise"], "X": X, "y": Y, "schemes": bs.RepeatedCV(3, 1)}
    given |= {"random_state": 1, "importance": False, "progress": progress}
    return bs.compare(**given | changes, out=out), seen


def interrupted(out, stop_at=2, **changes):
    with pytest.raises(KeyboardInterrupt):
        study(out, stop_at, **changes)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_an_interrupted_study_resumes_to_the_same_files(tmp_path):
    whole, _ = study(tmp_path / "whole")
    interrupted(tmp_path / "resumed")
    resumed, seen = study(tmp_path / "resumed")
    assert seen == [2, 3, 4]
    pd.testing.assert_frame_equal(resumed.summary(), study(None)[0].summary(), check_exact=True)
    assert contents(tmp_path / "resumed") == contents(tmp_path / "whole")
    assert (resumed.models["full"].predict_proba(X) == whole.models["full"].predict_proba(X)).all()
    assert study(tmp_path / "resumed")[1] == [4]


def test_without_a_seed_a_study_resumes_with_the_one_it_drew(tmp_path):
    interrupted(tmp_path, random_state=None)
    assert study(tmp_path, random_state=None)[1] == [2, 3, 4]


def test_a_damaged_or_misplaced_split_is_run_again(tmp_path):
    first, _ = study(tmp_path)
    _, one, two, three = sorted((tmp_path / "private-splits").glob("split-*"))
    one.write_bytes(one.read_bytes()[:200])
    two.write_bytes(three.read_bytes())
    again, seen = study(tmp_path)
    assert seen == [2, 3, 4]
    pd.testing.assert_frame_equal(again.scores, first.scores, check_exact=True)


CHANGES = {
    "one cell": ("data", {"X": X.assign(a=X["a"].mask(X.index == 7, 0.123))}),
    "a level's name": ("data", {"X": X.replace({"mid": "middle"})}),
    "one outcome": ("data", {"y": Y.mask(Y.index == 0, 1 - Y)}),
    "groups": ("data", {"groups": X.index // 2}),
    "seed": ("settings", {"random_state": 2}),
    "threshold": ("settings", {"threshold": 0.3}),
    "repeats": ("settings", {"schemes": bs.RepeatedCV(3, 2)}),
    "an option": ("settings", {"methods": [bs.Full(), bs.Stepwise(criterion="aic")]}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_study_is_refused_and_nothing_is_touched(change, tmp_path):
    cause, changes = CHANGES[change]
    interrupted(tmp_path)
    before = contents(tmp_path), contents(tmp_path / "private-splits")
    with pytest.raises(bs.DataError, match=f"earlier study, with other {cause}\\."):
        study(tmp_path, **changes)
    assert (contents(tmp_path), contents(tmp_path / "private-splits")) == before


def test_another_version_never_reuses_a_split(tmp_path, monkeypatch):
    interrupted(tmp_path)
    monkeypatch.setattr(fingerprint, "versions", lambda: {"bayesel": "99"})
    with pytest.raises(bs.DataError, match="other software versions"):
        study(tmp_path)
    (tmp_path / ".bayesel-study").unlink()
    assert study(tmp_path)[1][0] == 0


def test_overwriting_removes_the_old_study_and_nothing_else(tmp_path):
    study(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    _, seen = study(tmp_path, methods=["full"], overwrite=True)
    assert seen[0] == 0
    assert not list(tmp_path.glob("stepwise*"))
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["summary.csv", "Report.html", "full.bayesel"])
def test_a_foreign_file_is_refused_before_any_fit(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(bs.DataError, match=f"{name}.*did not write"):
        study(tmp_path, stop_at=0)
    assert (tmp_path / name).read_text() == "mine"


def test_an_edited_table_is_kept_until_the_user_says_otherwise(tmp_path):
    study(tmp_path)
    (tmp_path / "summary.csv").write_text("annotated")
    with pytest.raises(bs.DataError, match="edited since"):
        study(tmp_path)
    assert study(tmp_path, overwrite=True)[1] == [4]
    assert (tmp_path / "summary.csv").read_text().startswith("scheme,")


def test_two_runs_cannot_share_a_folder(tmp_path):
    with pytest.raises(bs.DataError, match="Another run is writing"):
        study(tmp_path, progress=lambda done, total: study(tmp_path))
    assert study(tmp_path)[1] == [0, 1, 2, 3, 4]


def test_a_learner_has_no_model_file_and_the_notes_say_why(tmp_path):
    methods = {"naive/bayes": "naive_bayes", "../full": "full"}
    first, _ = study(tmp_path, methods=methods)
    again, seen = study(tmp_path, methods=methods)
    assert seen == [3, 4]
    assert again.notes == first.notes
    assert "There is no model file for 'naive/bayes'" in again.notes[-1]
    assert {path.name for path in tmp_path.glob("*.bayesel")} == {
        "_full.bayesel",
        "results.bayesel",
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": {"Full": "full", "full": "lasso"}}, "would share a file"),
        ({"methods": {"results": "full"}}, "would share a file"),
        ({"scheduler": "unused", "n_jobs": 2}, "n_jobs has no effect"),
    ],
)
def test_what_cannot_work_is_refused(changes, message, tmp_path):
    with pytest.raises(bs.DataError, match=message):
        study(tmp_path, **changes)
