import warnings

import pytest

import bayesel as bs


@pytest.fixture(autouse=True)
def notes_are_quiet_and_arithmetic_is_clean():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bs.BayeselWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield
