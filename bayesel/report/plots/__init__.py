"""Figures that read in greyscale and with long names. None of them touches pyplot."""

from bayesel.report.plots.cohort import PreparedPlots, plot_associations
from bayesel.report.plots.model import ModelPlots, PathPlots
from bayesel.report.plots.results import ResultsPlots

__all__ = ["ModelPlots", "PathPlots", "PreparedPlots", "ResultsPlots", "plot_associations"]
