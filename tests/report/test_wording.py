"""Words that say what the figures are."""

import re

import pytest
from simulate import OUTCOMES
from support import binary_outcome, planted

import bayesel as bs
from bayesel.report import methods_text, model_tables, tables
from bayesel.report.answer import answer

LEARNER = "<u>bayes</u>"


def by_scheme(results, table, build):
    return [build(results, rows, scheme) for scheme, rows in table.groupby("scheme")]


def performance(results):
    return by_scheme(results, results.estimates, tables.every_score)


def test_no_table_or_figure_calls_a_spread_limits(compared):
    for table in [
        *performance(compared),
        *by_scheme(compared, compared.differences(), tables.differences),
    ]:
        assert not re.search("limits: [^.]*(spread|quantiles)", table.note)
        cells = " ".join(table.shown.to_numpy().ravel())
        assert cells.count("(spread ") == table.data["interval"].str.startswith("spread").sum()
    for figure in (compared.plot.methods(scheme="cv_external"), compared.plot.importance()):
        assert "spread" in figure.get_suptitle() and "limits" not in figure.get_suptitle()
    assert "unless they say “spread”" in answer(compared, LEARNER).reading


def test_a_learners_bootstrap_figure_is_named_wherever_it_is_shown(compared):
    for plot in (compared.plot.methods, compared.plot.differences):
        names = [text.get_text() for text in plot(scheme="optimism").axes[0].get_yticklabels()]
        assert [".632+" in name for name in names] == ["bayes" in name for name in names]
    assert [".632+" in table.note for table in performance(compared)].count(True) == 1
    assert ".632+" in methods_text.paragraphs(compared)[-1]


@pytest.mark.parametrize(
    ("impute", "said", "unsaid"),
    [
        (None, "regression imputation), and", "median"),
        ("chained", "regression imputation", "indicator"),
    ],
)
def test_the_methods_say_what_the_imputation_and_the_groups_are(impute, said, unsaid):
    X, eta = planted(120, noise=0)
    X = X.assign(a=X["a"].mask(X.index % 5 == 0), patient_id=X.index // 2)
    with pytest.warns(bs.BayeselWarning):
        results = bs.compare([bs.Full(impute=impute)], X, binary_outcome(eta), [])
    text = " ".join(methods_text.paragraphs(results))
    assert said in text and unsaid not in text and "chained equations" not in text
    assert "60 groups (the patients, by the repeated identifier patient_id)" in text


def test_the_methods_say_what_the_intervals_allow_for():
    X, y, _ = OUTCOMES["negative_binomial"](200, 0)
    family = bs.Poisson(exposure="years")

    def said(method, **options):
        results = bs.compare(method, X, y, [], family=family, random_state=1, **options)
        text = " ".join(
            [*methods_text.paragraphs(results), next(model_tables.effects(results, method)).note]
        )
        phrases = [
            "overdispersed",
            "cluster sandwich",
            "design-based",
            "for the selection",
            "optimistic",
        ]
        return [phrase for phrase in phrases if phrase in text]

    assert said("stepwise") == ["overdispersed", "for the selection"]
    assert "cluster sandwich" in said("full", groups=X.index // 2)
    assert "design-based" in said("full", sample_weight=1 + X.index % 2)
