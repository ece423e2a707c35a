"""What the command writes, wherever it goes."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd
import pytest
from click.testing import CliRunner

from bayesel.cli import main
from bayesel.data.writing import write_csv
from bayesel.report import text
from bayesel.report.table import Table

posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and file modes")


@posix
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_output_that_cannot_be_written_is_one_line(redirection):
    if "full" in redirection and not Path("/dev/full").exists():
        pytest.skip("no full device")
    line = ["sh", "-c", f'"$0" -m bayesel --help {redirection}', sys.executable]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: The output cannot be written")
    assert done.stderr.count("\n") == 1


def test_a_pipe_gets_utf8_whatever_the_system_prefers(tmp_path):
    (tmp_path / "t.csv").write_text("IL-1\u03b2,b\n1,2\n5,3\n", "utf-8")
    result = CliRunner(charset="cp1252").invoke(main, ["describe", str(tmp_path / "t.csv")])
    assert "IL-1\u03b2".encode() in result.stdout_bytes


def test_windows_does_not_expand_a_formula(monkeypatch):
    monkeypatch.setattr(click.Group, "main", lambda self, **options: options)
    assert main()["windows_expand_args"] is False


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_overwriting_keeps_permissions(tmp_path, mode):
    (path := tmp_path / "t.csv").touch()
    path.chmod(mode)
    write_csv(pd.DataFrame({"a": [1]}), path)
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (mode, "a\n1\n")


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    name = "a\x1b]0;title\x07\x9b2J\x7f\u202e"
    (tmp_path / "t.csv").write_text(f"{name},b\n{name},2\nx,3\n", "utf-8")
    arguments = ["describe", str(tmp_path / "t.csv"), "--encoding", "utf-8", "--header-row", "1"]
    shown = [
        CliRunner().invoke(main, arguments, color=True).output,
        CliRunner().invoke(main, ["describe", name], color=True).output,
        text.table(Table(name, pd.DataFrame({name: [name]}), note=name)),
        text.notes([name]),
    ]
    assert all("title" in one and one.replace("\n", "").isprintable() for one in shown)
