"""The manual's Python examples run, page by page, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from support import binary_outcome, planted

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def each_page(wanted=""):
    pages = sorted(path for path, text in PAGES.items() if wanted in text)
    return pytest.mark.parametrize("page", pages, ids=lambda path: path.stem)


@pytest.mark.slow
@each_page("```python")
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, eta = planted(200, noise=1)
    cohort = X.assign(age=(60 + 10 * X["noise0"]).round(), died=binary_outcome(eta))
    cohort.drop(columns="noise0").to_excel("cohort.xlsx", index=False)
    examples, names = (
        re.findall(r"^```python\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE),
        {},
    )
    for example in examples:
        exec(compile(example, str(page), "exec"), names)
    assert "bs" in names


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page()
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(PAGES[target]), f"{name}#{anchor}"
