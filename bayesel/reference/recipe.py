"""All that defines a built-in reference model, so that it can be fitted again to any rows."""

from dataclasses import dataclass, replace

from bayesel.design import Design, DesignOptions, imputed_designs, learn_design
from bayesel.design.learning import terms_called
from bayesel.families import Family, Outcome
from bayesel.fitting.cohort import Cohort
from bayesel.fitting.pilot import with_residuals
from bayesel.fitting.shapes import with_shapes
from bayesel.reference.multilevel import fit_multilevel
from bayesel.reference.posterior import Posterior
from bayesel.reference.priors import Prior
from bayesel.reference.regression import Regression, fit_regression
from bayesel.reference.sampling import Sampler
from bayesel.runtime import derive_seed

MOST_CELLS_FOR_NUTS = 1_500_000  # about a minute, with compiling
WIDE_SLOWDOWN = 100  # of NUTS, for each cell of a table with as many columns as rows


@dataclass(frozen=True, eq=False)
class Fitted:
    """For each imputation, the candidates' design and every outcome's regression."""

    designs: list[Design]
    regressions: dict[str, list[Regression]]

    def posteriors(self) -> dict[str, list[Posterior]]:
        return {
            name: [
                replace(f.posterior(), design=d) for f, d in zip(fits, self.designs, strict=True)
            ]
            for name, fits in self.regressions.items()
        }


@dataclass(frozen=True)
class Recipe:
    """`reported` is False for a refit, of which only the predictions are seen."""

    options: DesignOptions
    prior: Prior
    sampler: Sampler
    imputations: int
    seed: int = 0
    reported: bool = True

    def own_design(self, cohort: Cohort, candidates: Design) -> Design:
        """The reference's common terms: the candidates, unless it has a formula of its own."""
        formula = self.options.reference
        if formula is None:
            return candidates
        options = replace(self.options, force=(), formula=formula, reference=None)
        design = learn_design(cohort.table, options, cohort.schema)
        forced = [t for name in candidates.forced for t in terms_called(name, design.encoder.terms)]
        return replace(design, forced=tuple(design.completed(forced)))

    def fit(self, cohort: Cohort, candidates: Design) -> Fitted:
        def completed(design: Design) -> list[Design]:
            seed = derive_seed(self.seed, "imputations")
            return imputed_designs(design, cohort.table, self.imputations, seed)

        designs = own = completed(candidates)
        if self.options.reference is not None:
            own = completed(self.own_design(cohort, candidates))
        count = max(len(designs), len(own))
        regressions, sampler = {}, self._sampler_for(cohort, own)
        for index, name in enumerate(cohort.families):
            seeds = [
                derive_seed(self.seed, index, draw) if draw else derive_seed(self.seed, index)
                for draw in range(len(own))
            ]
            fits = [
                self._regression(cohort, name, design, sampler, seed)
                for design, seed in zip(own, seeds, strict=True)
            ]
            regressions[name] = fits * (count // len(fits))
        return Fitted(designs * (count // len(designs)), regressions)

    def refit(self, cohort: Cohort, fold: int) -> dict[str, list[Posterior]]:
        """The terms, the imputations and the posterior, all learned from these rows alone."""
        seed = derive_seed(self.seed, "fold", fold)
        recipe = replace(self, sampler=self.sampler.for_folds(), seed=seed, reported=False)
        return recipe.fit(*self.learn(cohort)).posteriors()

    def learn(self, cohort: Cohort) -> tuple[Cohort, Design]:
        """What `fit` takes: the cohort with its pilot's residuals, and the candidates."""
        design = learn_design(cohort.table, self.options, cohort.schema)
        return with_shapes(with_residuals(cohort, design), design, self.options)

    def outcome(self, cohort: Cohort, name: str, design: Design) -> tuple[Family, Outcome]:
        """As the regression on this design, which is the reference's own, takes it."""
        if self.options.reference is not None:
            cohort = with_residuals(cohort.only(name), design)
        return cohort.families[name], cohort.outcomes[name]

    def _sampler_for(self, cohort: Cohort, designs: list[Design]) -> Sampler:
        widths = sum(family.width for family in cohort.families.values())
        cells = widths * sum(design.matrix.size for design in designs)
        if designs[0].matrix.shape[1] >= len(cohort):
            cells *= WIDE_SLOWDOWN
        if self.sampler.engine == "auto" and self.reported and cells <= MOST_CELLS_FOR_NUTS:
            return replace(self.sampler, engine="nuts")
        return self.sampler

    def _regression(
        self, cohort: Cohort, name: str, design: Design, sampler: Sampler, seed: int
    ) -> Regression:
        settings = (*self.outcome(cohort, name, design), self.prior, sampler, seed)
        if design.encoder.varying:
            return fit_multilevel(design, *settings)
        return fit_regression(design, *settings)
