"""What forward and L1 search share: all folds advance together, one term at a time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bayesel.projection.costs import Costs
from bayesel.projection.group_anchor import anchor_of, ceilings_of
from bayesel.projection.group_evidence import without_doubtful_groups
from bayesel.projection.targets import Anchor, Targets
from bayesel.runtime import Array

FULL_SAY = 20.0  # in elpd; of several outcomes, one that can gain less counts in proportion


class Search(ABC):
    """`targets` holds, for each outcome, one `Targets` per imputation.

    `paths[fold]` lists the terms that the fold has taken so far. Fold 0 uses all the data.
    """

    def __init__(
        self,
        targets: Mapping[str, Sequence[Targets]],
        costs: Costs | None = None,
        excluded: Collection[str] = (),
    ) -> None:
        self.parts = [part for parts in targets.values() for part in parts]
        self.outcome_of = np.array([name for name, parts in targets.items() for _ in parts])
        self.design, self.costs, self.excluded = self.parts[0].posterior.design, costs, excluded
        self.allowed = (
            self.design.without(excluded).candidates if excluded else self.design.candidates
        )
        self.paths: list[list[str]] = [[] for _ in range(len(self.parts[0]))]
        self.current = [anchor_of(part, frozenset(), None) for part in self.parts]
        self.floors = np.array([anchor.whole for anchor in self.current])
        self.ceilings = [ceilings_of(part, self.allowed) for part in self.parts]
        pairs = zip(self.parts, map(self._goals, self.parts, self.ceilings), strict=True)
        spans = np.array([part.cluster_weights[0] @ top for part, top in pairs]) - self.floors
        self.attainable = {name: spans[self.outcome_of == name].sum() for name in targets}
        # Each outcome counts by the share of its own divergence that a term removes.
        unit = np.array([part.posterior.likelihood.unit for part in self.parts])
        attainable = np.array([self.attainable[name] for name in self.outcome_of])
        self.weights = self._shares = 1 / np.maximum(attainable, 1e-6 * unit)
        if len(targets) > 1:
            # All that an outcome without signal can gain is noise, which must not lead the search.
            posteriors = (part.posterior for part in self.parts)
            noise = np.array([one.likelihood.noise_variance(one.base) for one in posteriors])
            imputations = len(self.parts) / len(targets)
            self.weights = 1 / np.maximum(attainable, FULL_SAY * imputations * noise)

    def _goals(self, part: Targets, ceilings: Array) -> Array:
        """Each cluster's objective when all is explained, which needs no doubtful group term."""
        needed = without_doubtful_groups(part.posterior, self.allowed)
        return ceilings if len(needed) == len(self.allowed) else ceilings_of(part, needed)

    def options(self, held: Collection[str]) -> list[str]:
        """The terms that may come next."""
        terms = [term for term in self.design.addable(held) if term not in self.excluded]
        owned = [*self.design.forced, *held]
        return [term for term in terms if not self.costs or self.costs.affords([*owned, term])]

    def advance_to(self, depth: int) -> None:
        """Until fold 0 has this many terms, or none is left."""
        while len(self.paths[0]) < depth and self.options(self.paths[0]):
            self.advance()

    def stand_at(self, terms: Collection[str]) -> None:
        """Fit fold 0 to terms that another search chose, which include those fitted last."""
        self.current = [anchor_of(one.targets, frozenset(terms), one) for one in self.current]

    def explained(self) -> dict[str, float]:
        """The share of each outcome's removable divergence that fold 0's terms remove."""
        gains = np.array([anchor.whole for anchor in self.current]) - self.floors
        shares = gains * self._shares
        return {
            name: float(np.clip(shares[self.outcome_of == name].sum(), 0, 1))
            for name in self.attainable
        }

    def evidence(self, before: Sequence[Anchor]) -> dict[str, float]:
        """The divergence that fold 0's last term removed, over that term's design effect.

        An outcome without design effects is left out.
        """
        found = defaultdict(list)
        for name, now, then in zip(self.outcome_of, self.current, before, strict=True):
            posterior = now.targets.posterior
            if posterior.design_effects is not None:
                added = np.setdiff1d(now.submodel.columns, then.submodel.columns)
                scale = posterior.likelihood.noise_variance(posterior.base)
                scale *= posterior.design_effects[added].mean() if added.size else np.nan
                found[str(name)].append((now.whole - then.whole) / scale)
        return {name: float(np.mean(values)) for name, values in found.items()}

    @abstractmethod
    def advance(self) -> None:
        """Add a term to every fold that can take one, and update `current` to fold 0's terms."""
