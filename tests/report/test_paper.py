"""The Word document, labels, the table of patients, and what the first screen warns of."""

import re
import shutil
import subprocess
import zipfile
from dataclasses import replace

import docx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from support import binary_outcome, planted

import bayesel as bs
from bayesel.cli import main
from bayesel.report import methods_text
from bayesel.report.answer import answer, concerns_about
from bayesel.report.table import Table
from bayesel.report.word import Paper

MARKUP = "<w:b/>&amp;{ PAGE }\x07"
LABELS = {
    "col_a": ("Age", "years"),
    "col_b": MARKUP,
    "col_g": {"label": "Grade", "levels": {"high": "III"}},
    "col_y": {"label": "Death", "levels": {0: "no", 1: "yes"}},
}


@pytest.fixture(scope="module")
def study():
    """col_b is missing for 98 of the 100 external patients."""
    X, eta = planted(400, noise=0)
    X, y = X.add_prefix("col_"), binary_outcome(eta).rename("col_y")
    X.loc[302:, "col_b"] = np.nan
    external = bs.External(X[300:], y[300:], resamples=20)
    methods = {"step": bs.Stepwise(force=["col_a"]), "full": bs.Full()}
    return X, bs.compare(methods, X[:300], y[:300], external, labels=LABELS, random_state=1)


@pytest.fixture(scope="module")
def paper(study, tmp_path_factory):
    """Written by the command, from saved results."""
    folder = tmp_path_factory.mktemp("paper")
    study[1].save(folder / "results.bayesel")
    arguments = ["report", str(folder), str(folder / "paper.docx")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert "add --overwrite" in CliRunner().invoke(main, arguments).stderr
    return folder / "paper.docx"


def cells(table):
    return {row.cells[0].text: [cell.text for cell in row.cells[1:]] for row in table.rows}


def test_the_paper_has_its_methods_tables_and_figures_numbered(study, paper):
    document = docx.Document(paper)
    texts = [paragraph.text for paragraph in document.paragraphs]
    headings = [one.text for one in document.paragraphs if one.style.name == "Heading 1"]
    assert headings == ["Summary", "Methods", "Results", "Supplement"]
    assert set(methods_text.paragraphs(study[1])) <= set(texts)
    for kind, count in (("Table", len(document.tables)), ("Figure", len(document.inline_shapes))):
        numbers = re.findall(rf"(?m)^{kind} (S?\d+)\. ", "\n".join(texts))
        body = sum(number.isdigit() for number in numbers)
        assert body > 1
        assert numbers == [*map(str, range(1, body + 1))] + [
            f"S{n + 1}" for n in range(count - body)
        ]
    auc = study[1].summary().query("method == 'step' and metric == 'auc'").iloc[0]
    shown = [" ".join(cells(table).get("step", [""])[0].split()) for table in document.tables]
    assert "{estimate:.3f} ({lower:.3f} to {upper:.3f})".format(**auc) in shown


def test_the_first_tables_describe_each_cohort_and_its_gaps(study, paper):
    first, missing = map(cells, docx.Document(paper).tables[:2])
    old, new = study[0]["col_a"][:300], study[0]["col_a"][300:]
    smd = abs(old.mean() - new.mean()) / np.sqrt((old.var() + new.var()) / 2)
    assert first["Age (years)"][2] == f"{smd:.2f}"
    shown = np.array(re.findall(r"-?[\d.]+", first["Age (years)"][1]), float)
    np.testing.assert_allclose(shown, new.quantile([0.5, 0.25, 0.75]), atol=6e-4)
    assert first["III"][1] == "{0} ({0}.0%)".format((study[0]["col_g"][300:] == "high").sum())
    assert list(missing.values())[1][:2] == ["0 (0.0%)", "98 (98.0%)"]
    assert f"{MARKUP[:-1]} for 98 of 100" in " ".join(answer(study[1], "step").concerns)


def test_labels_replace_names_and_stay_text(study, paper):
    text = zipfile.ZipFile(paper).read("word/document.xml").decode()
    body = text.partition("Supplement")[0]
    assert "col_" not in body and "Death: development" in body
    assert "&lt;w:b/&gt;&amp;amp;{ PAGE }" in body
    assert set(re.findall(r"<w:instrText>(\w+)", text)) == {"SEQ"}
    results = study[1]
    for figure in (results.plot.importance(), results.plot.ratios(), results.plot.effects()):
        texts = [one.get_text() for one in figure.findobj(lambda one: hasattr(one, "get_text"))]
        assert "Age (years)" in texts and "col_" not in "".join(texts)


def test_a_saved_model_keeps_its_labels_and_a_report_takes_others(study, tmp_path):
    X, results = study
    bs.Full().fit(X, X["col_a"] > X["col_b"].mean() + np.sin(X.index), labels=LABELS).save(
        tmp_path / "m"
    )
    assert bs.load(tmp_path / "m").labels_["col_a"] == {"label": "Age", "unit": "years"}
    results.report(tmp_path / "page.html", labels={"col_a": "Alter"})
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Age (years)" not in page and "Grade" in page
    assert "Alter (years)" in page.partition('id="calculator"')[2].partition("<script>")[0]
    with pytest.raises(bs.DataError, match=r"in \.html or \.docx"):
        results.report(tmp_path / "paper.pdf")


def test_a_wide_table_is_continued_and_loses_no_cell():
    shown = pd.DataFrame({f"m{at}": [f"0.{at}00 (0.100 to 0.900)"] for at in range(12)}, ["AUC"])
    paper = Paper("Wide")
    paper.add(Table("Wide", shown.reset_index()))
    found = [" ".join(cell.split()) for one in paper.document.tables for cell in cells(one)["AUC"]]
    assert len(paper.document.tables) > 1 and found == shown.iloc[0].tolist()


@pytest.mark.slow
def test_libreoffice_opens_the_paper(paper):
    if not (shutil.which("soffice") and shutil.which("pdftotext")):
        pytest.skip("LibreOffice or pdftotext is not installed")
    profile = f"-env:UserInstallation={(paper.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", paper.name]
    subprocess.run(command, cwd=paper.parent, check=True, timeout=200)
    text = subprocess.check_output(["pdftotext", paper.with_suffix(".pdf"), "-"], text=True)
    assert "Table 1. Characteristics" in text and "Figure S1." in text and "98 (98.0%)" in text


def transported(truth, rows=2000):
    """The concerns about a right model, where the new cohort's log odds are `truth` of its own."""
    random = np.random.default_rng(3)
    X = pd.DataFrame({"x": random.normal(size=20_000 + rows)})
    eta = 1.5 * X["x"] - 0.5
    y = random.random(len(X)) < expit(eta.mask(X.index < rows, truth(eta)))
    external = bs.External(X[:rows], y[:rows], resamples=40)
    results = bs.compare("full", X[rows:], y[rows:], external, importance=False, random_state=1)
    return " ".join(concerns_about(results, "full"))


@pytest.mark.parametrize(
    ("truth", "said"),
    [
        (lambda eta: eta, []),
        (lambda eta: eta + 0.8, ["underpredicts", "At worst"]),
        (lambda eta: eta - 0.8, ["overpredicts", "At worst"]),
        (lambda eta: 0.6 * eta - 0.1, ["too extreme", "At worst"]),
        (lambda eta: 0 * eta - 0.35, ["chance", "too extreme", "At worst"]),
    ],
)
def test_planted_miscalibration_is_named_and_a_right_model_is_left_alone(truth, said):
    text = transported(truth)
    faults = "chance", "underpredicts", "overpredicts", "too extreme", "too close", "At worst"
    assert [fault for fault in faults if fault in text] == said


def test_other_methods_warnings_leave_the_first_screen(study):
    notes = ["Method 'full': Theirs.", "Method 'step': Ours.", "Column 'col_a': read."]
    results = replace(study[1], notes=notes)
    found = answer(results, "step")
    assert "Ours." in found.concerns and "Theirs" not in str(found)
    assert found.notes == ["Column 'col_a' (Age): read."]


def test_the_report_says_which_methods_could_bend(study):
    results = study[1]
    assert "shapes" not in str(answer(results, "step")) + str(methods_text.paragraphs(results))
    accounts = results.accounts | {"step": replace(results.accounts["step"], shapes="auto")}
    results = replace(results, accounts=accounts)
    assert 'Only “step” had shapes="auto"' in answer(results, "step").comparison[-1]
    assert 'For “step” (shapes="auto")' in methods_text.paragraphs(results)[1]
