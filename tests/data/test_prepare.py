"""Laboratory series to rows, against values worked out by hand or by a plain loop."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import shared_path, survival_data

import bayesel as bs
from bayesel.cli.commands import prepare as prepare_command
from bayesel.data.writing import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")


def typed(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, na_values=[""])


PATIENTS = typed("""id,age,sex,admitted,positive,icu,left,status
A,70,F,2020-03-01 10:00,2020-02-27 09:00,,2020-04-10 12:00,alive
B,60,M,2020-03-01 10:00,2020-03-05 10:00,2020-03-06 12:00,2020-03-20 12:00,alive
C,80,M,2020-03-01 10:00,2020-03-01 10:00,,2020-04-15 12:00,dead
D,50,F,2020-03-01 10:00,2020-03-01 10:00,,2020-03-08 10:00,alive
E,12,F,2020-03-01 10:00,2020-03-01 10:00,,2020-03-03 10:00,dead
F,40,M,2020-03-01 10:00,,,2020-05-01 10:00,alive
""")
LABS = typed("""id,taken,test,result
A,2020-03-01 09:00,Hb,50
A,2020-03-02 10:00,Hb,190
A,2020-03-01 11:00,Hb,125
A,2020-03-04 10:00,hb ,110
A,2020-03-04 10:01,Hb,60
A,2020-03-01 11:00,NA,140
A,2020-03-01 11:00,CRP,<5
B,2020-03-02 10:00,Hb,70
B,2020-03-05 12:00,Hb,125
B,2020-03-06 12:00,Hb,65
B,2020-03-05 13:00,CRP,>100
C,2020-03-01 12:00,CRP,100
C,,CRP,7
D,2020-03-01 12:00,Hb,n/a
Z,2020-03-01 12:00,Hb,99
""")
RANGES = typed("""test,sex,moderate_low,mild_low,low,high,mild_high,moderate_high
Hb,female,80,100,120,160,180,200
Hb,male,80,100,130,170,190,210
crp,,,,,10,50,100
Na,,,,135,145,,
""")
STUDY = {
    "patient": "id",
    "time": "taken",
    "test": "test",
    "value": "result",
    "patients": PATIENTS,
    "key_date": ["admitted", "positive"],
    "outcome": ["status=dead", "icu"],
    "end": "left",
    "include": "age>=18",
    "landmark": False,
}


def study(labs=LABS, **changes):
    return bs.prepare(labs, **STUDY | changes)


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("first", 125),
        ("last", 110),
        ("mean", 425 / 3),
        ("highest", 190),
        ("lowest", 110),
        ("worst", 190),
        ("best", 125),
    ],
)
def test_each_rule_picks_its_reading_within_the_window_and_before_the_outcome(rule, value):
    table = study(reading=rule, ranges=RANGES, bands=False).table
    np.testing.assert_allclose(table["Hb"], [value, 125, np.nan, np.nan])
    assert list(table.columns) == ["age", "sex", "CRP", "Hb", "NA", "outcome"]


def test_window_rules_by_test_and_later_readings_are_options():
    assert study(window=(-1, 3)).table["Hb"]["A"] == 50
    assert study(window=4, reading={"hb": "last"}).table["Hb"]["A"] == 60
    assert study(reading="last", after_outcome=True).table["Hb"]["B"] == 65


def test_every_patient_and_reading_is_counted():
    prepared = study(min_share=0.3, min_tests=1)
    assert prepared.flow["patients"].tolist() == [6, 5, 4, 4, 4, 4]
    assert prepared.flow["step"][2] == "age>=18"
    assert prepared.readings.tolist() == [1, 1, 0, 2, 1, 1, 9]
    assert prepared.readings.sum() == len(LABS)
    assert prepared.sparse == ["NA"]
    assert list(study(min_share=0.9, tests=["na"]).table) == ["age", "sex", "NA", "outcome"]
    assert list(study(include=["Hb", "CRP>50"]).table.index) == ["B"]


def test_bands_by_sex_keep_normal_as_reference_through_a_file(tmp_path):
    table = study(ranges=RANGES).table
    assert table["Hb"].tolist() == ["normal", "mild", "not taken", "not taken"]
    assert table["CRP"].tolist() == ["normal", "severe", "moderate", "not taken"]
    assert list(table["NA"].cat.categories) == ["normal", "abnormal", "not taken"]
    write_csv(pd.concat([table] * 3).reset_index(), tmp_path / "rows.csv")
    again = bs.read_table(tmp_path / "rows.csv")
    model = bs.Full().fit(again[["Hb"]], np.arange(12.0) ** 2)
    assert list(model.coef_.index) == ["Hb[mild]", "Hb[not taken]"]


@pytest.mark.parametrize("rule", ["first", "worst"])
def test_a_patient_of_unknown_sex_is_not_graded(rule):
    patients = PATIENTS.assign(sex=[None, *PATIENTS["sex"][1:]])
    prepared = study(ranges=RANGES, patients=patients, reading=rule)
    assert pd.isna(prepared.table["Hb"]["A"])
    assert "'Hb': 1 patient of unknown sex cannot be graded." in prepared.notes


def test_short_follow_up_is_never_event_free_in_silence():
    with pytest.raises(bs.DataError, match=r"1 patient without an event.*\('D'\)"):
        study(horizon=28)
    excluded = study(horizon=28, short_follow_up="exclude")
    assert excluded.table["outcome"].to_dict() == {"A": 0, "B": 1, "C": 0}
    assert excluded.flow["excluded"].iloc[-1] == 1
    assumed = study(horizon=28, short_follow_up="event-free")
    assert assumed.table["outcome"].tolist() == [0, 1, 0, 0]
    assert any(note.startswith("Counted as event-free: 1 patient") for note in assumed.notes)
    censored = study(horizon=28, survival=True, name="severe").table
    np.testing.assert_allclose(censored["severe_time"], [28, 26 / 24, 28, 7])
    assert censored["severe"].tolist() == [0, 1, 0, 0]
    assert study().table["outcome"].tolist() == [0, 1, 1, 0]


def test_a_landmark_starts_the_clock_at_the_end_of_the_window():
    table = study(survival=True, landmark=True).table
    assert list(table.index) == ["A", "C", "D"]
    assert table["outcome_time"]["D"] == 4


def noise_series(seed, leaves):
    """Results are noise, and come at random while the patient is in. Some stays are short."""
    random, size = np.random.default_rng(seed), 3000
    died = random.random(size) < 0.3
    short = (died if leaves == "dead" else ~died) & (random.random(size) < 0.39)
    stay = np.where(short, random.uniform(0, 3, size), random.uniform(3, 28, size))
    labs = pd.DataFrame({"id": np.arange(size).repeat(40), "day": random.uniform(0, 28, 40 * size)})
    labs = labs.assign(test=random.choice([*"abc"], len(labs)), value=random.normal(size=len(labs)))
    options = {"patient": "id", "time": "day", "test": "test", "value": "value", "end": "stay"}
    people = pd.DataFrame({"id": np.arange(size), "died": 1 * died, "stay": stay})
    return labs[labs["day"] < stay[labs["id"]]], options | {"patients": people, "outcome": "died"}


@pytest.mark.parametrize(("leaves", "named"), [("dead", r"of \d+ events"), ("alive", "without an")])
def test_a_stay_that_ends_inside_the_window_cannot_leak_in_silence(leaves, named):
    labs, options = noise_series(0, leaves)
    with pytest.raises(bs.DataError, match=f"{named}.*landmark=True.*landmark=False"):
        bs.prepare(labs, **options)

    def leak(table):
        return abs(roc_auc_score(table["outcome"], table[[*"abc"]].isna().sum(axis=1)) - 0.5)

    assert leak(bs.prepare(labs, landmark=True, **options).table) < 0.03
    everyone = bs.prepare(labs, landmark=False, **options)
    assert len(everyone.table) == 3000
    assert leak(everyone.table) > 0.08
    assert any("less time to be tested" in note for note in everyone.notes)


def test_no_choice_is_asked_for_when_every_stay_outlasts_the_window():
    assert study(window=1, landmark=None).table.equals(study(window=1).table)


def test_a_landmark_leaves_out_an_event_on_the_last_whole_day_of_the_window():
    # B's window ends on the 8th at 10:00, but readings without hours lose all of the event's day.
    patients = PATIENTS.assign(icu=[None, "2020-03-08 15:00", *[None] * 4])
    assert "B" in study(patients=patients, landmark=True).table.index
    labs = LABS.assign(taken=LABS["taken"].str[:10])
    assert "B" not in study(labs, patients=patients, landmark=True).table.index


def test_the_command_asks_for_the_same_choice(tmp_path):
    labs = tmp_path / "labs.csv"
    labs.write_text("id,day,crp,died,left\n1,0,5,1,2\n1,1,6,1,2\n2,0,7,0,9\n3,1,8,1,9\n")
    words = f"{labs} --patient id --time day --outcome died --end left --overwrite --json".split()
    words += ["--out", str(tmp_path / "rows.csv")]
    assert "1 of 2 events" in str(CliRunner().invoke(prepare_command, words).exception)
    for flag, patients in [("--landmark", 2), ("--no-landmark", 3)]:
        printed = CliRunner().invoke(prepare_command, [*words, flag]).stdout
        assert json.loads(printed)["patients"] == patients


def test_unknown_undated_and_earlier_outcomes_are_excluded():
    patients = PATIENTS.copy()
    patients.loc[0, "status"], patients.loc[1, "icu"], patients.loc[2, "left"] = (
        "?",
        "2020-03-04",
        None,
    )
    prepared = study(patients=patients)
    assert list(prepared.table.index) == ["D"]
    assert prepared.flow["excluded"].tolist()[-2:] == [2, 1]


def test_dates_without_hours_are_compared_as_whole_days():
    labs = LABS.assign(taken=LABS["taken"].str[:10])
    table = study(labs, reading={"Hb": "lowest"}).table
    assert table["Hb"].tolist()[:2] == [50, 125]
    same_day = PATIENTS.assign(icu=[None, "2020-03-05", *[None] * 4])
    table = study(patients=same_day, survival=True).table
    assert table.loc["B", ["outcome_time", "outcome"]].tolist() == [0, 1]
    assert np.isnan(table["Hb"]["B"])


def test_a_result_can_be_the_key_date_or_the_event():
    labs = typed(
        "id,day,PCR,ward,crp\n1,0,negative,a,1\n1,2,positive,a,2\n1,3,positive,ICU,3\n"
        "2,1,Positive,a,4\n2,2,,a,5\n3,0,negative,a,6\n"
    )
    options = {"key_date": "pcr=positive", "outcome": "ward=icu@day", "reading": "last"}
    table = bs.prepare(labs, patient="id", time="day", landmark=False, **options).table
    assert table.to_dict("index") == {"1": {"crp": 2, "outcome": 1}, "2": {"crp": 5, "outcome": 0}}


def test_a_column_of_numbers_is_an_event_day_only_if_so_named():
    labs = pd.DataFrame({"id": [1, 1, 2], "day": [0, 2, 0], "crp": [1, 2, 3], "icu": [2, 2, None]})
    options = {"patient": "id", "time": "day", "reading": "last", "landmark": False}
    table = bs.prepare(labs, outcome="@icu", **options).table
    assert table.to_dict("list") == {"crp": [1, 3], "outcome": [1, 0]}
    with pytest.raises(bs.DataError, match="write '@icu'"):
        bs.prepare(labs, outcome="icu", **options)


def test_a_ratio_is_formed_at_each_time_and_then_summarised():
    labs = pd.DataFrame(
        [
            [1, 0, 8, None],
            [1, 1, None, 2],
            [1, 2, 9, 1],
            [1, 3, 20, 4],
            [2, 0, 3, 0],
            [2, 1, None, None],
        ],
        columns=["id", "day", "neut/mm3", "lymph-count"],
    )
    options = {"patient": "id", "time": "day", "derive": {"NLR": "neut/mm3 / lymph-count"}}
    first = bs.prepare(labs, **options)
    np.testing.assert_equal(first.table["NLR"].to_numpy(), [4, np.nan])
    assert "'NLR': left out 1 reading divided by zero." in first.notes
    assert bs.prepare(labs, reading="highest", **options).table["NLR"]["1"] == 9


def test_a_blank_id_is_filled_down_only_if_ids_are_given_once():
    once = pd.DataFrame({"who": [7, None, 8, None], "day": [1, 0, 1, 0], "crp": [1, 2, 3, 4]})
    table = bs.prepare(once, patient="who", time="day").table
    assert table["crp"].to_dict() == {"7": 2, "8": 4}
    assert table.index.name == "patient_id"
    stray = bs.prepare(once.assign(who=[7, None, 8, 8]), patient="who", time="day")
    assert stray.table["crp"].tolist() == [1, 4]
    assert stray.readings["of no known patient"] == 1


def test_missing_codes_and_drop_reach_the_tests_of_a_long_table():
    table = study(missing={"Hb": 125}, drop=["CRP"]).table
    assert table["Hb"]["A"] == 190
    assert "CRP" not in table


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"patient": "idd"}, "Did you mean 'id'"),
        ({"value": None}, "both test and value"),
        ({"key_date": None}, "key_date: name the date"),
        ({"key_date": "age"}, "holds numbers, but 'taken' holds dates"),
        ({"end": None}, "nothing dates 'status=dead'"),
        ({"outcome": "status=daed"}, "no row of 'status' is 'daed'"),
        ({"outcome": "age"}, "which value of 'age' is the event"),
        ({"reading": "worst"}, "needs its reference range"),
        ({"reading": "frist"}, "Did you mean 'first'"),
        ({"reading": {"Hgb": "last"}}, "Did you mean 'Hb'"),
        ({"missing": {"Hgb": 0}}, "Did you mean 'Hb'"),
        ({"window": -1}, "window must be"),
        ({"window": (90, 91)}, "None of the 15 readings"),
        ({"short_follow_up": "exclude"}, "applies to a horizon"),
        ({"include": "age>200"}, "No patient is left"),
        ({"derive": {"r": "Hb/CRX"}}, "Did you mean 'CRP'"),
        ({"name": "age"}, "Two columns would be called 'age'"),
        ({"ranges": RANGES.assign(sex=["1", "2", "", ""])}, "Use the same labels"),
        ({"ranges": RANGES.assign(high="1")}, "bounds that rise"),
        ({"patients": PATIENTS.assign(id=list("AABCDE"))}, "one value per patient"),
        ({"patients": PATIENTS.assign(id=list("123456"))}, "share no patient"),
        ({"labs": LABS.assign(unit=["g/dL", "g/dL", *["g/L"] * 13])}, "'Hb' comes in the units"),
        ({"labs": LABS.assign(unit="g/L"), "ranges": RANGES.assign(unit="g/dL")}, "measured in"),
        ({"labs": LABS.assign(taken="01/03/2020")}, "the day or the month first"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(bs.DataError, match=message):
        study(**changes)


def test_spellings_of_one_unit_are_one_unit():
    labs, ranges = LABS.assign(unit=(["µmol/L", "umol/l"] * 8)[:15]), RANGES.assign(unit="umol/L")
    pd.testing.assert_frame_equal(study(labs, ranges=ranges).table, study(ranges=RANGES).table)


READING = st.tuples(st.integers(1, 4), st.integers(-2, 6), st.sampled_from("ab"))


@given(
    st.dictionaries(READING, st.integers(1, 99), max_size=40),
    st.lists(st.integers(1, 6), min_size=4, max_size=4),
    st.sampled_from(["first", "last", "mean", "highest", "lowest"]),
)
def test_long_and_wide_agree_with_a_plain_loop(results, ends, rule):
    results |= {(1, 0, "a"): 5, (1, 0, "b"): 6}
    long = pd.DataFrame([(*key, value) for key, value in results.items()], columns=list("ptkv"))
    wide = long.pivot(index=["p", "t"], columns="k", values="v").reset_index()
    people = pd.DataFrame({"p": [1, 2, 3, 4], "end": ends, "died": [0, 1, 0, 1]})
    options = {"patient": "p", "time": "t", "patients": people, "outcome": "died", "end": "end"}
    options |= {"reading": rule, "tests": ["a", "b"], "landmark": False}
    table = bs.prepare(long, test="k", value="v", **options).table
    pd.testing.assert_frame_equal(bs.prepare(wide, **options).table, table)
    pick = {"first": lambda v: v[0], "last": lambda v: v[-1], "mean": np.mean, "highest": max}
    for patient, end in enumerate(ends, 1):
        for test in "ab":
            keys = [(patient, day, test) for day in range(4) if day < end]
            values = [results[key] for key in keys if key in results]
            expected = pick.get(rule, min)(values) if values else np.nan
            np.testing.assert_allclose(table[test][str(patient)], expected)


def test_pbcseq_goes_from_visits_to_a_survival_model():
    visits = survival_data("pbcseq")
    options = {"outcome": "status=2", "end": "futime", "survival": True, "name": "death"}
    table = bs.prepare(visits, patient="id", time="day", window=0, **options).table
    first = visits[visits["day"] == 0]
    assert (len(table), table["death"].sum()) == (312, 140)
    assert not {"status", "futime", "rownames"} & set(table.columns)
    terms = ["age", "bili", "albumin", "protime", "edema"]
    np.testing.assert_allclose(table[[*terms, "death_time"]], first[[*terms, "futime"]])
    X, y = table[terms].assign(bili=np.log(table["bili"])), table[["death_time", "death"]]
    model = bs.Full(family=bs.Cox("death_time", "death")).fit(X, y)
    # The Mayo model of these patients: bilirubin, age, prothrombin time and oedema raise the risk.
    assert np.sign(model.coef_).tolist() == [1, 1, -1, 1, 1]
    assert model.score(X, y) > 0.8


MARKERS = ["Lactate dehydrogenase", "High sensitivity C-reactive protein", "(%)lymphocyte"]


def tongji(name, **options):
    return bs.prepare(
        shared_path(f"data/time_series_{name}_en.xlsx"),
        patient="PATIENT_ID",
        time="RE_DATE",
        key_date="Admission time",
        outcome="outcome=1",
        end="Discharge time",
        name="died",
        **options,
    ).table


def test_the_tongji_workbooks_become_tables_and_validate_a_model():
    train, test = (
        tongji(name, landmark=False) for name in ("375_prerpocess", "test_110_preprocess")
    )
    assert (len(train), train["died"].sum(), len(test), test["died"].sum()) == (375, 174, 110, 13)
    rows = pd.read_csv(shared_path("data/tongji_train.csv"), parse_dates=[1, 4, 5])
    days = (rows["RE_DATE"] - rows["Admission time"]) / pd.Timedelta(days=1)
    early = rows[days.between(0, 3) & (rows["RE_DATE"] < rows["Discharge time"])]
    first = early.sort_values("RE_DATE", kind="stable").groupby("PATIENT_ID")[MARKERS].first()
    np.testing.assert_equal(train[MARKERS].to_numpy(), first.reindex(range(1, 376)).to_numpy())
    model = bs.Full().fit(train[MARKERS], train["died"])
    assert model.score(test[MARKERS], test["died"]) > 0.85
