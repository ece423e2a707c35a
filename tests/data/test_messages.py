import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import bayesel as bs
from bayesel.data.columns import as_numbers
from bayesel.design import DesignOptions, learn_design
from bayesel.errors import BayeselWarning, DataError, FitError, Message

NOTE = Message("Row NHS-123 is odd.", options=["missing"], anonymous="A row is odd.")


def test_a_message_keeps_its_options_and_anonymous_text_when_joined():
    joined = "External: " + NOTE + Message(" Drop it.", options=["drop", "missing"])
    assert joined == "External: Row NHS-123 is odd. Drop it."
    assert joined.anonymous == "External: A row is odd. Drop it."
    assert joined.options == ("missing", "drop")


def test_an_error_comes_back_whole_from_a_worker():
    error = pickle.loads(pickle.dumps(FitError(NOTE, options=["drop"])))
    assert (type(error), str(error)) == (FitError, "Row NHS-123 is odd.")
    assert (error.message.anonymous, error.message.options) == (NOTE.anonymous, ("missing", "drop"))


def test_a_warning_carries_its_message():
    with pytest.warns(BayeselWarning) as caught:
        warnings.warn(NOTE, BayeselWarning, stacklevel=1)
    assert Message.of(caught[0].message).anonymous == "A row is odd."


def test_plain_text_is_its_own_anonymous_version():
    assert DataError("No rows.").message.anonymous == "No rows."
    assert Message.of(KeyError("a")) == "'a'"


def cohort():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.uniform(40, 90, 80), "ward": random.choice(["a", "b"], 80)})
    return X.set_axis([f"NHS-{at}" for at in range(80)]), random.normal(size=80)


@pytest.mark.parametrize(
    ("column", "cell"), [("age", "Smith"), ("age", 7654), ("ward", "Smith"), ("age", 38.76)]
)
def test_a_refusal_has_a_version_without_the_patient(column, cell):
    X, y = cohort()
    model = bs.Full(formula="log(age - 39) + ward").fit(X, y)
    new = X.astype(object)
    new.loc["NHS-7", column] = cell
    with pytest.raises(DataError, match=f"NHS-7.*{cell}") as caught:
        model.predict(new)
    anonymous = pickle.loads(pickle.dumps(caught.value)).message.anonymous
    assert repr(column) in anonymous
    assert "NHS" not in anonymous
    assert str(cell) not in anonymous


def test_a_note_of_a_wild_value_has_a_version_without_the_patient():
    X, _ = cohort()
    X.loc["NHS-7", "age"] = 7654
    (note,) = learn_design(X[["age"]], DesignOptions()).notes
    assert "in row NHS-7, which" in note
    assert note.anonymous == note.replace("row NHS-7", "1 row")


def test_a_word_among_numbers_names_the_options_and_no_flag():
    with pytest.raises(DataError) as caught:
        as_numbers(pd.Series(["1", "x"], name="dose"))
    assert caught.value.message.options == ("missing", "categorical", "drop")
    assert "--" not in str(caught.value)
