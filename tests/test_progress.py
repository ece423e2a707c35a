import heapq
import io
import re
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from support import binary_outcome, planted

import bayesel as bs
from bayesel import progress
from bayesel.progress import Pace, step


class Stream(io.StringIO):
    def __init__(self, is_terminal=True):
        super().__init__()
        self.isatty = lambda: is_terminal


@pytest.fixture
def at_once(monkeypatch):
    """Call it for a stderr on which progress, if it is shown, starts without a wait."""
    monkeypatch.setattr(progress, "SILENT_FOR", 0)
    monkeypatch.setattr(progress, "REDRAW_EVERY", 0.001)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.delenv(progress.SWITCH, raising=False)

    def attach(**options):
        monkeypatch.setattr(sys, "stderr", stream := Stream(**options))
        return stream

    return attach


def work(drawn=lambda: False, wait=0.05):
    with step("Fit"), step("Sampling", 4) as advance:
        advance(3)
        end = time.monotonic() + wait
        while not drawn() and time.monotonic() < end:
            time.sleep(0.001)


def estimates(total, workers, each, start):
    """What is said as each unit ends, and the true time left. Each worker starts slowly."""
    free, ends = [start + lane for lane in range(workers)], []
    for _ in range(total):
        ends.append(heapq.heapreplace(free, free[0] + each) + each)
    now = [0]
    pace = Pace(total, workers=workers, clock=lambda: now[0])
    for now[0] in sorted(ends)[:-1]:
        pace.advance()
        yield pace.remaining(), max(ends) - now[0]


@pytest.mark.parametrize(("total", "workers"), [(6, 1), (6, 2), (7, 2), (14, 4), (26, 8)])
def test_the_time_remaining_allows_for_workers_and_their_start(total, workers):
    said = list(estimates(total, workers, each=10, start=5))
    for text, truth in said[workers:]:
        assert text == f"about {truth} s remaining"
    assert [text for text, _ in said[:workers]] == [""] * workers


def test_a_long_first_split_gives_a_close_bound():
    text, truth = next(estimates(26, 4, each=300, start=30))
    seconds = 60 * int(re.fullmatch(r"up to (\d+) min remaining", text)[1])
    assert truth <= seconds <= 1.2 * truth


def test_a_terminal_shows_nested_steps_and_is_left_clean(at_once):
    terminal = at_once()
    work(lambda: "3/4" in terminal.getvalue(), wait=10)
    assert re.search(r"\d:\d\d Fit > Sampling 3/4", terminal.getvalue())
    assert re.search(r"\r +\r$", terminal.getvalue())


def test_a_notebook_has_one_output_that_ends_empty(at_once, monkeypatch):
    terminal, shown = at_once(is_terminal=False), []
    handle = SimpleNamespace(update=lambda data, raw: shown.append(data["text/plain"]))
    display = SimpleNamespace(display=lambda data, raw, display_id: handle)
    shell = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=object()))
    monkeypatch.setitem(sys.modules, "IPython", shell)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    work(lambda: any("3/4" in line for line in shown), wait=10)
    assert "Sampling 3/4" in " ".join(shown)
    assert (shown[-1], terminal.getvalue()) == ("", "")


@pytest.mark.parametrize("why", ["pipe", "switch", "worker", "quick"])
def test_nothing_is_shown(why, at_once, monkeypatch):
    stream = at_once(is_terminal=why != "pipe")
    if why == "switch":
        monkeypatch.setenv(progress.SWITCH, "0")
    if why == "quick":
        monkeypatch.setattr(progress, "SILENT_FOR", 60)
    if why == "worker":
        (thread := threading.Thread(target=work)).start()
        thread.join()
    else:
        work()
    assert stream.getvalue() == ""


def test_a_study_shows_its_splits_unless_the_caller_does(at_once):
    X, eta = planted(100, noise=1)
    study = "full", X, binary_outcome(eta), bs.RepeatedCV(3, 2)
    terminal = at_once()
    bs.compare(*study, random_state=1, progress=lambda done, total: None)
    assert terminal.getvalue() == ""
    bs.compare(*study, random_state=1)
    assert re.search(r"Splits \d/7", terminal.getvalue())


def test_work_with_no_start_up_has_a_time_remaining_after_its_first_unit():
    now = [0.0]
    pace = Pace(4, clock=lambda: now[0], is_warm=True)
    assert pace.remaining() == ""
    now[0] = 10
    pace.advance()
    now[0] = 14
    assert pace.remaining() == "about 26 s remaining"
