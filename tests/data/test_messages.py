import pickle
import warnings

import pytest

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
