"""The report as a file: complete, offline, free of patients' rows, and safe with any label."""

import csv
import re
from base64 import b64decode
from copy import copy
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simulate import KINDS, OUTCOMES
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

import bayesel as bs
from bayesel.errors import Message
from bayesel.methods.registry import METHODS
from bayesel.report import methods_text
from bayesel.report.equation import equation
from bayesel.report.page import notebook_html, report_html, write_report


@pytest.fixture(scope="module")
def page(compared, tmp_path_factory):
    return write_report(compared, tmp_path_factory.mktemp("page") / "r.html").read_text("utf-8")


def embedded(page, kind):
    found = re.findall(f'data:{re.escape(kind)};base64,([^"]*)', page)
    return [b64decode(text).decode("utf-8-sig") for text in found]


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def test_the_page_has_every_section_and_needs_no_other_file(page):
    expected = "answer cohort performance selection model calculator diagnostics methods tripod"
    assert sections(page) == expected.split()
    for address in re.findall(r'(?:src|href)="([^"]*)"', page):
        assert address.startswith("data:") or address[1:] in ("", *sections(page))
    assert "default-src 'none'" in page and "with the seed 1" in page


def test_every_table_and_figure_downloads_under_its_own_name(page):
    names = re.findall(r'download="([^"]*)"', page)
    assert len(set(names)) == len(names) == page.count("<table>") + page.count("<figure>")
    assert {"calibration-external.svg", "calibration-cv.svg"} <= set(names)


def test_labels_stay_text_in_the_browser(browser, page, awkward):
    found = browser(
        page,
        """return {
            ran: "ran" in window,
            markup: document.querySelectorAll("b, i, u").length,
            terms: [...document.querySelectorAll(".terms li")].map((item) => item.textContent),
            levels: [...document.querySelectorAll("option")].map((item) => item.textContent),
            broken: [...document.images].filter((image) => !image.naturalWidth).length,
            result: document.querySelector("output").textContent,
        };""",
    )
    planted = awkward[0].columns[[0, 1, -1]]
    assert (found["ran"], found["markup"], found["broken"]) == (False, 0, 0)
    assert set(found["terms"]) == set(planted) and "<b>high</b>" in found["levels"]
    assert all(name in found["result"] for name in planted)


def test_labels_stay_text_in_figures_downloads_and_notebooks(page, compared, awkward):
    texts = {t for svg in embedded(page, "image/svg+xml") for t in ElementTree.XML(svg).itertext()}
    assert {*awkward[0].columns, *compared.methods} <= texts
    cells = {
        c for t in embedded(page, "text/csv") for row in csv.reader(t.splitlines()) for c in row
    }
    assert "'=SUM(A1)" in cells and not any(cell.startswith("=") for cell in cells)
    fragment = notebook_html(compared)
    assert not re.search("<(script|b|i|u)>", fragment) and awkward[0].columns[0] in unescape(
        fragment
    )


def test_the_page_holds_no_patients_values(page, awkward):
    text = page + "".join(embedded(page, "text/csv"))
    numbers = np.array(re.findall(r"\d+\.\d{6,}", text), float)
    values = awkward[0].select_dtypes(float).abs().to_numpy().ravel()
    assert len(numbers) > 500
    assert not np.isclose(numbers[:, None], values, rtol=1e-9, atol=0).any()


def test_a_select_run_shows_its_search_and_is_repeatable(projected):
    results, _ = projected()
    page = report_html(results)
    assert "performance" not in sections(page) and "were not validated" in page
    assert len(embedded(page, "image/svg+xml")) == 4  # sizes, costs, stability and effects
    left_to_the_author = page.partition("Items left to the author")[2]
    assert "<td>23a</td>" in left_to_the_author and "<td>22</td>" not in left_to_the_author
    assert report_html(results) == page


def test_the_methods_say_when_the_search_fell_back_on_k_fold(projected):
    results, _ = projected()
    model = copy(results.models["projection"])
    for validation in ("kfold", "loo"):
        model.path_ = replace(model.path_, validation=validation)
        other = replace(results, accounts={"projection": model.account()})
        assert ("K-fold instead" in methods_text.paragraphs(other)[1]) == (validation == "kfold")


def test_reopened_results_give_the_same_page(tmp_path):
    X, y, family = OUTCOMES["fine_gray"](100, 0)
    method = bs.BaBIC(formula="ns(a, df=2) + b * g", impute="chained")
    results = bs.compare({"babic": method}, X, y, [], family=family)
    results.save(tmp_path / "results.bayesel")
    assert report_html(bs.load(tmp_path / "results.bayesel")) == report_html(results)


class Failing(DummyClassifier):
    def fit(self, X, y):
        raise bs.FitError(Message("Row patient-77: no fit.", anonymous="A row: no fit."))


def test_failed_methods_and_learners_are_reported_without_a_calculator():
    X, y, _ = OUTCOMES["binomial"](100, 0)
    methods = {"broken": Failing(), "bayes": GaussianNB()}
    results = bs.compare(methods, X, y, bs.RepeatedCV(2, 1), importance=False, random_state=1)
    page = report_html(results)
    assert "calculator" not in sections(page) and "no equation and no calculator" in page
    assert "Failed fits" in page and "no fit." in page and "cannot say" in page
    assert "patient-77" not in page + "".join(embedded(page, "text/csv"))
    with pytest.raises(bs.DataError, match="final model"):
        report_html(results, "broken")
    nothing = dict.fromkeys(methods, results.accounts["broken"])
    assert "No method could be" in report_html(replace(results, accounts=nothing))


def test_a_failed_write_names_the_cause_and_leaves_nothing(tmp_path):
    X, y, _ = OUTCOMES["gaussian"](50, 0)
    results = bs.compare({"none": bs.Preselected()}, X, y, [])
    (tmp_path / "taken").mkdir()
    (tmp_path / "file").touch()
    for name in ("taken", "absent/report.html", "file/report.html"):
        with pytest.raises(bs.DataError, match="cannot be written"):
            write_report(results, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "taken"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_printed_equation_gives_the_models_prediction(kind):
    X, y, family = OUTCOMES[kind](150, 0)
    model = bs.Full(family=family).fit(X, y).model_of()
    time = 0.75 if model.family.needs_time else None
    written, row = equation("y", model, time), X.iloc[0]
    values = {**row, f"g[{row['g']}]": 1}
    eta, thresholds = [], []
    for line in written.lines[1:]:
        if not line.startswith(" "):
            (eta if line.startswith("η") else thresholds).append(float(line.split(" = ")[1]))
        elif line.endswith("log(years)"):
            eta[-1] += np.log(row["years"])
        else:
            sign, slope, _, column = line.split()
            eta[-1] += float(sign + slope) * values.get(column, 0)
    odds = np.exp([0, *eta])
    by_hand = {
        "risk = 1 / (1 + exp(-η))": lambda: expit(eta[0]),
        "mean = η": lambda: eta[0],
        "mean = exp(η)": lambda: odds[1],
        "expected count = exp(η)": lambda: odds[1],
        bs.Ordinal.equation: lambda: np.diff([0, *expit(np.array(thresholds) - eta), 1]),
        bs.Multinomial.equation: lambda: odds / odds.sum(),
        "risk by time t = 1 - exp(-exp(log H(t) + η))": lambda: (
            1 - np.exp(-np.exp(written.tables[0].data.set_index("t")["log H(t)"][time] + eta[0]))
        ),
    }[written.lines[0]]()
    assert_allclose(by_hand, model.predict(X[:1], time)[0], rtol=1e-5)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_sentence(name):
    assert "authors' own" not in bs.method(name).describe().procedure


def test_the_methods_follow_the_settings_but_list_no_patients_fold():
    X, y, _ = OUTCOMES["binomial"](60, 0)
    X.loc[0, "a"] = np.nan
    method = bs.Stepwise(direction="backward", criterion="aic", force=["b"], impute="chained")
    resampled = bs.BootstrapFrequency(resamples=[list(range(60))] * 2)
    results = bs.compare({"step": method, "boot": resampled}, X, y, [], random_state=7)
    text = " ".join(methods_text.paragraphs(results))
    for phrase in ("backward selection by AIC", "always kept b", "in 2 bootstrap", "seed 7"):
        assert phrase in text
    assert "For “step”, a missing predictor value was replaced by its expected value" in text
    assert "resamples = (2 given)" in next(methods_text.settings(results)).shown.iloc[1, -1]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*KINDS, "several"])
def test_every_family_has_a_full_report(kind):
    X, y, family = OUTCOMES["cox" if kind == "several" else kind](200, 0)
    if kind == "several":
        y = y.assign(level=X["a"] + X.pop("noise0"))
        family = {"death": family, "level": "gaussian"}
    schemes = [bs.Sites(np.arange(200) % 3), bs.Optimism(2)]
    results = bs.compare(["babic", "full"], X, y, schemes, family=family, random_state=1)
    page = report_html(results)
    assert len(sections(page)) == 9 and len(embedded(page, "image/svg+xml")) >= 8
    assert "Sites held out" in page and "Heterogeneity between sites" in page
    text = re.sub(r'(?s)"data:.*?"|<script>.*?</script>', "", page)
    assert re.findall(r".{20}\b(?:nan|None)\b", text) == []
