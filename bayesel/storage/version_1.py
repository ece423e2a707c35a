"""Accounts for the models and results of format version 1, which stored none."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import bayesel
from bayesel.methods.account import Account
from bayesel.projection.path import VERSION_1_SHARE, Path
from bayesel.projection.sizes import rule_in_words

MEDIAN = "a missing number took the median and an indicator, and a missing category was a level"
CHAINED = (
    "a missing predictor value was predicted by regression on the patient's other predictors, "
    "without the outcome (regression imputation)"
)
SIZE_RULE = (
    "The size was the smallest that removed {:g}% of the divergence from the reference and, within "
    "a standard error, kept 90% of its gain in expected log predictive density (no term, if it "
    "gained next to nothing)"
)
# A row's label may be a patient's ID.
_ROW = re.compile(r", row [^:\n]+:")


def account(name: str, options: Mapping[str, Any], fitted: Mapping[str, Any]) -> Account:
    """What the class of this name says of such a fit. `fitted` is empty if the fit failed."""
    from bayesel.methods.base import Method  # predicting does not need the estimators

    kind = getattr(bayesel, name) if name in bayesel.__all__ else Method  # or a user's own
    options = {"shapes": "linear", **options}
    method: Any = kind(**{o.name: options[o.name] for o in fields(kind) if o.name in options})
    if isinstance(estimator := options.get("estimator"), dict):
        method.set_params(estimator=estimator["class"])
    attributes = method.__dict__
    attributes.update(fitted)
    if isinstance(path := fitted.get("path_"), dict):
        attributes["path_"] = Path(**{k: path[k] for k in path.keys() - {"table", "sizes"}})
    is_chained = options.get("imputations", 1) > 1 or options.get("impute") == "chained"
    found, threshold = method._findings() if fitted else method.describe(), options.get("threshold")
    size_rule = SIZE_RULE.format(100 * (threshold or VERSION_1_SHARE))
    return replace(
        found,
        procedure=found.procedure.replace(rule_in_words("default", threshold), size_rule),
        imputation=method._imputation(CHAINED if is_chained else MEDIAN),
        holds_extremes=False,
        notes=[_ROW.sub(":", note) for note in fitted.get("notes_", ())],
        summary=fitted.get("summary"),
    )


def upgrade(results: dict[str, Any]) -> None:
    """Give stored results their accounts, and take patients' labels out of their messages."""
    for table, column in (("failures", "reason"), ("fit_notes", "note")):
        results[table][column] = results[table][column].replace(_ROW, ":", regex=True)
    results["notes"] = [_ROW.sub(":", note) for note in results["notes"]]
    results["accounts"] = {
        name: account(about["class"], about["parameters"], results["details"].get(name, {}))
        for name, about in results["methods"].items()
    }
