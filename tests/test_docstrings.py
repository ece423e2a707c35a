"""Every public name is on the API page, and has a complete docstring whose example runs."""

import doctest
import inspect
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import bayesel as bs

every_name = pytest.mark.parametrize("name", bs.__all__)


def is_error(target):
    return inspect.isclass(target) and issubclass(target, BaseException)


def parameters_of(target):
    return [name for name in inspect.signature(target).parameters if name not in ("self", "cls")]


def assert_complete(target):
    assert inspect.getdoc(target), f"{target.__qualname__} has no docstring"
    docstring = NumpyDocString(inspect.getdoc(target))
    entries = docstring["Parameters"]
    listed = [name.strip("\\* ") for entry in entries for name in entry.name.split(",")]
    assert listed == parameters_of(target), target.__qualname__
    assert all(entry.type and entry.desc for entry in entries), target.__qualname__
    if not inspect.isclass(target) and target.__annotations__.get("return") is not None:
        assert docstring["Returns"], f"{target.__qualname__} does not say what it returns"


@every_name
def test_the_docstring_has_every_parameter(name):
    target = getattr(bs, name)
    assert inspect.getdoc(target)
    if not is_error(target) and target is not bs.Results:  # compare makes it, and no user does
        assert_complete(target)


@pytest.mark.parametrize("owner", ["Projection", "Results", "Reference"])
def test_so_has_that_of_each_method_that_the_api_page_lists(owner):
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    methods = inspect.getmembers(getattr(bs, owner), inspect.isroutine)
    listed = [method for name, method in methods if f"`{name}(" in page or f".{name}(" in page]
    assert len(listed) >= 4
    for method in listed:
        if method.__module__.startswith("bayesel"):
            assert_complete(method)


@every_name
def test_the_name_is_on_the_api_page(name):
    assert f"`{name}" in (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")


@pytest.mark.slow
@every_name
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(getattr(bs, name)), {}, name, None, 0
    )
    assert example.examples
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not doctest.DocTestRunner(optionflags=flags).run(example).failed
