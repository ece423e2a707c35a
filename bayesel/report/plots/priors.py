"""What a prior implies."""

from bayesel.reference.prior_check import PriorCheck
from bayesel.report.plots.style import COLOURS, GUIDE, Plot, finish, panels


def plot_prior(check: PriorCheck) -> Plot:
    figure, (axes,) = panels([""], below=True)
    axes.hist(check.r2, bins=25, range=(0, 1), density=True, color=COLOURS[0], edgecolor="white")
    axes.axvline(check.summary().loc["r2", "median"], label="Median", **GUIDE)
    axes.set(xlabel="R²", ylabel="Density", xlim=(0, 1))
    return finish(figure, f"R² under {check.prior}", below=True)
