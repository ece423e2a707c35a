"""Validation schemes. Each splits the rows, scores the fits, estimates, and describes itself."""

from typing import Any

from bayesel.errors import DataError
from bayesel.validation.schemes.base import Scheme
from bayesel.validation.schemes.cross_validation import RepeatedCV
from bayesel.validation.schemes.external import External, FoldsOnExternal
from bayesel.validation.schemes.optimism import Optimism
from bayesel.validation.schemes.sites import ExternalSites, Sites

# From the hardest test of a model to the mildest.
_RANKED = (External, Sites, RepeatedCV, Optimism, FoldsOnExternal, ExternalSites)
SCHEMES = {one.kind: one for one in _RANKED}
TRAITS = ("internal", "supplementary", "corrected", "unit")

__all__ = ["SCHEMES", "External", "ExternalSites", "Optimism", "RepeatedCV", "Scheme", "Sites"]


def by_name(schemes: object) -> dict[str, Scheme]:
    """The schemes under the names that they have in the results."""
    given: list[Any] = list(schemes) if isinstance(schemes, list | tuple) else [schemes]
    named: dict[str, Scheme] = {}
    for scheme in given:
        if not isinstance(scheme, Scheme) or scheme.kind not in SCHEMES:
            known = [f"{one.__name__}()" for one in SCHEMES.values() if not one.supplementary]
            raise DataError(f"schemes: {scheme!r} is not {', '.join(known[:-1])} or {known[-1]}.")
        if (name := scheme.name_among(given)) in named:
            raise DataError(f"schemes: {name!r} is given twice.")
        named[name] = scheme
    return named


def traits(name: str, kind: str) -> dict[str, Any]:
    """What a reader of the results must know of the scheme with this name."""
    scheme = SCHEMES[kind]
    title = f"{scheme.title} {name.removeprefix(kind)}".strip()
    rank = list(SCHEMES).index(kind)
    return {"title": title, "rank": rank} | {trait: getattr(scheme, trait) for trait in TRAITS}
