"""Figures show the tables' numbers, stay readable, and leave matplotlib as they found it."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose
from simulate import OUTCOMES

import bayesel as bs
from bayesel.report.plots import ModelPlots, ResultsPlots, plot_associations, style

LONG = [f"Serum concentration of laboratory marker {n} at admission (mmol/L)" for n in range(40)]


def marks(axes, name=None):
    """The points of the named line, or of the first."""
    line = next(one for one in axes.lines if name in (None, one.get_label().strip()))
    return np.asarray(line.get_xydata(), float)


def rows(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def bars(axes):
    """The ends of the first set of horizontal intervals."""
    return np.array(axes.collections[0].get_segments())[:, :, 0]


def test_methods_and_differences_show_the_summary(compared):
    plots = ResultsPlots(compared)
    for figure, table in [
        (plots.methods("brier", "cv"), compared.summary()),
        (plots.differences("brier", "cv"), compared.differences()),
    ]:
        table = table.query("scheme == 'cv' and metric == 'brier'")
        assert rows(figure.axes[0]) == list(map(style.label, table["method"]))
        assert_allclose(marks(figure.axes[0])[:, 0], table["estimate"])
        assert_allclose(bars(figure.axes[0]), table[["lower", "upper"]])
    full = compared.summary().query("scheme == 'external' and method == 'full'").set_index("metric")
    assert_allclose(marks(plots.terms().axes[0], "full"), [[5, full["estimate"]["auc"]]])


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("roc", ["specificity", "sensitivity"]),
        ("calibration", ["predicted", "observed"]),
        ("decision", ["threshold", "net_benefit"]),
    ],
)
def test_curves_show_their_tables_with_every_method_in_the_legend(compared, name, columns):
    figure = getattr(ResultsPlots(compared), name)("cv")
    table = getattr(compared, name).query("scheme == 'cv' and method == 'full'")
    assert_allclose(marks(figure.axes[0], "full"), table[columns])
    legend = {text.get_text().strip() for text in figure.legends[0].get_texts()}
    assert set(map(style.label, compared.methods)) <= legend


def test_selection_and_importance_put_planted_terms_first(compared, awkward):
    plots, planted = ResultsPlots(compared), set(map(style.label, awkward[0].columns[[0, 1, -1]]))
    assert set(rows(plots.selection().axes[0])[:3]) == planted
    assert set(rows(plots.importance("full", "cv").axes[0])[:3]) == planted
    assert "first 2 of 5" in plots.selection(most=2).get_suptitle().replace("\n", " ")


def test_a_search_shows_its_table_and_the_size(projected):
    results, path = projected()
    elpd, auc = path.plot(size=2).axes
    assert_allclose(marks(elpd)[:, 0], path.table["elpd_diff"])
    assert_allclose(np.diff(bars(elpd))[:, 0], 2 * path.table["elpd_diff_se"])
    assert_allclose(marks(auc, "reference")[:, 0], path.reference["auc"].iloc[0])
    assert elpd.patches[0].get_label() == "fixed size: 2"
    assert_allclose(marks(path.plot.costs().axes[0]), path.table[["cost", "auc"]])
    assert_allclose(path.plot.stability().axes[0].collections[0].get_array(), path.stability.T)
    model, (axes,) = results.models["projection"], ResultsPlots(results).ratios(dropped=True).axes
    reference = model.reference_summary_["estimate"]
    assert_allclose(marks(axes, "reference")[:, 0], reference[rows(axes)])
    assert_allclose(marks(axes, "submodel")[:, 0], model.summary()["estimate"].reindex(rows(axes)))


def test_cumulative_incidence_is_the_predicted_risk():
    X, y, family = OUTCOMES["fine_gray"](150, 0)
    model = bs.Full(family=family).fit(X, y)
    times, risks = marks(ModelPlots(model).cumulative_incidence(X[3:5]).axes[0], "4")[1:].T
    assert_allclose(risks, model.predict_risk(X[4:5], times)[0])
    with pytest.raises(bs.DataError, match="1 to 10 rows"):
        ModelPlots(model).cumulative_incidence(X)


@pytest.mark.parametrize("combine", ["babic", "union"])
def test_babic_has_a_line_for_each_outcome(combine):
    X, y, family = OUTCOMES["cox"](150, 0)
    y = y.assign(level=X["a"] + X.pop("noise0"))
    model = bs.BaBIC(family={"death": family, "level": "gaussian"}, combine=combine).fit(X, y)
    points = marks(ModelPlots(model).babic().axes[0], "level")
    if combine == "babic":
        assert_allclose(points[:, 0], model.path_["nbic[level]"])
    else:
        assert_allclose(points[:, 1], model.individual_paths_["level"]["nbic"])


def test_what_cannot_be_drawn_is_refused_with_the_reason(compared, projected):
    plots, unvalidated = ResultsPlots(compared), ResultsPlots(projected(None)[0])
    for draw, reason in [
        (plots.sizes, "search of a Projection"),
        (lambda: plots.roc("cvv"), "Did you mean 'cv'"),
        (lambda: plots.methods("aucc"), "Did you mean 'auc'"),
        (lambda: plots.ratios("<u>bayes</u>"), "no coefficients"),
        (unvalidated.roc, "no roc"),
        (unvalidated.stability, "validated"),
        (lambda: plot_associations(pd.DataFrame({"a": [1]})), "square table"),
    ]:
        with pytest.raises(bs.DataError, match=reason):
            draw()


def test_forty_long_names_neither_overlap_nor_leave_the_figure():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 40)), columns=LONG)
    model = bs.BootstrapFrequency(direction="forward", n_resamples=3, size=40, random_state=1)
    plots = ModelPlots(model.fit(X, X.sum(axis=1) + 3 * random.normal(size=200)))
    square = pd.DataFrame(np.eye(40), LONG, LONG)
    for figure in (plots.ratios(), plots.frequency(), plot_associations(square)):
        FigureCanvasAgg(figure).draw()
        boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
        assert len(boxes) == 40 and min(box.x0 for box in boxes) >= 0
        assert all(upper.y0 >= lower.y1 for upper, lower in pairwise(boxes))
        assert figure.axes[0].get_window_extent().width > 3 * figure.dpi


def test_series_differ_without_their_colours():
    looks = [style.series(index) for index in range(20)]
    assert len({(look["marker"], look["linestyle"]) for look in looks}) == 20


@pytest.mark.slow
def test_plotting_and_reporting_leave_pyplot_and_the_style_alone(tmp_path):
    code = f"""
import sys, matplotlib, pandas as pd, bayesel as bs
from bayesel.report import plots
matplotlib.rcParams["font.size"] = 20
before = repr(dict.items(matplotlib.rcParams))
results = bs.compare("full", pd.DataFrame({{"x": [1.5, 2, 4, 3, 7] * 4}}), [1, 3, 2, 5, 4] * 4, [])
assert plots.ResultsPlots(results).ratios()._repr_png_().startswith(b"\\x89PNG")
results.report({str(tmp_path / "report.html")!r})
assert repr(dict.items(matplotlib.rcParams)) == before
assert not {{"matplotlib.pyplot", "pymc"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def prepared():
    labs = pd.DataFrame(
        {
            "id": ["A"] * 4 + ["B", "C"],
            "day": [9, 11, 12, 15, 0, 0],
            "crp": [1.0, 30, 50, 80, 5, 6],
            "hb": [100.0, None, 125, 160, 130, 140],
            "swab": ["$neg$", "pos", None, None, "pos", "pos"],
        }
    )
    patients = pd.DataFrame(
        {"id": [*"ABC"], "age": [70, 60, 9], "in": [10, 0, 0], "out": [20, 9, 9], "dead": [1, 0, 0]}
    )
    return bs.prepare(
        labs,
        patients=patients,
        patient="id",
        time="day",
        key_date="in",
        outcome="dead",
        end="out",
        reading={"crp": "highest", "ratio": "mean"},
        derive={"ratio": "crp / hb"},
        ranges=pd.DataFrame({"test": ["crp"], "high": [10]}),
        include="age>=18",
    )


def test_a_timeline_marks_the_reading_used_the_range_and_the_outcome(prepared):
    crp, _, swab, ratio = prepared.plot.timeline("A").axes
    assert_allclose(marks(crp, "result"), [[-1, 1], [1, 30], [2, 50], [5, 80]])
    assert_allclose(marks(crp, "used"), [[2, 50]])
    assert_allclose(marks(crp, "limit of normal")[:, 1], 10)
    assert_allclose(marks(crp, "outcome")[:, 0], 10)
    assert rows(swab) == [r"\$neg\$", "pos"]
    # The table's ratio pairs only readings within the window, so day 1 has none.
    assert_allclose(marks(ratio, "used"), [[2, prepared.table["ratio"]["A"]]])
    with pytest.raises(bs.DataError, match="patient: 'Z'"):
        prepared.plot.timeline("Z")


def test_the_flow_counts_those_left_and_excluded(prepared):
    texts = [text.get_text() for text in prepared.plot.flow().axes[0].texts]
    assert texts[0] == "3 patients\nin the data" and texts[-1].startswith("2 patients")
    assert [text for text in texts if "excluded" in text] == ["1 excluded"]
