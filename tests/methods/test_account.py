"""A method's account of itself: before a fit, after one, and from a file."""

from dataclasses import dataclass
from inspect import getdoc

import pytest
from pandas.testing import assert_frame_equal
from support import binary_outcome, planted

import bayesel as bs
from bayesel.docstrings import shared_parameters
from bayesel.methods.registry import METHODS
from bayesel.storage import version_1

X, ETA = planted(150, noise=1)
Y = binary_outcome(ETA)
TABLES = [
    ("stepwise", {}, {"steps": "steps_"}),
    ("lasso", {"rule": "bic"}, {"penalties": "path_"}),
    ("babic", {}, {"bic_by_size": "path_"}),
    ("union", {}, {"bic_by_size": "path_"}),
    (
        "bootstrap",
        {"n_resamples": 5},
        {"frequencies": "importance_", "gain_by_size": "cumulative_"},
    ),
]


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_its_own_sentence_before_a_fit(name):
    account = bs.method(name, force=["a", "b"]).describe()
    assert "authors' own" not in account.procedure
    assert account.remarks[-1] == "It always kept a and b."
    assert len(account.remarks) == 1 + (account.shapes == "auto")
    assert account.selected is None and not account.tables


@pytest.mark.parametrize(("name", "options", "tables"), TABLES)
def test_the_account_is_the_same_when_fitted_loaded_and_rebuilt(name, options, tables, tmp_path):
    model = bs.method(name, **options).fit(X, Y)
    model.save(tmp_path / "m.bayesel")
    loaded = bs.load(tmp_path / "m.bayesel")
    rebuilt = version_1.account(loaded.method, loaded.parameters, loaded.details())
    for account in (model.account(), loaded.account(), rebuilt):
        assert (account.procedure, account.selected) == (
            model.describe().procedure,
            model.selected_,
        )
        assert_frame_equal(account.summary, model.summary())
        assert account.tables.keys() == tables.keys()
        for key, attribute in tables.items():
            table = account.tables[key]
            assert_frame_equal(table.rows, getattr(model, attribute))
            assert set(table.main_columns) <= set(table.rows)


def test_a_default_that_is_given_counts_as_given():
    with pytest.raises(bs.DataError, match="folds has no effect"):
        bs.Lasso(rule="bic", folds=5).fit(X, Y)
    with pytest.raises(bs.DataError, match="1 are given"):
        bs.BootstrapFrequency(resamples=[[0, 1]], n_resamples=1000).fit(X, Y)


def test_shared_parameters_come_in_the_order_of_the_signature():
    @dataclass
    class Base:
        """Base.

        Parameters
        ----------
        a : int
            The base's,
            on two lines.
        b : int
            Replaced.
        """

        a: int
        b: int

    @shared_parameters()
    @dataclass
    class Own(Base):
        """Own.

        Parameters
        ----------
        b : int
            Its own.

        Examples
        --------
        >>> 1
        """

    assert getdoc(Own) == (
        "Own.\n\nParameters\n----------\na : int\n    The base's,\n    on two lines.\n"
        "b : int\n    Its own.\n\nExamples\n--------\n>>> 1"
    )
