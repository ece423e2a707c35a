"""A model that keeps (1|patient) gives nobody's identifier away, and still knows each patient."""

import json
import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from grouped import grouped_reference, with_sites
from numpy.testing import assert_array_equal

import bayesel as bs
from bayesel.design.groups import Grouping
from bayesel.report.calculator import calculator
from bayesel.report.page import report_html

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
IDENTIFIER = re.compile(rb"mrn-\d", re.IGNORECASE)


@pytest.mark.parametrize(
    ("by", "groups", "each", "given", "expected"),
    [
        *((n, 10, 50, False, True) for n in ("id", "Subject", "PatientID", "study_id", "rat_id")),
        *((n, 90, 4, True, False) for n in ("county", "site_id", "hospital_id", "county.name")),
        ("hospital_number", 90, 4, False, True),
        ("site:patient", 90, 4, False, True),
        ("site:ward", 90, 4, True, False),
        ("Kind", 90, 4, False, True),
        ("Kind", 10, 50, True, True),
        ("Klinik", 30, 50, False, False),
        ("cluster", 90, 4, False, False),
        ("cluster", 90, 4, True, True),
    ],
)
def test_patients_are_told_from_places(by, groups, each, given, expected):
    codes = np.arange(groups).repeat(each)
    table = {name: pd.Series(codes) for name in by.split(":")}
    patients = codes if given else np.arange(len(codes))
    assert Grouping.learn(list(table), table, patients).of_patients == expected


@pytest.fixture(scope="module", params=["binomial", "cox"])
def fitted(request):
    X, y, family = with_sites(request.param)
    labels = [f"MRN-{code:02}" for code in X.index // 5]
    X["patient"] = ["mrn-01", None, *labels[2:]]  # the first differs from another in its case
    formula = "a + (1|site) + (a|patient) + (1|site:patient)"
    reference = grouped_reference(X, y, family, formula, draws=20)
    model = reference.project(reference.design.candidates)
    return model, X, {"time": 0.5} if model.model_of().family.needs_time else {}


def test_a_file_has_no_identifier_and_predicts_each_patient_as_before(fitted, tmp_path):
    model, X, at = fitted
    respelled = X.assign(patient=X["patient"].str.lower())
    new = pd.concat([X, respelled, X.assign(patient="MRN-99"), X.assign(patient="n/a")])
    loaded = model
    for _ in range(2):
        loaded.save(tmp_path / "model.bayesel")
        assert not IDENTIFIER.search((tmp_path / "model.bayesel").read_bytes())
        loaded = bs.load(tmp_path / "model.bayesel")
        assert_array_equal(loaded.predict_interval(new, **at), model.predict_interval(new, **at))
    is_new = loaded.review(respelled[10:])["assumed"] != ""
    assert not is_new.any()

    before, after = (one.group_effects()["estimate"] for one in (model, loaded))
    assert "MRN-07" in before["1|patient"]
    assert_array_equal(after["1|site"].index, before["1|site"].index)
    assert sorted(after["1|patient"]) == pytest.approx(sorted(before["1|patient"]))
    ranks = [np.argsort(one["1|patient"].to_numpy()) for one in (before, after)]
    assert np.mean(ranks[0] == ranks[1]) < 0.3  # a patient's place tells nothing


def test_what_is_written_for_readers_lists_sites_and_no_patient(fitted):
    model, _, at = fitted
    written, page = model.equation(**at), calculator(model.models_, {}, 0.95)
    tables = [written.coefficients, written.cells, written.draws]
    for text in [str(written), json.dumps(page), *(table.to_csv() for table in tables)]:
        assert not IDENTIFIER.search(text.encode())
        assert "s6" in text
    assert [field["name"] for field in page["inputs"]] == ["a", "site"]
    assert len(written.coefficients.query("term == '(1|patient)'")) == 0


def visits(seed, first, sites):
    random, patient = np.random.default_rng(seed), np.arange(300) // 6
    site = patient % len(sites)
    X = pd.DataFrame({"x": random.normal(size=300), "site": np.array(sites)[site]})
    X["patient"] = [f"MRN-{first + code}" for code in patient]
    X.loc[0, "patient"] = X.loc[0, "patient"].lower()
    eta = X["x"] + 1.5 * random.normal(size=50)[patient] + np.linspace(-1, 1, len(sites))[site]
    return X, 1 * (eta + random.logistic(size=300) > 0).rename("y")


@pytest.mark.slow
def test_no_file_of_a_study_names_a_patient(browser, tmp_path):
    (X, y), other = visits(0, 100, ["Ayr", "Ely", "Hull"]), visits(1, 200, ["Ely", "Rome"])
    methods = {
        "projection": bs.Projection(
            formula="x + (1|site) + (1|patient)",
            force=["x", "site", "patient"],
            validate=None,
            sampler=bs.Sampler(chains=2, draws=400),
        ),
        "full": bs.Full(formula=". - site"),
    }
    results = bs.compare(methods, X, y, bs.External(*other), out=tmp_path / "study", n_jobs=1)
    results.report(tmp_path / "paper.docx")
    model = bs.load(tmp_path / "study" / "projection.bayesel")
    bs.validate(model, *other, n_jobs=1).save(tmp_path / "validated.bayesel")
    model.update(*other).save(tmp_path / "updated.bayesel")
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        text = path.read_bytes()
        if path.suffix == ".docx":
            with ZipFile(path) as archive:
                text = b"".join(map(archive.read, archive.namelist()))
        assert not IDENTIFIER.search(text), path.name
    assert_array_equal(model.predict_risk(X), results.models["projection"].predict_risk(X))

    # The other method is as it would be alone: it allows for the patients, and is not given them.
    alone = methods["full"].fit(X, y).summary()
    pd.testing.assert_frame_equal(results.models["full"].summary(), alone)
    assert set(results.importance.query("method == 'projection'")["term"]) == {*model.selected_}

    shown = browser(
        report_html(results),
        """document.getElementById("input-0").value = 0.5;
        const site = document.getElementById("input-1");
        return [...site.options].slice(1).map((option) => {
            site.value = option.value;
            site.dispatchEvent(new Event("input", {bubbles: true}));
            return [option.text, document.getElementById("result-0").textContent];
        });""",
    )
    assert [site for site, _ in shown] == ["a new group", "Ayr", "Ely", "Hull"]
    for site, text in shown:
        row = model.predict_interval(pd.DataFrame({"x": [0.5], "site": site, "patient": "new"}))
        assert "{:.1%} ({:.1%} to {:.1%})".format(*row.iloc[0]) in text
