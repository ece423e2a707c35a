"""What follows from acting on the rows whose risk reaches a threshold."""

from bayesel.metrics.risks import Risks, ratio


def positive_predictive_value(risks: Risks, threshold: float) -> float:
    true, false = risks.positives(threshold)
    return ratio(float(true), float(true + false))


def negative_predictive_value(risks: Risks, threshold: float) -> float:
    (true, false), (_, cases, controls) = risks.positives(threshold), risks.ordered
    missed, cleared = float(cases[-1] - true), float(controls[-1] - false)
    return ratio(cleared, missed + cleared)


def net_benefit(risks: Risks, threshold: float) -> float:
    """True positives for each row, less false ones at the odds of the threshold."""
    true, false = risks.positives(threshold)
    return ratio(float(true - false * threshold / (1 - threshold)), sum(risks.totals))
