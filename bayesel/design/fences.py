"""How far a column's values may plausibly reach, and which of them lie beyond.

A typing error is wrong by an order of magnitude and stands apart, whereas a real long tail thins
out step by step. So a fence lies some multiple of the last sound value's distance from the median,
and the multiple grows with the length of the tail. All functions take sorted values.
"""

from math import ceil, exp, inf, log, sqrt

import numpy as np

from bayesel.runtime import Array

LEAST_ROWS = 10
MOST_WILD = 0.2  # of the rows on one side of the median: more are a kind of patient
COMMON = 10, 50  # a value that 2% of rows share, within these counts, is no slip of the hand
MOST_STEPS = 25  # of a scale, on one side of its median
BULK_DEVIATIONS = 6
CHANCE = 1e-3  # that the next value of a Pareto tail passes the fence; lighter tails do so less
LEAST_REACH, MOST_REACH = 4.0, 100.0
WIDE_GAP = 7.0
LEAST_FOR_NEW_ROWS = 3.0
WHOLE_REACH = 12  # a short scale, such as 0 to 3 or 3 to 15, may have steps that no row has taken
SHORT_SCALE = 15  # whole numbers up to this are a score or a count, which may start at 0
TINY = 12.0  # a positive value this many times below all others has lost its decimal point
WELL_SEEN_ROWS = 400
SIGN_ROWS = 30  # so many values without a negative one show that there are none
FEW_TIMES = 5.0
BLOCK_ROWS = 4
OTHER_UNIT = 15.0  # the least ratio between the medians of a block and of the rest


def sound_part(values: Array) -> Array:
    """The values without the wild ones at either end."""
    if len(values) < LEAST_ROWS:
        return values
    middle = _quantile(values, 0.5)
    for count in _breaks(values - middle):
        if values[-count] > ceiling(values[:-count]):
            values = values[:-count]
            break
    for count in sorted({*_breaks(middle - values[::-1]), *_drops(values)}, reverse=True):
        if values[count - 1] < floor(values[count:]):
            return values[count:]
    return values


def without_blocks(values: Array) -> tuple[float, float]:
    """The bounds that shut out a block of values in another unit. Infinite if there is none."""
    positive = _above_zero(values)
    if values[0] < 0 or _count_distinct(positive) < SIGN_ROWS:
        return -inf, inf
    logs = np.log(positive)
    below = _block_start(-logs[::-1])
    return exp(-below) if below < inf else -inf, exp(_block_start(logs))


def _block_start(logs: Array) -> float:
    """A block's nearest values may touch the tail, so it is known by its median, and by the
    valley before it, where a real tail would have more values than it has further out.
    """
    middle = _quantile(logs, 0.5)
    distances, deviation = logs - middle, (_quantile(logs, 0.8) - middle) / 0.84
    far = distances[distances.searchsorted(4 * deviation, "right") :]
    if _count_distinct(far) < BLOCK_ROWS or len(far) > MOST_WILD * len(logs) / 2:
        return inf
    centre = float(np.median(far))
    start, end = distances.searchsorted([0.45 * centre, 0.75 * centre])
    is_far = centre > max(5 * deviation, log(OTHER_UNIT))
    if not is_far or end - start > 1 + len(far) / 4 or _has_common(far, logs):
        return inf
    at = start + int(np.diff(logs[start - 1 : end + 1]).argmax())
    return float(logs[at - 1 : at + 1].mean())


def for_new_rows(values: Array) -> tuple[float, float]:
    """The fences of sound values, drawn in where they measure an amount.

    A wrong refusal costs only a second look, whereas training would alter the value.
    """
    least, most = floor(values), ceiling(values, widened=True)
    if values[0] < 0 or len(values) < SIGN_ROWS:
        return least, most
    first, last, positive = float(values[0]), float(values[-1]), _above_zero(values)
    if _count_distinct(positive) >= LEAST_ROWS:  # the next step of a short scale may be any size
        tail, bulk = (_quantile(positive, share) / _quantile(positive, 0.5) for share in (1, 0.9))
        # Twice the greatest age, a few times a creatinine, more if the bulk is as wide as CRP's.
        most = min(most, last * max(2, min(tail**1.5, FEW_TIMES), bulk**1.5))
    clear = _quantile(values, 0.5) / (20 if _is_skewed(values) else 5)
    is_clear = first > max(clear, 4 * is_whole(values))  # a small count may be 0
    return max(least, first / 4 if is_clear and not _is_short_scale(values) else 0), most


def _breaks(distances: Array) -> list[int]:
    """How many values lie beyond each wide gap, from the innermost gap outward."""
    side = _above_zero(distances)
    tail = side[len(side) - int(MOST_WILD * len(side)) - 1 :]
    if len(tail) < 2 or tail[-1] <= LEAST_REACH * tail[0]:  # as in most columns
        return []
    gaps = np.flatnonzero(tail[1:] > LEAST_REACH * tail[:-1]).tolist()
    return [len(tail) - at - 1 for at in gaps if not _has_common(tail[at + 1 :], distances)]


def _drops(values: Array) -> list[int]:
    """How many values lie below each fall to nearly nothing, or to less. Zero is always sound."""
    tail = values[: int(MOST_WILD * len(values) / 2) + 1]
    if TINY * tail[0] >= tail[-1]:
        return []
    falls = (tail[1:] >= 0) & (TINY * tail[:-1] < tail[1:]) & (tail[:-1] != 0)
    counts = (np.flatnonzero(falls) + 1).tolist()
    return [count for count in counts if not _has_common(tail[:count], values)]


def _has_common(some: Array, every: Array) -> bool:
    run = ceil(min(max(0.02 * len(every), COMMON[0]), COMMON[1]))
    return len(some) >= run and bool((some[run - 1 :] == some[: 1 - run]).any())


def ceiling(values: Array, widened: bool = False) -> float:
    """The upper fence of sound values."""
    middle, last = _quantile(values, 0.5), float(values[-1])
    reach = _tail_reach(values - middle)
    if values[0] >= 0 and 0 < middle < last:
        # A tight bulk with a few high values, as creatinine has, is no licence for any value.
        # Beyond a wide gap, the fence need not pass a few standard deviations of the logarithm.
        deviation = log(_quantile(values, 0.9) / middle) / 1.28
        bulk = middle * (exp(min(BULK_DEVIATIONS * deviation, 20)) - 1) / (last - middle)
        reach = min(reach, max(bulk, WIDE_GAP ** _unseen(values), LEAST_REACH))
    if widened:
        reach = max(reach ** _unseen(values), LEAST_FOR_NEW_ROWS)
    return max(middle + _distance(values, last - middle, reach), 2 * last)


def floor(values: Array) -> float:
    """The lower fence of sound values."""
    middle, last = _quantile(values, 0.5), float(values[0])
    far = middle - _distance(values, middle - last, _tail_reach(middle - values[::-1]))
    if last < 0:
        return min(far, 2 * last)
    fence = max(min(far, last / 2), _near_zero(values, middle))
    return min(fence, 0) if _is_short_scale(values) else fence


def _is_short_scale(values: Array) -> bool:
    return values[-1] <= SHORT_SCALE and is_whole(values)


def _distance(values: Array, last: float, reach: float) -> float:
    """From the median to a fence. A side that has no values borrows the other's spread."""
    distance = reach * (last or float(values[-1] - values[0]))
    return max(distance, WHOLE_REACH) if is_whole(values) else distance


def _near_zero(values: Array, middle: float) -> float:
    """The lower fence of values that are never negative."""
    last, size = float(values[0]), _tail_size(len(values))
    step = values[min(int(values.searchsorted(last, "right")), len(values) - 1)] - last
    thinning = max(float(values[size] - values[:size].sum() / size), float(step))
    by_steps = last - _margin(size) * thinning
    if last > 0:
        by_ratio = last / max(TINY, _pareto_reach(1 / values[size::-1]))
        if by_ratio > max(middle / 100, is_whole(values)):
            # A symmetric bell that comes near zero may cross it. One skewed to the right will not.
            stays = _is_skewed(values) or last > 0.4 * middle
            return by_ratio if stays else min(by_ratio, by_steps)
    return min(by_steps, 0)


def _is_skewed(values: Array) -> bool:
    low, middle, high = (_quantile(values, share) for share in (0.05, 0.5, 0.95))
    return high - middle > 1.3 * (middle - low)


def _tail_reach(distances: Array) -> float:
    """How many times further than the last distance the next may lie."""
    side = _above_zero(distances)
    if not len(side):
        return LEAST_REACH
    distinct = np.concatenate([side[:1], side[1:][side[1:] > side[:-1]]])
    # Ties are copies of a row, which say nothing new, unless they are the steps of a scale.
    is_scale = len(distinct) <= min(MOST_STEPS, len(side) / 3)
    counted = side if is_scale else distinct
    reach = max(_pareto_reach(counted[-_tail_size(len(counted)) - 1 :]), LEAST_REACH)
    if is_scale and len(distinct) > 1:  # as after doses of 5 and 50 may come 500
        reach = max(reach, 2 * float(distinct[-1] / distinct[-2]))
    return min(reach, MOST_REACH)


def _pareto_reach(tail: Array) -> float:
    """By Hill's (1975) estimate of the tail's index."""
    size = len(tail) - 1
    index = float(np.log(tail[1:] / tail[0]).sum()) / size if size else inf
    return exp(min(_margin(max(size, 1)) * index, log(MOST_REACH)))


def _tail_size(count: int) -> int:
    return min(count - 1, max(5, int(sqrt(2 * count))))


def _margin(size: int) -> float:
    """The multiple of the mean of `size` exponential steps that another exceeds by `CHANCE`."""
    return size * (CHANCE ** (-1 / size) - 1)


def _unseen(values: Array) -> float:
    """The power of a reach that is needed. A large cohort has shown most of its tail already."""
    return min(1, sqrt(WELL_SEEN_ROWS / len(values)))


def _above_zero(values: Array) -> Array:
    return values[values.searchsorted(0.0, "right") :]


def _count_distinct(values: Array) -> int:
    return int(np.count_nonzero(values[1:] != values[:-1])) + min(len(values), 1)


def _quantile(values: Array, share: float) -> float:
    return values.item(round(share * (len(values) - 1)))


def is_whole(values: Array) -> bool:
    return float(values[-1]).is_integer() and not np.count_nonzero(np.rint(values) != values)
