"""Validating models that exist already, on other patients and without their development data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bayesel.data.labelling import GivenLabels
from bayesel.docstrings import shared_parameters
from bayesel.families import FamilySpec
from bayesel.validation import existing
from bayesel.validation.compare import Provenance, compare
from bayesel.validation.inputs import Horizon, named_methods
from bayesel.validation.results import Results
from bayesel.validation.schemes import Scheme
from bayesel.validation.schemes.external import OnlyCohort
from bayesel.validation.schemes.sites import ExternalSites


@shared_parameters(compare)
def validate(
    models: Mapping[str, object] | Sequence[object] | object,
    X: object,
    y: object,
    *,
    by: object = None,
    sites: object = None,
    family: FamilySpec = None,
    groups: object = None,
    sample_weight: object = None,
    counts: object = None,
    horizon: Horizon = None,
    threshold: float | Mapping[str, float] | None = None,
    baseline: str | None = None,
    level: float = 0.95,
    resamples: int = 500,
    importance: bool = False,
    labels: GivenLabels = None,
    random_state: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    source: Provenance | None = None,
    **others: Any,
) -> Results:
    """Score existing models on a new cohort, as they stand. Nothing is refitted.

    A binary outcome's AUC has DeLong's interval, and other figures a bootstrap percentile one.
    Differences between the models are paired by patient.

    Parameters
    ----------
    models : dict, list or model
        Saved models or their files, fitted methods, and `Published` scores. A dict names them.
        `Results` stand for all their final models.
    X : DataFrame or array-like
        The new patients, with the columns that the models read.
    sites : str or array-like, default=None
        Each row's site, or its column, for `Results.sites` and `Results.heterogeneity`.
    family : str, Family or dict, default=None
        What y means. By default it is read as the first saved model's outcome was.
    horizon : float, list or dict, default=None
        As in `compare`. By default, the times of a `Published` baseline risk, or else the horizon
        of the study that made a saved model.
    resamples : int, default=500
        Bootstrap samples of the patients, for the intervals.
    importance : bool, default=False
        Whether to measure permutation importance.
    **others : dict
        Any further option of `compare`, such as `n_jobs` or `progress`.

    Returns
    -------
    Results
        With the scheme "external". Its `characteristics` set this cohort's case mix and missing
        values beside those of the development cohort, which a saved model holds in summary.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> bs.Stepwise().fit(X[:250], y[:250]).save("ours.bayesel")
    >>> results = bs.validate("ours.bayesel", X[250:], y[250:], by="sex", resamples=100)
    >>> results.subgroups.query("metric == 'rmse'")["rows"].sum().item()
    192
    """
    options = {name: value for name, value in locals().items() if name not in _OWN} | others
    schemes: list[Scheme] = [OnlyCohort(None, None, resamples=resamples)]
    if sites is not None:
        schemes.append(ExternalSites(sites))
    return compare(existing.each_model(named_methods(models)), X, y, schemes, **options)


_OWN = ("models", "X", "y", "sites", "resamples", "others")
