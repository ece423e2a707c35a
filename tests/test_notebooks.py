"""The notebooks run from top to bottom, and are stored without outputs."""

import json
import re
import sys
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def test_the_seven_notebooks_are_stored_without_outputs():
    assert len(NOTEBOOKS) == 7
    for path in NOTEBOOKS:
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells), path


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_and_displays_its_figures(path, tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    # A kernel of our own, since the user's "python3" may be another environment.
    kernel = tmp_path / "kernels" / "under-test"
    kernel.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": argv, "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("BAYESEL_NOTEBOOKS", "small")
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, kernel_name=kernel.name, timeout=900)
    nbformat.write(notebook, tmp_path / path.name)

    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    plots = [cell for cell in code if re.search(r"\bplot[\w.]*\(", cell.source)]
    assert plots
    for cell in plots:
        assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == 1
