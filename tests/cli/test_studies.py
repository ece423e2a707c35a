"""`--out`, `run` and `predict`, and runs that are killed or spread over a cluster."""

import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesel as bs
from bayesel.validation.cluster import _on_worker, versions

TWO_BY_TWO = Path(__file__).parents[1] / "storage" / "version_1" / "model.bayesel"
STUDY = "compare cohort.csv --outcome died --predictors a,b,g --methods babic,full --no-importance"


@pytest.fixture
def brief_report(monkeypatch):
    monkeypatch.setattr(bs.Results, "report", lambda self, path: path.write_text("report"))


def table_of(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def test_a_study_file_repeats_the_study_from_anywhere(run, cohort, monkeypatch, brief_report):
    cohort[:90].to_csv("other.csv", index=False)
    line = f"{STUDY} --folds 2 --repeats 1 --external other.csv --missing a=0 --seed 4 --json"
    first, home = run(f"{line} --out first"), Path.cwd()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert run(f"run {home / 'first/study.toml'} --out second --json") == first
    assert Path("second/study.toml").read_text() == (home / "first/study.toml").read_text()
    assert run("run second --json") == first


def test_a_study_file_may_be_written_by_hand(run, brief_report):
    text = """# my study
        command = "select"
        data = "cohort.csv"
        survival = ["time", "status=1"]
        predictors = ["a", "b"]
        method = "lasso"
        set = {rule = "bic"}
        out = "."
    """
    Path("study.toml").write_text(text)
    line = "select cohort.csv --survival time,status=1 --predictors a,b --method lasso --json"
    assert run("run study.toml --json") == run(f"{line} --set rule=bic")
    assert Path("study.toml").read_text() == text
    assert Path("lasso.bayesel").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data = ", "not a TOML file"),
        ("outcome = 'died'", "names no data"),
        ("data = 'cohort.csv'\noutcom = 'died'", "Did you mean 'outcome'"),
        ("data = 'cohort.csv'\nfolds = 'five'", "--folds"),
        ("data = 'cohort.csv'\nno_cv = 'no'", "true or false"),
        ("command = 'prepare'", "command"),
    ],
)
def test_a_bad_study_file_gets_one_message(run, text, message):
    Path("study.toml").write_text(text)
    assert message in run("run study.toml", fails=True)


def test_the_data_file_is_never_overwritten(run):
    Path("cohort.csv").rename("summary.csv")
    before = Path("summary.csv").read_bytes()
    line = "select summary.csv --outcome died --predictors a --method full --out . --overwrite"
    assert "in the way" in run(line, fails=True)
    assert Path("summary.csv").read_bytes() == before


def test_from_a_file_to_a_report_and_to_new_patients(run, cohort):
    named = cohort.rename(columns={"a": "=a"}).assign(b=cohort["b"].mask(cohort.index < 30, -99))
    named.to_csv("cohort.csv", index=False)
    run(
        "select cohort.csv --survival time,status=1 --predictors =a,b --missing b=-99 "
        "--method full --horizon 1 --out study"
    )
    page = Path("study/report.html").read_text()
    assert "cohort.csv" in page
    assert "30 cells of" in page
    assert "\n'=a," in Path("study/full-coefficients.csv").read_text()

    new = named[["id", "b", "=a"]][28:32]
    new.to_csv("new.csv", index=False)
    model, clean = bs.load("study/full.bayesel"), new.replace(-99, np.nan)
    found = table_of(run("predict study/full.bayesel new.csv"))
    assert found["id"].tolist() == ["0028", "0029", "0030", "0031"]
    np.testing.assert_allclose(found["estimate"], model.predict_risk(clean, 1))
    found = table_of(run("predict study/results.bayesel new.csv --time 0.5,1.5"))
    np.testing.assert_allclose(found["estimate"], model.predict_risk(clean, [0.5, 1.5]).ravel())


def test_predict_gives_risks_with_intervals_under_the_users_ids(run):
    Path("new.csv").write_text("Code;ARM;extra\n007;b;12 mg\n=1+1;A;x\n")
    line = f"predict {TWO_BY_TWO} new.csv --outcome died --id code"
    found = run(f"{line} --json")["predictions"]
    assert [row["Code"] for row in found] == ["007", "=1+1"]
    assert [row["estimate"] for row in found] == pytest.approx([0.6, 0.25])
    narrow = run(f"{line} --json --level 0.5")["predictions"][0]
    assert found[0]["lower"] < narrow["lower"] < 0.6 < narrow["upper"] < found[0]["upper"]
    assert not run(f"{line} --out risks.csv")
    assert ",'=1+1," in Path("risks.csv").read_text()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("id,age\n1,70", "--outcome died", "lacks: 'arm'"),
        ("id,arm\n1,A", "", "give --time"),
        ("id,arm\n1,A", "--time 900", "outside follow-up"),
        ("id,arm\n1,A", "--outcome died --time 3", "applies to survival"),
        ("id,arm\n1,A", "--time 3 --missing arms=0", "Did you mean 'arm'"),
        ("id,arm\n1,A", "--time 3 --out new.csv --overwrite", "is an input"),
        ("id,arm\n1,A", "--time 3 --out cohort.csv", "exists"),
    ],
)
def test_predict_names_what_is_wrong(run, rows, options, message):
    Path("new.csv").write_text(rows)
    assert message in run(f"predict {TWO_BY_TWO} new.csv {options}", fails=True)


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None
        time.sleep(0.01)


def splits_in(folder):
    return len(list(Path(folder).glob("private-splits/split-*")))


def shared_files(folder):
    paths = [*Path(folder).glob("*.csv"), *Path(folder).glob("*.bayesel")]
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize(("ending", "jobs"), [("SIGKILL", 2), ("SIGINT", 2), ("SIGINT", 1)])
def test_a_killed_run_resumes_to_identical_files(run, ending, jobs, brief_report):
    line = f"{STUDY} --repeats 30"
    command = [sys.executable, "-m", "bayesel", *line.split(), "--out", "cut", f"--jobs={jobs}"]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, before)
        wait_for(lambda: splits_in("cut") >= 20, process)
        process.send_signal(getattr(signal, ending))
        printed, progress = process.communicate(timeout=60)  # a worker left over would hold these
    assert 20 <= splits_in("cut") < 151
    assert not printed
    assert b"remaining" in progress
    assert b"Traceback" not in progress
    if ending == "SIGINT":
        assert process.returncode == 130
        assert progress.endswith(b"Interrupted. The same command resumes.\n")
    assert run(f"{line} --out cut") == run(f"{line} --out whole")
    assert shared_files("cut") == shared_files("whole")


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster:
        yield cluster


@pytest.mark.slow
def test_a_cluster_gives_the_serial_results_even_if_a_worker_is_killed(run, cohort, cluster):
    line = f"{STUDY} --repeats 2 --json"
    assert run(f"{line} --scheduler {cluster.scheduler_address}") == run(line)
    assert cluster.scheduler.n_tasks == 11

    killed = []

    def kill_a_busy_worker(done, total):
        busy = [worker for worker in list(cluster.scheduler.workers.values()) if worker.processing]
        if done >= 3 and busy and not killed:
            nanny = next(n for n in cluster.workers.values() if n.worker_address == busy[0].address)
            killed.append(nanny.pid)
            os.kill(nanny.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    study = (["lasso", "full"], cohort[["a", "b", "g"]], cohort["died"], bs.RepeatedCV(5, 6))
    spread = bs.compare(
        *study, random_state=1, scheduler=cluster.scheduler_address, progress=kill_a_busy_worker
    )
    assert killed
    for name, table in bs.compare(*study, random_state=1).tables().items():
        pd.testing.assert_frame_equal(spread.tables()[name], table, check_exact=True)


def test_a_worker_with_other_versions_is_refused():
    with pytest.raises(bs.DataError, match=r"a worker has numpy .* and this machine 1\.0"):
        _on_worker(list, versions() | {"numpy": "1.0"})
