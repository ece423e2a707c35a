"""Riley and colleagues' criteria for the size of a cohort, each as the rows that it needs."""

from collections.abc import Callable
from math import ceil

import numpy as np
from scipy.special import expit, log_expit, logit, ndtri, stdtrit, xlogy

from bayesel.runtime import Array

Needs = dict[str, int]

Z = 1.96  # as rounded in the papers
OPTIMISM = RISK_MARGIN = 0.05
MEAN_MARGIN = 0.1  # as a share of the mean
ROWS_FOR_SD = 234  # degrees of freedom that put a residual standard deviation within 10%
DEFAULT_SHARE = 0.15  # of the largest R², where nothing is known of the model
RATIO_WIDTH, SLOPE_WIDTH, AUC_WIDTH, R2_WIDTH = 0.2, 0.2, 0.1, 0.1  # of 95% intervals
RATIO_ERROR = 0.051  # of log(observed / expected), which gives that width
LEAST_EVENTS = 100
EVENTS = f"at least {LEAST_EVENTS} events and non-events"
SLOPE = f"calibration slope within {SLOPE_WIDTH / 2}"


def least_rows(is_enough: Callable[[int], bool], start: int) -> int:
    """The least number from `start` that is enough, if every larger one is too."""
    low, high = start - 1, start
    while not is_enough(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def largest_r2(shares: Array) -> float:
    """Cox and Snell's R² of a perfect model of categories with these shares."""
    return float(-np.expm1(2 * xlogy(shares, shares).sum()))


def largest_survival_r2(events_per_row: float) -> float:
    return float(-np.expm1(2 * events_per_row * (np.log(events_per_row) - 1)))


def _binormal(auc: float, prevalence: float) -> tuple[Array, Array]:
    """Log odds, and non-events' and events' weights at each, if both are normal with this AUC."""
    gap, (nodes, weights) = np.sqrt(2) * ndtri(auc), np.polynomial.hermite_e.hermegauss(80)
    values = np.array([nodes, nodes + gap])
    shares = np.outer([1 - prevalence, prevalence], weights / weights.sum())
    return logit(prevalence) + gap * values - gap**2 / 2, shares


def r2_of_auc(auc: float, prevalence: float) -> float:
    """Riley, Van Calster and Collins (2021), by quadrature in place of their simulation."""
    log_odds, weights = _binormal(auc, prevalence)
    shares = np.array([1 - prevalence, prevalence])
    fitted = (weights * log_expit(log_odds * [[-1], [1]])).sum()
    return float(-np.expm1(-2 * (fitted - shares @ np.log(shares))))


def r2_of_c(c_index: float, events_per_row: float) -> float:
    """By way of Royston's D and O'Quigley's R², as in Riley and others (2019)."""
    d = 5.5 * (c_index - 0.5) + 10.26 * (c_index - 0.5) ** 3
    return float(1 - (1 + np.pi / 8 * d**2) ** -events_per_row)


def against_overfitting(parameters: int, r2: float, largest: float, shrinkage: float) -> Needs:
    def rows(factor: float) -> int:
        return ceil(parameters / ((factor - 1) * np.log1p(-r2 / factor)))

    # A model that explains more than the factor itself is not shrunk that far at any size.
    shrunk = rows(shrinkage) if r2 < shrinkage else parameters
    return {
        f"shrinkage of at least {shrinkage:g}": shrunk,
        f"optimism in R² of at most {OPTIMISM}": rows(
            max(r2 / (r2 + OPTIMISM * largest), r2 + 1e-9)
        ),
    }


def for_risk(shares: Array) -> Needs:
    rows = ceil((Z / RISK_MARGIN) ** 2 * (shares * (1 - shares)).max())
    return {f"overall risk within {RISK_MARGIN}": rows}


def for_survival_risk(rate: float, horizon: float, follow_up: float) -> Needs:
    """From the interval of an exponential model's rate."""

    def is_enough(rows: int) -> bool:
        rates = rate + Z * np.sqrt(rate / (rows * follow_up)) * np.array([-1, 0, 1])
        return bool(np.diff(-np.exp(-rates.clip(0) * horizon)).max() <= RISK_MARGIN)

    return {f"overall risk within {RISK_MARGIN}": least_rows(is_enough, 1)}


def for_numbers(parameters: int, r2: float, variation: float | None, shrinkage: float) -> Needs:
    """`variation` is the outcome's standard deviation over its mean, and `r2` is adjusted."""

    def is_unshrunk(rows: int) -> bool:
        apparent = (r2 * (rows - parameters - 1) + parameters) / (rows - 1)
        return bool(1 + (parameters - 2) / (rows * np.log1p(-apparent)) >= shrinkage)

    def is_precise(rows: int) -> bool:
        error = (variation or 0) * np.sqrt((1 - r2) / rows)
        return bool(stdtrit(rows - parameters - 1, 0.975) * error <= MEAN_MARGIN)

    # The formula misleads where a model nearly saturates its rows, so the search starts past that.
    needs = {
        f"shrinkage of at least {shrinkage:g}": least_rows(is_unshrunk, 2 * parameters + 2),
        f"optimism in R² of at most {OPTIMISM}": ceil(
            round(1 + parameters * (1 - r2) / OPTIMISM, 9)
        ),
        "residual standard deviation within 10%": ROWS_FOR_SD + parameters,
    }
    if variation is not None:
        needs[f"mean within {MEAN_MARGIN:.0%}"] = least_rows(is_precise, parameters + 2)
    return needs


def to_validate_risks(prevalence: float, auc: float, inflation: float = 1.0) -> Needs:
    """Riley and others (2021), for a calibrated model. Censoring multiplies them by `inflation`."""
    log_odds, weights = _binormal(auc, prevalence)
    weights = weights * expit(log_odds) * expit(-log_odds)
    spread = (weights * (log_odds - np.average(log_odds, weights=weights)) ** 2).sum()

    def is_precise(rows: int) -> bool:  # Newcombe (2006)
        pairs = (rows / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        variance = auc * (1 - auc) * (1 + pairs) / (rows**2 * prevalence * (1 - prevalence))
        return bool(2 * Z * np.sqrt(variance) <= AUC_WIDTH)

    needs = {
        f"observed / expected within {RATIO_WIDTH / 2}": (1 / prevalence - 1) / RATIO_ERROR**2,
        SLOPE: (2 * Z / SLOPE_WIDTH) ** 2 / spread,
        f"AUC within {AUC_WIDTH / 2}": least_rows(is_precise, 2),
    }
    return {name: ceil(rows * inflation) for name, rows in needs.items()}


def for_cox_slope(r2: float, events_per_row: float) -> Needs:
    """Each event informs the slope by the variance of the linear predictor, which R² implies."""
    variance = np.expm1(min(-np.log1p(-r2) / events_per_row, 30))
    return {SLOPE: ceil((2 * Z / SLOPE_WIDTH) ** 2 / variance / events_per_row)}


def for_events(rarer_share: float) -> Needs:
    """Collins, Ogundimu and Altman (2016): with fewer, no measure can be relied on."""
    return {EVENTS: ceil(round(LEAST_EVENTS / rarer_share, 9))}


def to_validate_numbers(r2: float) -> Needs:
    """Archer and others (2021), for a calibrated model."""
    return {
        f"R² within {R2_WIDTH / 2}": ceil(4 * r2 * (1 - r2) ** 2 * (2 * Z / R2_WIDTH) ** 2),
        SLOPE: ceil((1 / r2 - 1) * (2 * Z / SLOPE_WIDTH) ** 2 + 1),
        "residual standard deviation within 10%": ROWS_FOR_SD + 1,
    }
