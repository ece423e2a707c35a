"""The compiled loops of the partial likelihood, over rows sorted by time."""

import numpy as np

from bayesel.compiling import njit


@njit(cache=True)
def risk_sums(values, risk, first, fine_gray_weights, group, uncensored):  # type: ignore[no-untyped-def]
    """Event times x columns: the sum of risk * values over each risk set.

    A row stays in later risk sets with weight
    `fine_gray_weights[row] * uncensored[time, group[row]]`.
    """
    rows, columns = values.shape
    sums = np.empty((len(first), columns))
    running = np.zeros(columns)
    row = rows
    for time in range(len(first) - 1, -1, -1):
        while row > first[time]:
            row -= 1
            for column in range(columns):
                running[column] += risk[row] * values[row, column]
        for column in range(columns):
            sums[time, column] = running[column]
    if not fine_gray_weights.any():
        return sums
    staying = np.zeros((uncensored.shape[1], columns))
    row = 0
    for time in range(len(first)):
        while row < first[time]:
            if fine_gray_weights[row] > 0:
                own, weight = group[row], fine_gray_weights[row] * risk[row]
                for column in range(columns):
                    staying[own, column] += weight * values[row, column]
            row += 1
        for own in range(len(staying)):
            weight = uncensored[time, own]
            for column in range(columns):
                sums[time, column] += weight * staying[own, column]
    return sums


@njit(cache=True)
def thin(sums, values, risk, died, time_of_death, step_time, fraction):  # type: ignore[no-untyped-def]
    """Take from each step's sum its fraction of the sum over the events tied at its time."""
    tied, death = np.zeros(values.shape[1]), 0
    for step, time in enumerate(step_time):
        if fraction[step] == 0:
            tied[:] = 0
            continue
        while death < len(died) and time_of_death[death] <= time:
            if time_of_death[death] == time:
                for column in range(len(tied)):
                    tied[column] += risk[died[death]] * values[died[death], column]
            death += 1
        for column in range(len(tied)):
            sums[step, column] -= fraction[step] * tied[column]


@njit(cache=True)
def running_sums(values):  # type: ignore[no-untyped-def]
    """Row k is the sum of the first k rows. NumPy sums down columns several times slower."""
    sums = np.zeros((len(values) + 1, values.shape[1]))
    for row in range(len(values)):
        for column in range(values.shape[1]):
            sums[row + 1, column] = sums[row, column] + values[row, column]
    return sums


@njit(cache=True)
def add_rows(target, factors, table, positions):  # type: ignore[no-untyped-def]
    """target += factors[:, None] * table[positions], without copies of that size."""
    for row in range(len(target)):
        if factors[row]:
            source = table[positions[row]]
            for column in range(len(source)):
                target[row, column] += factors[row] * source[column]


@njit(cache=True)
def sums_between(values, factors, ends):  # type: ignore[no-untyped-def]
    """The sum of factors * values over each run of rows, the runs stopping before `ends`."""
    sums, row = np.zeros((len(ends), values.shape[1])), 0
    for index, end in enumerate(ends):
        while row < end:
            if factors[row]:
                for column in range(values.shape[1]):
                    sums[index, column] += factors[row] * values[row, column]
            row += 1
    return sums


@njit(cache=True)
def _sharing_a_pivot(spans, start):  # type: ignore[no-untyped-def]
    """Where the spans with this one's pivot stop, and the times that they cover between them."""
    stop, low, high = start, spans[start, 1], spans[start, 3]
    while stop < len(spans) and spans[stop, 2] == spans[start, 2]:
        low, high = min(low, spans[stop, 1]), max(high, spans[stop, 3])
        stop += 1
    return stop, low, high


@njit(cache=True)
def sums_over_rows(values, risk, spans, n_times):  # type: ignore[no-untyped-def]
    """See `Windows.over_rows`."""
    columns, start = values.shape[1], 0
    sums, running = np.zeros((n_times, columns)), np.empty((n_times, columns))
    while start < len(spans):
        stop, low, high = _sharing_a_pivot(spans, start)
        pivot = spans[start, 2]
        running[low:high] = 0
        for index in range(start, stop):
            row, first, last = spans[index, 0], spans[index, 1], spans[index, 3] - 1
            if first < pivot:
                for column in range(columns):
                    running[first, column] += risk[row] * values[row, column]
            if last >= pivot:
                for column in range(columns):
                    running[last, column] += risk[row] * values[row, column]
        for time in range(low + 1, pivot):
            for column in range(columns):
                running[time, column] += running[time - 1, column]
        for time in range(high - 2, pivot - 1, -1):
            for column in range(columns):
                running[time, column] += running[time + 1, column]
        for time in range(low, high):
            for column in range(columns):
                sums[time, column] += running[time, column]
        start = stop
    return sums


@njit(cache=True)
def sums_over_times(values, spans, n_rows):  # type: ignore[no-untyped-def]
    """See `Windows.over_times`."""
    columns, start = values.shape[1], 0
    sums, running = np.zeros((n_rows, columns)), np.empty(values.shape)
    while start < len(spans):
        stop, low, high = _sharing_a_pivot(spans, start)
        pivot = spans[start, 2]
        for time in range(pivot - 1, low - 1, -1):
            for column in range(columns):
                nearer = running[time + 1, column] if time + 1 < pivot else 0.0
                running[time, column] = values[time, column] + nearer
        for time in range(pivot, high):
            for column in range(columns):
                nearer = running[time - 1, column] if time > pivot else 0.0
                running[time, column] = values[time, column] + nearer
        for index in range(start, stop):
            row, first, last = spans[index, 0], spans[index, 1], spans[index, 3] - 1
            if first < pivot:
                for column in range(columns):
                    sums[row, column] += running[first, column]
            if last >= pivot:
                for column in range(columns):
                    sums[row, column] += running[last, column]
        start = stop
    return sums
