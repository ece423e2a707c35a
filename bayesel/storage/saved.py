"""Saving and loading models and results."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesel.data.disk import writing
from bayesel.data.plain import plain
from bayesel.errors import BayeselWarning, DataError, listed
from bayesel.fitting.model import LinearModel
from bayesel.methods.account import Account
from bayesel.methods.predictor import Predictor
from bayesel.methods.selector import Selector
from bayesel.methods.submodel import Projected
from bayesel.storage import files, version_1

if TYPE_CHECKING:
    from bayesel.validation.results import Results

UNSAVABLE = (
    "a scikit-learn estimator is not plain data, and may hold patients' rows. Fit it again with "
    "the same seed to use it."
)


class SavedModel(Selector):
    """A fitted method without its training rows, as `load` returns it.

    It predicts as before, and cannot be refitted.

    Parameters
    ----------
    method : str
        The name of the class that fitted it.
    parameters : dict
        That object's parameters.
    models : dict of str to LinearModel
        Each outcome's model.
    attributes : dict
        The fitted attributes that are plain data. Each, such as `ranking_` or `path_`, is here
        under its own name.
    findings : Account, default=None
        What the method found. A file of format version 1 has none, so it is rebuilt.

    Attributes
    ----------
    selected_ : list of str
        The terms kept, forced ones first.
    inputs_ : list of str
        The columns that a prediction needs.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> bs.Stepwise().fit(X, y).save("model.bayesel")
    >>> model = bs.load("model.bayesel")
    >>> model.method, model.steps_["term"].iloc[0]
    ('Stepwise', 'bmi')
    """

    file_name: str | None = None

    def __init__(
        self,
        method: str,
        parameters: dict[str, Any],
        models: Mapping[str, LinearModel],
        attributes: Mapping[str, Any],
        findings: Account | None = None,
    ) -> None:
        if not models or not all(isinstance(model, LinearModel) for model in models.values()):
            raise ValueError("it holds no model")
        if foreign := [name for name in attributes if name[0] == "_" or name[-1] != "_"]:
            raise ValueError(f"a model has no {listed(foreign)}")
        self.__dict__.update(attributes)
        self.method, self.parameters, self.models_ = method, parameters, models
        self._attributes, self._stored_findings = (*attributes, *self._attributes), findings

    def _findings(self) -> Account:
        if self._stored_findings is None:
            return version_1.account(self.method, self.parameters, self._fitted_attributes())
        return self._stored_findings

    def __repr__(self) -> str:
        return f"<Saved {self.method} of {', '.join(self.models_)}: {len(self.selected_)} terms>"


class SavedSubmodel(Projected, SavedModel):  # type: ignore[misc]
    """It predicts a risk and not a class, as it did before it was saved."""


def _saved(stored: Mapping[str, Any]) -> SavedModel:
    return (SavedSubmodel if stored.get("method") == "Submodel" else SavedModel)(**stored)


def can_save(model: Predictor) -> bool:
    return all(isinstance(one, LinearModel) for one in model.models_.values())


def packed(model: Any) -> dict[str, Any]:
    """The arguments of the `SavedModel` that stands for this model."""
    if not can_save(model):
        raise DataError(f"This model cannot be saved: {UNSAVABLE}")
    is_saved = isinstance(model, SavedModel)
    return {
        "method": model.method if is_saved else type(model).__name__,
        "parameters": model.parameters if is_saved else plain(model.get_params(deep=False)),
        "models": model.models_,
        "attributes": model._fitted_attributes(),
        "findings": model._findings(),
    }


def as_saved(model: Predictor) -> SavedModel:
    return _saved(packed(model))


def unpacked(models: Mapping[str, Any]) -> dict[str, Predictor]:
    return {name: _saved(stored) for name, stored in models.items()}


def save_model(model: Predictor, path: str | Path) -> None:
    files.write(_target(path), "model", packed(model))


def unsavable(results: "Results") -> list[str]:
    """The models that the study fitted and cannot keep."""
    fitted = [name for name in results.models if not results.methods[name].get("existing")]
    return [name for name in fitted if not can_save(results.models[name])]


def save_results(results: "Results", path: str | Path) -> None:
    """A scikit-learn estimator's figures are kept, but not the estimator."""
    models = {name: packed(model) for name, model in results.models.items() if can_save(model)}
    accounts = {name: replace(account, models={}) for name, account in results.accounts.items()}
    files.write(_target(path), "results", vars(results) | {"models": models, "accounts": accounts})
    if left_out := unsavable(results):
        note = f"The results are saved without the model of {listed(left_out)}: {UNSAVABLE}"
        warnings.warn(note, BayeselWarning, stacklevel=3)


def _target(given: str | Path) -> Path:
    """A slip of the name must not replace someone's data with a model."""
    path = Path(given).expanduser()
    with writing(path):
        is_foreign = path.is_file() and path.stat().st_size and not files.starts_as_ours(path)
    if is_foreign and path.suffix != ".bayesel":
        raise DataError(f"{path} exists and is not a bayesel file. Choose another name.")
    return path


def _results(content: dict[str, Any]) -> "Results":
    from bayesel.validation.results import Results  # a model predicts without all that it imports

    if "accounts" not in content:
        version_1.upgrade(content)
    content["models"], accounts = unpacked(content["models"]), content["accounts"]
    for name, model in content["models"].items():
        accounts[name] = replace(accounts[name], models=model.models_)
    return Results(**content)


def load(path: str | Path) -> Any:
    """Read a saved model or saved results. Nothing in the file is run.

    Parameters
    ----------
    path : str or Path
        A file that `save` wrote, in this release or an earlier one.

    Returns
    -------
    SavedModel or Results
        Whichever the file holds.

    Examples
    --------
    >>> import bayesel as bs
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> bs.Stepwise().fit(X, y).save("model.bayesel")
    >>> model = bs.load("model.bayesel")
    >>> model.predict(X[:3]).shape
    (3,)
    """
    path = Path(path).expanduser()
    kind, content = files.read(path)
    if kind not in ("model", "results"):
        raise DataError(f"{path} is a working file of a study, not a model or results.")
    with files.interpreting(path):
        if kind == "results":
            return _results(content)
        model = _saved(content)
        model.file_name = path.name
        model.summary()  # parts that do not fit together fail here, and not in someone's hands
        return model
