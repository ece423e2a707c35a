"""The page's calculator against Python's predictions, in a real browser."""

import json
from dataclasses import asdict, replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from grouped import grouped_reference, with_sites
from numpy.testing import assert_allclose
from simulate import OUTCOMES, laplace_reference

import bayesel as bs
from bayesel.data.labels import natural_order
from bayesel.data.notation import Notation
from bayesel.data.units import unit_key
from bayesel.design.expressions import OPERATIONS
from bayesel.design.level_order import in_reading_order
from bayesel.design.terms import TERMS
from bayesel.report.calculator import calculator, model_values
from bayesel.report.equation import equation
from bayesel.report.page import report_html

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
RELEASED = Path(__file__).parents[1] / "storage" / "version_1" / "released"
LEVEL, ROWS = 0.9, 30
FORMULA = "ns(a, df=3) + bs(b, df=4) + poly(noise0, 2) + log(dose) * g + flag + a:flag:g"
ARITHMETIC = (
    "log2(dose) + log10(dose + 3) + log1p(dose) + exp(b) + sqrt(dose) + abs(a) + min(a, b) + "
    "max(a, 0.5) + I(a * b - 1 / dose) + I(b ** 2) + I(a < 0) + I(b <= 1) + I(dose > 1) + "
    "I(noise0 >= 0) + I(flag == 1) + I(count != 2)"
)


def with_gaps(X):
    random = np.random.default_rng(0)
    X = X.assign(
        dose=np.exp(X["a"] / 2 + X["noise1"] / 2),
        flag=1.0 * (X["b"] + X["noise2"] > 0),
        count=X["noise3"].round().abs(),
    )
    for name in ("a", "b", "g", "dose", "flag"):
        X[name] = X[name].mask(random.random(len(X)) < 0.2)
    return X


def script(name):
    text = (files("bayesel.report") / "templates" / name).read_text(encoding="utf-8")
    return f'<meta charset="utf-8"><script>{text}</script>'


def fitted_models():
    for kind, simulate in OUTCOMES.items():
        X, y, family = simulate(150, 0)
        X = X.assign(noise0=X["noise0"] + X["a"], g=X["g"].mask(X.index % 11 == 0))
        new = X.assign(a=X["a"].mask(X.index % 2 == 0), b=X["b"].mask(X.index % 3 == 0))
        yield f"{kind} by likelihood", bs.Full(family=family).fit(X, y).model_of(), new
        projected = laplace_reference(X, y, family, draws=30).projected(["a", "b", "g"], draws=30)
        yield f"{kind} projected", projected, new
        yield f"{kind} clustered", replace(projected, clustered=True), new
    X, y, _ = OUTCOMES["cox"](150, 0)
    family, y = bs.Cox(entry="start", strata="g"), y.assign(start=y["time"] * (X["b"] > 1) / 2)
    yield "strata by likelihood", bs.Full(family=family).fit(X, y).model_of(), X
    yield (
        "strata projected",
        laplace_reference(X, y, family, draws=30).projected(["a"], draws=30),
        X,
    )
    for kind in ("binomial", "cox"):
        X, y, family = with_sites(kind)
        model = grouped_reference(X, y, family).projected(["(a|site)", "(1|ward)"], draws=30)
        new = X.assign(
            site=X["site"].mask(X.index % 3 == 0, "new"), a=X["a"].mask(X.index % 4 == 0)
        )
        yield f"{kind} with group terms", model, new
    X, y, _ = OUTCOMES["poisson"](150, 0)
    X = X.assign(years=np.log(X["years"]))
    yield "offset", bs.Full(family=bs.Poisson(offset="years")).fit(X, y).model_of(), X
    X, y, _ = OUTCOMES["gaussian"](400, 0)
    X = with_gaps(X)
    beyond = X.assign(a=2 * X["a"], b=2 * X["b"])
    beyond.iloc[0] = np.nan
    for impute in (None, "indicator", "chained"):
        for name, formula in {"plain": None, "curves": FORMULA, "arithmetic": ARITHMETIC}.items():
            model = bs.Full(formula=formula, impute=impute).fit(X, y).model_of()
            yield f"{name}, {impute}", model, beyond[model.review(beyond)["refused"] == ""]
    curved = y + X["b"].fillna(0) ** 2 + 4 * np.log(X["dose"].fillna(1))
    shaped = bs.Full(shapes="auto").fit(X[["b", "dose", "g"]], curved).model_of()
    assert {"bend(b)", "log(dose)"} <= set(shaped.encoder.columns)
    yield "shapes", shaped, X
    yield "no limits", replace(model, covariance_factor=None), X[:ROWS]
    yield "no terms", bs.Preselected(impute="chained").fit(X, y).model_of(), X


def every_case():
    for name, model, X in fitted_models():
        times = [None]
        if model.family.needs_time:
            baseline = model.family.fitted_baseline
            times = [baseline.first_event, 0.8, baseline.follow_up]
        for time in times:
            yield f"{name} at {time}", model, X[:ROWS], time
    for name, then in json.loads((RELEASED / "predicted.json").read_text()).items():
        new = pd.DataFrame(then["new"]["data"], columns=then["new"]["columns"])
        yield f"released {name}", bs.load(RELEASED / name).model_of(), new, then["time"]


def test_every_family_term_and_imputer_predicts_as_python_does(browser):
    cases, expected, kinds = [], {}, set()
    for name, model, rows, time in every_case():
        parts = [model.predict(rows, time), *model.interval(rows, LEVEL, time)]
        expected[name] = np.stack([part.reshape(len(rows), -1) for part in parts], axis=-1)
        given = rows.astype(object).where(rows.notna(), None).to_dict("records")
        cases.append([model_values(model, LEVEL), given, time])
        kinds |= set(map(type, model.encoder.terms))
    assert kinds == set(TERMS.values())
    text = json.dumps(cases, allow_nan=False)
    assert all(f'["{operation}", ' in text for operation in OPERATIONS)

    found = browser(
        script("model.js"),
        f"""return {text}.map(([model, rows, time]) => rows.map((row) =>
            bayesel.predict(model, new Map(Object.entries(row)), time).map(Object.values)));""",
    )
    assert isinstance(found, list), found
    for (name, python), javascript in zip(expected.items(), found, strict=True):
        javascript = np.array(javascript, float)
        assert_allclose(javascript[..., 0], python[..., 0], rtol=1e-10, atol=1e-14, err_msg=name)
        # Delta-method limits come from finite differences, which amplify rounding.
        # Before a stratum's first event, the link's floor of 1e-300 stands for a risk of 0.
        assert_allclose(javascript, python, rtol=1e-7, atol=1e-290, err_msg=name)


def field(low, high, **notation):
    return asdict(Notation(**notation)) | {"limits": {"low": low, "high": high}}


CHOLESTEROL = field(100, 400, unit="mg/dL", missing=("-99", "0", "ND"))
PERCENT, SHARE = field(10, 80, unit="%"), field(0.1, 0.7, unit="%", scale=0.01)
# What is typed, and its number, or None for unknown, or the choices, or a part of the problem.
TYPED = [
    *((CHOLESTEROL, text, 240.5) for text in ("240,5", " 240.5 ", "240,5 MG/dl", "2.405e2")),
    *((CHOLESTEROL, text, 1234.5) for text in ("1,234.5", "1.234,5", "1 234,5", "1'234.5")),
    *((CHOLESTEROL, text, None) for text in ("-99", "\u221299,0", "0", "0.0", "nd", "n/a")),
    *((CHOLESTEROL, text, "not a number") for text in ("1,2,3", "<5", "2-3", "12 3", "1e999")),
    *((CHOLESTEROL, text, "not a number") for text in ("10³", "high", "120/80", "-", "1..2")),
    (CHOLESTEROL, "6.2 mmol/L", "in mmol/L, but the study used mg/dL"),
    (CHOLESTEROL, "5%", "in %, but the study used mg/dL"),
    (CHOLESTEROL, "1,234", [1.234, 1234]),
    (CHOLESTEROL, "0,234", 0.234),
    (CHOLESTEROL, "1.234", 1.234),
    (field(1000, 9000), "1.234", [1.234, 1234]),
    (field(1, 9, decimal=","), "1.234", [1.234, 1234]),
    (field(20, 90), "6 months", "stated no unit"),
    (field(20, 90, unit="years"), "60 yrs", 60),
    (field(1, 900, unit="$"), "$12", 12),
    (field(1, 20, unit="10^9/L"), "7,5 x10⁹/L", 7.5),
    (PERCENT, "5%", 5),
    (PERCENT, "0.55", [0.55, 55]),
    (PERCENT, "0.55%", 0.55),
    (SHARE, "70 %", 0.7),
    (SHARE, "20", 0.2),
    (SHARE, "0,2", [0.002, 0.2]),
]


def test_typed_text_is_read_rightly_or_not_at_all(browser):
    units = ["µmol/L", "mcg/mL", "Yrs", "secs", "mins", "IU/L", "x10^9/L", "lbs", "USD", "hours"]
    units += ["days", "wks", "weeks", "mos", "months", "minutes", "hrs", "EUR", "GBP", "kg/m²"]
    answers, keys = browser(
        script("typed.js"),
        f"""const answers = {json.dumps(TYPED)}.map(([field, text]) => {{
            const answer = typed.read(field, text);
            return answer.choices?.map((one) => typed.read(field, one.text).value)
                ?? answer.problem ?? answer.value;
        }});
        return [answers, {json.dumps(units)}.map(typed.unitKey)];""",
    )
    assert keys == list(map(unit_key, units))
    for (_, text, right), answer in zip(TYPED, answers, strict=True):
        assert right in str(answer) if isinstance(right, str) else answer == right, text


def filled_in(browser, page, steps):
    """The results after each step, which sets fields by their ids or clicks on elements."""
    found = browser(
        page,
        f"""return {json.dumps(steps)}.map((step) => {{
            for (const [where, value] of Object.entries(step)) {{
                if (value === "click") {{
                    document.querySelector(where).click();
                    continue;
                }}
                const field = document.getElementById(where);
                field.value = value;
                field.dispatchEvent(new Event("input", {{bubbles: true}}));
            }}
            if (window.ran || document.querySelector("output b, output i")) throw Error("markup");
            return [...document.querySelectorAll("output")].map((one) => one.textContent);
        }});""",
    )
    assert isinstance(found, list), found
    return found


def as_shown(model, row, **options):
    return "{:.1%} ({:.1%} to {:.1%})".format(*model.predict_interval(row, **options).iloc[0])


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """A study of two outcomes, whose file has a unit, a missing code and a 0/1 column."""
    X, y, _ = OUTCOMES["fine_gray"](300, 0)
    chol = (220 + 30 * X["a"]).round(1).astype(str) + " mg/dL"
    table = pd.DataFrame({"chol": chol.mask(X.index < 3, "-99"), "g": X["g"]})
    path = tmp_path_factory.mktemp("clinic") / "cohort.csv"
    table.assign(dose=np.exp(X["b"] / 4), smoker=1 * (X["noise0"] > 0)).to_csv(path, index=False)
    y = pd.DataFrame({"time_years": y["time"], "status": y["status"], "early": 1 * (y["time"] < 1)})
    family = {"relapse": bs.FineGray("time_years"), "soon": bs.Binomial(column="early")}
    method = {"full": bs.Full(formula="chol + g + log(dose) + smoker")}
    X = bs.read_table(path, missing={"chol": ["-99"]})
    return bs.compare(method, X, y, bs.RepeatedCV(2, 1), family=family, horizon=0.5)


def test_the_form_waits_asks_marks_and_refuses(browser, clinic):
    steps = {
        "blank": {},
        "known": {"input-0": "240,5", "input-1": 2, "input-2": 1.5, "[value=high]": "click"},
        "code": {"input-0": "-99", "time-0": "1 yr"},
        "ticked": {"input-0": "nonsense", "#unknown-0": "click"},
        "negative": {"#unknown-0": "click", "input-0": "-200"},
        "unusual": {"input-0": "340"},
        "unclear": {"input-0": "240.5", "input-2": "1,500", "time-0": "0,5"},
        "answered": {"#input-2-message button": "click"},
        "late": {"time-0": 99},
        "months": {"time-0": "6 months"},
    }
    found = filled_in(browser, report_html(clinic), list(steps.values()))
    shown, model = dict(zip(steps, found, strict=True)), clinic.models["full"]

    def python(chol, outcome, time=None):
        row = pd.DataFrame({"chol": [chol], "g": "high", "dose": 1.5, "smoker": 1})
        return as_shown(model, row, time=time, outcome=outcome)

    assert shown["blank"][1] == "No prediction of soon.\nStill to fill in: chol, g, dose, smoker."
    assert shown["known"] == [
        f"Risk of relapse (status = 1) by 0.5 years: {python(240.5, 'relapse', 0.5)}\n"
        "Validated at 0.5 years.",
        f"Probability of soon = 1: {python(240.5, 'soon')}",
    ]
    risk, validated, assumed = shown["code"][0].splitlines()
    assert risk.endswith(f"by 1 years: {python(np.nan, 'relapse', 1)}")
    assert validated == "Validated at 0.5 years, and not at this time."
    row = pd.DataFrame({"chol": [np.nan], "g": "high", "dose": 1.5, "smoker": 1})
    assert assumed.replace(" mg/dL", "") == model.review(row, "relapse")["assumed"].iloc[0]
    assert shown["ticked"] == shown["code"]
    assert "chol: -200 mg/dL is far from" in shown["negative"][1]
    assert python(340, "soon") in shown["unusual"][1]
    assert "chol: 340 mg/dL is outside the study's range" in shown["unusual"][1]
    assert "dose: do you mean 1.5 or 1500?" in shown["unclear"][1]
    assert shown["answered"] == shown["known"]
    assert "within follow-up" in shown["late"][0] and shown["late"][1] == shown["known"][1]
    assert "in months, but the study used years" in shown["months"][0]
    assert not any("%" in shown[step][0] for step in ("negative", "unclear", "late", "months"))


def test_the_form_shows_ranges_and_keeps_its_result_in_view(browser, clinic):
    page = report_html(clinic) + "<style>body { width: 320px } .field { height: 400px }</style>"
    text, wheeled, overflow, below = browser(
        page,
        """const form = document.getElementById("calculator-form");
        form.scrollIntoView();
        return [
            form.innerText,
            form.querySelectorAll("[type=number], [type=range]").length,
            form.scrollWidth - form.clientWidth,
            document.getElementById("result-1").getBoundingClientRect().bottom - innerHeight,
        ];""",
    )
    limits = clinic.models["full"].model_of("soon").encoder.limits[0]
    assert f"Study range: {limits.describe()} mg/dL" in text
    assert "chol (mg/dL)" in text and "Time for relapse (years)" in text
    assert wheeled == overflow == 0 and below <= 0


def test_names_and_typed_text_stay_text_and_an_unvalidated_model_says_so(browser):
    X, y, _ = OUTCOMES["cox"](150, 0)
    name = "</script><script>window.ran=1</script>"
    X = pd.DataFrame({name: X["a"], "g": X["g"].map("<b>{}</b>".format)})
    results = bs.compare(["full"], X, y, [], family=bs.Cox(), horizon=0.5)
    steps = [{"input-0": "<i>1</i>", "input-1": 0}, {"#unknown-0": "click"}]
    (refused,), (unknown,) = filled_in(browser, report_html(results), steps)
    assert f"{name}: “<i>1</i>” is not a number." in refused
    assert "by time = 0.5: " in unknown and "Not validated" in unknown and name in unknown


def test_the_form_uses_labels_and_assumes_a_shaped_number_in_its_own_units(browser):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"crp": np.exp(3 + random.normal(size=400)), "sex": np.arange(400) % 2})
    y = pd.Series(np.log(X["crp"]) + X["sex"] + random.normal(size=400) / 2, name="y")
    labels = {"crp": {"label": "CRP", "unit": "mg/L"}, "sex": {"levels": {"0": "f", "1": "m"}}}
    page = report_html(bs.compare({"m": bs.Full(shapes="auto")}, X, y, [], labels=labels))
    assert "CRP (mg/L)</label>" in page and '"high"> m</label>' in page
    ((shown,),) = filled_in(browser, page, [{"#unknown-0": "click", "[value=high]": "click"}])
    taken = shown.splitlines()[1].removeprefix("CRP: unknown, and taken as ").removesuffix(" mg/L.")
    assert float(taken) == pytest.approx(np.exp(3), rel=0.15)


def test_a_released_study_has_its_calculator(browser):
    results = bs.load(RELEASED / "finished" / "results.bayesel")
    model = results.models["full"]
    inputs = calculator(model.models_, {}, LEVEL)["inputs"]
    row = pd.DataFrame({one["name"]: one.get("levels", [0.5])[:1] for one in inputs})
    step = {f"input-{at}": 0 if "levels" in one else "0,5" for at, one in enumerate(inputs)}
    page = report_html(results)
    assert filled_in(browser, page, [step])[0][0].endswith(as_shown(model, row))
    assert "stores no ranges" in page


@pytest.mark.parametrize(
    ("gaps", "impute", "optional"),
    [(False, None, False), (True, None, True), (False, "chained", True)],
)
def test_a_level_may_be_unknown_only_where_the_model_can_predict_it(gaps, impute, optional):
    X, y, family = OUTCOMES["poisson"](150, 0)
    X = X[["g", "years"]].assign(g=X["g"].mask(gaps & (X.index < 20)))
    model = bs.Full(family=family, impute=impute).fit(X, y)
    factor, exposure = calculator(model.models_, {}, LEVEL)["inputs"]
    assert (factor["levels"], factor["optional"]) == (["low", "mid", "high"], optional)
    assert not exposure["optional"]


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "10"],
        ["-2", "-1", "0.5"],
        ["<50", "50-69", "70-100", ">100"],
        ["T1", "T2", "T2a", "T10"],
        ["stage I", "stage IIa", "stage IIb", "stage V", "stage IX"],
        ["never", "former", "current", "other"],
        ["None", "Mild", "Moderate", "Severe"],
        ["asian", "Black", "white"],
    ],
)
def test_levels_are_offered_in_their_natural_order(levels):
    assert in_reading_order(sorted(levels, key=natural_order)) == levels


def test_a_chosen_order_is_kept_whichever_level_is_the_reference():
    order = ["ward", "icu", "theatre"]
    X = pd.DataFrame({"place": pd.Categorical([*order, "icu"] * 10, order)})
    model = bs.Full().fit(X, np.random.default_rng(0).normal(size=40))
    assert calculator(model.models_, {}, LEVEL)["inputs"][0]["levels"] == order


def test_the_equation_says_what_a_gap_becomes():
    X, y, _ = OUTCOMES["gaussian"](300, 0)
    X = pd.DataFrame({"a": X["a"].mask(X.index < 30), "near": X["a"] + X["b"] / 3})
    alone = bs.Full().fit(X[["a"]], y).model_of()
    (note,) = equation("y", alone, None).notes
    assert note.endswith("and a[missing] is 1.")
    value = float(note.removeprefix("If a is missing, a is ").split()[0])
    by_hand = alone.base[0, 0] + alone.slopes[0, :, 0] @ [value, 1]
    assert_allclose(by_hand, y[:30].mean(), rtol=1e-6)
    notes = equation("y", bs.Full().fit(X, y).model_of(), None).notes
    assert "predicted from the other inputs" in notes[0]


def test_a_bayesian_equation_gives_the_mean_risk_at_the_first_event():
    X, y, family = OUTCOMES["cox"](150, 0)
    X = X[["a"]] + 2000
    model = laplace_reference(X, y, family, draws=200).projected(["a"], draws=200)
    time = model.family.fitted_baseline.first_event
    log_hazard = equation("y", model, time).tables[0].data["log H(t)"].iloc[0]
    by_hand = -np.expm1(-np.exp(log_hazard + model.slopes.mean() * X["a"].mean()))
    assert_allclose(by_hand, model.predict(X.mean().to_frame().T, time), rtol=1e-3)
