"""The command line: parse, call, print."""

from bayesel.cli.app import main

__all__ = ["main"]
