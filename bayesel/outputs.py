"""The one door from a model or its results to the later layers that update, show and save them.

Those layers import what they show, so importing them back would make a circle. They are looked up
by name instead, on first use, which also spares a plain fit from loading matplotlib.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "Equation": "report.equation",
    "ModelPlots": "report.plots",
    "PathPlots": "report.plots",
    "PreparedPlots": "report.plots",
    "ResultsPlots": "report.plots",
    "plot_prior": "report.plots.priors",
    "notebook_html": "report.page",
    "write_report": "report.page",
    "Submodel": "methods.submodel",
    "update_model": "validation.update",
    "load": "storage",
    "as_saved": "storage.saved",
    "save_model": "storage",
    "save_results": "storage",
    "earlier_seed": "storage.folder",
    "study_folder": "storage.folder",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"bayesel.{_MODULES[name]}"), name)
