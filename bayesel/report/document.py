"""A study's results, arranged for one JSON document."""

from typing import Any

from bayesel.methods.account import Account
from bayesel.report import reading
from bayesel.report.answer import concerns_about
from bayesel.storage.outputs import file_tables
from bayesel.validation.results import Results


def results_document(results: Results) -> dict[str, Any]:
    """It opens with the first method's model. `methods` has the same keys for each."""
    several = len(results.outcomes) > 1
    methods = {name: _model(account, several) for name, account in results.accounts.items()}
    first = next(iter(reading.fitted(results) or methods))
    document = {"method": first, **methods[first], "methods": methods}
    document |= {"outcomes": results.outcomes, "cohorts": results.cohorts}
    if results.schemes:
        document |= {"schemes": results.schemes, "summary": results.summary()}
        document |= {"differences": results.differences(), "optimism": results.optimism}
        document |= {"selection": results.selection}
        document |= {"subgroups": results.subgroups, "sites": results.sites}
        document |= {"heterogeneity": results.heterogeneity}
    for name, details in results.details.items():
        if "updates_" in details:
            methods[name]["updates"] = details["updates_"]
    document |= {"failures": results.failures, "notes": reading.notes(results)}
    lead = reading.featured(results)
    document["concerns"] = {} if lead is None else {lead: concerns_about(results, lead)}
    document |= {"characteristics": results.characteristics, "labels": results.labels}
    for name in ("sample_size", "follow_up", "at_risk", "risk_shifts"):
        document[name] = getattr(results, name)
    return document | {"settings": results.settings, "versions": results.versions}


def _model(account: Account, several: bool) -> dict[str, Any]:
    slopes, intercepts = {}, {}
    for outcome, model in reading.linear_models(account).items():
        slopes[outcome] = model.mean_slopes
        if not model.family.needs_time:
            own = model.coefficients.iloc[:, : model.family.n_intercepts].mean()
            intercepts[outcome] = own.iloc[0] if len(own) == 1 else own
    found: dict[str, Any] = {"selected": account.selected, "ranking": account.ranking}
    for key, values in (("coefficients", slopes), ("intercept", intercepts)):
        found[key] = values if several else next(iter(values.values()), None)
    return found | {"tables": file_tables(account)}
