"""One patient's whole series, to check by eye which readings were taken and why."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesel.data.labels import find_name
from bayesel.data.labs.criteria import Criteria
from bayesel.data.labs.markers import Markers
from bayesel.data.labs.records import Records
from bayesel.data.labs.timeline import Ending
from bayesel.errors import DataError


@dataclass(frozen=True, eq=False)
class History:
    """Days count from the key date, and `place` is what `find` returns."""

    records: Records
    markers: Markers
    criteria: Criteria
    key: np.ndarray
    course: Ending

    @property
    def window(self) -> tuple[float, float]:
        return self.criteria.window

    def find(self, patient: object) -> int:
        ids = self.records.ids.tolist()
        place = ids.index(find_name(str(patient), ids, "patient"))
        if np.isnan(self.key[place]):
            raise DataError(f"Patient {ids[place]!r} has no key date to count the days from.")
        return place

    def _days(self, place: int, times: np.ndarray) -> np.ndarray:
        key = self.records.as_precise_as(self.key[[place]], self.records.times)
        return (times - key) / self.records.day

    def readings(self, place: int, test: str) -> pd.DataFrame:
        """The `day` and `value` of each dated result, and whether it was `used` in the table."""
        every, used = self.markers.series(test, place)
        values = every.values
        if every.levels is not None:
            values = pd.Categorical.from_codes(values.astype(int), dtype=every.levels)
        table = pd.DataFrame({"day": self._days(place, every.times), "value": values, "used": used})
        return table.dropna().sort_values("day", kind="stable", ignore_index=True)

    def normal(self, place: int, test: str) -> list[float]:
        """The limits of this patient's normal range that the test has."""
        found = self.markers.normal(test)
        return [] if found is None else [b for b in found.bounds[place, 2:4] if np.isfinite(b)]

    def ending(self, place: int) -> dict[str, float]:
        """The day of the event, and of the end of follow-up if that is another."""
        event, end = self._days(place, np.array([self.course.event, self.course.end])[:, place])
        days = {self.criteria.name: event, "end of follow-up": np.nan if end == event else end}
        return {what: float(day) for what, day in days.items() if np.isfinite(day)}
