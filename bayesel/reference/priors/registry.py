"""The table of priors, and reading one from text, as a command line or a study file gives it."""

import ast
from dataclasses import fields

from bayesel.errors import DataError, require_known
from bayesel.reference.priors.base import Prior
from bayesel.reference.priors.horseshoe import Horseshoe
from bayesel.reference.priors.normal import Normal
from bayesel.reference.priors.r2d2 import R2D2

PRIORS: dict[str, type[Prior]] = {"horseshoe": Horseshoe, "r2d2": R2D2, "normal": Normal}


def read_prior(given: object) -> Prior:
    """A prior, its name, or text such as "r2d2(mean_r2=0.2)"."""
    if isinstance(given, Prior):
        return given
    wanted = f"prior must be such as bayesel.priors.R2D2() or 'r2d2(mean_r2=0.2)', not {given!r}."
    if not isinstance(given, str):
        raise DataError(wanted)
    name, bracket, rest = given.partition("(")
    name = name.strip().lower()
    require_known(name, list(PRIORS), "prior")
    try:
        call = ast.parse(f"prior({rest}" if bracket else "prior()", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            raise DataError(wanted)
        settings = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except (SyntaxError, ValueError):
        raise DataError(wanted) from None
    for setting in settings:
        require_known(setting, [field.name for field in fields(PRIORS[name])], f"prior {name}")
    return PRIORS[name](**settings)
