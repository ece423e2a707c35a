"""What the figures' docstrings share."""

from inspect import cleandoc, isfunction, signature
from typing import TypeVar

from bayesel.docstrings import shared_parameters

Plots = TypeVar("Plots", bound=type)
_RETURNS = "Returns\n-------\nmatplotlib.figure.Figure\n    A new figure, unknown to pyplot."


def documented(plots: Plots) -> Plots:
    """Add to each public method what it returns, and those of these parameters that it takes.

    Parameters
    ----------
    metric : str, optional
        The metric to show. By default, each outcome's main one.
    scheme : str, optional
        The validation scheme. By default, the hardest test that has this figure.
    outcome : str, optional
        The one outcome to show. By default, all of them.
    method : str, optional
        The one method to show. By default all or, where there is room for only one, the leading
        method or else the first that has this figure.
    baseline : str, optional
        The method to subtract. By default, the one that `compare` used.
    size : str or int, default="default"
        The size to mark: a rule, or a number of terms.
    most : int, default=50
        How many rows to show at most.
    variables : list of str, optional
        The variables to show. By default all, or the first 24 panels.
    dropped : bool, default=False
        Whether to show the reference model's other terms too.
    X : DataFrame
        From 1 to 10 rows, one for each curve, named by their index.
    """
    for name, plot in vars(plots).items():
        if isfunction(plot) and not name.startswith("_"):
            plot.__doc__ = f"{cleandoc(plot.__doc__ or '')}\n\n{_RETURNS}"
            if len(signature(plot).parameters) > 1:
                shared_parameters(documented)(plot)
    return plots
