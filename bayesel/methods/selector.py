"""A fitted method as a scikit-learn selector of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesel.data.conforming import select_columns
from bayesel.data.frames import has_names, require_width
from bayesel.errors import DataError
from bayesel.methods.predictor import Predictor
from bayesel.runtime import Array


class Selector(Predictor):
    """The columns selected are those that a prediction needs, `inputs_`.

    It does not import scikit-learn, which takes longer than a saved model takes to predict.
    """

    def get_support(self, indices: bool = False) -> Array:
        """Which columns of the training X a prediction needs.

        Parameters
        ----------
        indices : bool, default=False
            Whether to give positions rather than a mask.

        Returns
        -------
        ndarray
            A mask over the columns, or their positions.
        """
        inputs = self.inputs_
        if not self.columns_in_:
            raise DataError("This model was saved without the columns of its X. Use inputs_.")
        mask = np.isin(self.columns_in_, inputs)
        return np.flatnonzero(mask) if indices else mask

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """The names of the selected columns.

        Parameters
        ----------
        input_features : list of str, default=None
            The names of all the columns, if X had none.

        Returns
        -------
        ndarray
            The names, in the order of the training X.
        """
        support, known = self.get_support(), getattr(self, "feature_names_in_", None)
        if input_features is None:
            input_features = [f"x{i}" for i in range(len(support))] if known is None else known
        if known is not None and list(input_features) != list(known):
            raise DataError("input_features is not equal to feature_names_in_.")
        if len(input_features) != len(support):
            raise DataError(f"input_features should have length equal to {len(support)}.")
        return np.array(input_features, object)[support]

    def transform(self, X: object) -> Any:
        """The selected columns as they stand in X.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns of the training X.

        Returns
        -------
        DataFrame or ndarray
            An array if X is one.
        """
        support = self.get_support()
        require_width(X, len(support), type(self).__name__)
        table = select_columns(X, np.array(self.columns_in_, object)[support].tolist())
        return table if has_names(X) else np.asarray(X)[:, support]
