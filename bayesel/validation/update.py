"""Updating a model to new patients, and validating the update by resampling."""

from typing import Any

from bayesel import outputs
from bayesel.errors import FitError
from bayesel.methods.updated import Updated
from bayesel.validation import existing
from bayesel.validation.compare import compare
from bayesel.validation.results import Results

ORIGINAL, UPDATED = "original", "updated"


def update_study(model: object, X: object, y: object, how: str, **options: Any) -> Results:
    """Each split repeats the update, and scores it beside the original."""
    methods = {
        ORIGINAL: existing.as_existing(model),
        UPDATED: Updated(existing.as_existing(model), how),
    }
    options.setdefault("importance", False)
    results = compare(methods, X, y, **options)
    if UPDATED not in results.models:
        failures = results.failures.query("scheme == 'final' and method == @UPDATED")
        raise FitError(failures["reason"].iloc[0])
    return results


def update_model(model: object, X: object, y: object, how: str, **options: Any) -> Any:
    results = update_study(model, X, y, how, **options)
    updated = outputs.as_saved(results.models[UPDATED])
    updated.validation_ = results
    return updated
