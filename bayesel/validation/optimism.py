"""The bootstrap's figures: Harrell's correction, and .632+ for a method that can memorise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesel.runtime import Array
from bayesel.validation import intervals
from bayesel.validation.contrasts import Contrasts
from bayesel.validation.intervals import Estimates
from bayesel.validation.schemes import Split

PLUS_632, OUT_OF_BAG = "the .632+ figure", "the out-of-bag figure"


@dataclass(frozen=True, eq=False)
class Bootstrap(Contrasts):
    """A resample holds 63% of the original rows, so a model that has learnt them by heart does
    well on the original too, and Harrell's correction is far too small. Such a method's figure
    is .632+, or the out-of-bag one for a metric that has no value by chance.
    """

    @cached_property
    def _blend(self) -> tuple[Array, Array]:
        """The offset and weight of .632+, NaN for a metric that has an ideal value."""
        best = [metric.best for _, metric in self.study.columns]
        chance = self.of_final("no_information")
        chance[:, [not isinstance(one, str) for one in best]] = np.nan
        higher = np.array([one == "high" for one in best])
        apparent, out_of_bag = self.of_final("apparent"), self.over_splits("out_of_bag")
        return intervals.blend_632(apparent, out_of_bag, chance, higher)

    def _blend_of(self, method: str) -> tuple[Array, Array]:
        if method not in self.trial.methods:
            return self.is_terms * np.nan, self.is_terms * np.nan
        offset, weight = self._blend
        place = self.trial.methods.index(method)
        return offset[place], weight[place]

    def value(self, split: Split, method: str) -> Array:
        """One resample's version of the method's figures."""
        scores = self.trial.fit(split, method).scores
        if self.study.methods[method].can_memorise:
            (offset, weight), out_of_bag = self._blend_of(method), scores["out_of_bag"]
            value = np.where(np.isnan(offset), out_of_bag, offset + weight * out_of_bag)
        else:
            optimism = scores["developed"] - scores["validated"]
            value = self.final_scores(method, "apparent") - optimism
        return np.where(self.is_terms, scores["developed"], value)

    def labels(self, method: str) -> Array:
        """For each column, what the method's figure is if it is not Harrell's."""
        labels = np.where(np.isnan(self._blend_of(method)[0]), OUT_OF_BAG, PLUS_632)
        return np.where(self.is_terms | (not self.study.methods[method].can_memorise), "", labels)

    def _corrected(self) -> Estimates:
        developed, validated = self.over_splits("developed"), self.over_splits("validated")
        return intervals.corrected(self.of_final("apparent"), developed, validated, self.level)

    def estimates(self) -> Estimates:
        splits, methods = self.trial.shared, self.trial.methods
        values = [[self.value(split, method) for method in methods] for split in splits]
        stacked: Array = np.reshape(values, (len(splits), len(methods), len(self.study.columns)))
        spread = intervals.spread(self.contrasts(stacked), self.level)
        memorises = np.array([self.study.methods[method].can_memorise for method in methods])
        involved = np.append(memorises, memorises[self.pairs].any(axis=0))
        return self._corrected().unless(involved[:, None] | self.is_terms, spread)

    def parts(self) -> dict[str, Estimates]:
        """The steps from the apparent figure to the corrected one, and the rivals of that."""
        developed, validated, out_of_bag = map(
            self.over_splits, ("developed", "validated", "out_of_bag")
        )
        (offset, weight), level = self._blend, self.level
        return {
            "apparent": intervals.point(self.of_final("apparent")),
            "developed": intervals.spread(developed, level),
            "validated": intervals.spread(validated, level),
            "optimism": intervals.spread(developed - validated, level),
            "corrected": self._corrected(),
            "out_of_bag": intervals.spread(out_of_bag, level),
            "632_plus": intervals.spread(offset + weight * out_of_bag, level),
        }
