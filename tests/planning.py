"""What `compare` would do, without doing it."""

from inspect import signature
from types import SimpleNamespace

import bayesel as bs
from bayesel.validation import plan


def make_plan(*arguments, **options):
    given = signature(bs.compare).bind(*arguments, **options)
    given.apply_defaults()
    return plan.make_plan(SimpleNamespace(**given.arguments))
