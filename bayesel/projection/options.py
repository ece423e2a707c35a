"""The settings of a search, checked before any sampling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bayesel.design import Design
from bayesel.errors import DataError, require_count, require_known
from bayesel.projection.costs import Costs
from bayesel.projection.path import Path
from bayesel.projection.sizes import SizeRule, check_rule
from bayesel.reference.psis import LEAST_DRAWS

USUAL_DEPTH = 15
GREATEST_DEPTH = 50
MOST_FORWARD_TERMS = 100


@dataclass(kw_only=True, eq=False, repr=False)
class SearchSettings:
    """What `Projection` and `Reference.search` both take.

    Parameters
    ----------
    size : {"default", "one_se", "within", "explained"} or int, default="default"
        The rule for how many terms to keep, or their number beyond the forced ones.
    threshold : float, default=None
        Replaces the rule's own: a share, a number of standard errors, or a margin in elpd.
    max_terms : int, default=None
        How many terms to rank. By default 15, and more until the size rule is met.
    clusters : int, default=20
        How many clusters of draws the search fits.
    draws : int, default=400
        How many draws are projected to score each size, and to make a final model.
    validate : {"auto", "kfold", "loo", None}, default="auto"
        The cross-validation in whose folds the search is repeated. "auto" is K-fold if the
        reference is quick to refit, and otherwise leave-one-out. None searches once.
    folds : int, default=5
        The number of folds in K-fold validation.
    costs : dict of str to float, default=None
        The price of each column or panel. The search then ranks by gain per cost.
    panels : dict of str to list of str, default=None
        Columns that are paid for together, such as {"blood count": ["hb", "platelets"]}.
    budget : float, default=None
        The most that the kept terms may cost, forced ones included.
    """

    size: SizeRule = "default"
    threshold: float | None = None
    max_terms: int | None = None
    clusters: int = 20
    draws: int = 400
    validate: str | None = "auto"
    folds: int = 5
    costs: Mapping[str, float] | None = None
    panels: Mapping[str, Sequence[str]] | None = None
    budget: float | None = None


@dataclass(kw_only=True)
class SearchOptions(SearchSettings):
    """See `Reference.search` and `Projection`.

    A `brief` search does only what the choice of terms needs.
    """

    method: str = "auto"
    thin_search: bool = False
    exclude: Sequence[str] = ()
    set_aside: str | None = None
    brief: bool = False

    def __post_init__(self) -> None:
        if self.max_terms is not None:
            require_count(self.max_terms, "max_terms", least=0)
        require_count(self.clusters, "clusters")
        require_count(self.draws, "draws", least=LEAST_DRAWS if self.validate is None else 1)
        require_count(self.folds, "folds", least=2)
        require_known(self.method, ["auto", "forward", "l1"], "The search method")
        if self.validate is not None:
            require_known(self.validate, ["auto", "kfold", "loo"], "validate")
        check_rule(self.size, self.threshold)
        if isinstance(self.size, int) and self.max_terms is not None and self.size > self.max_terms:
            raise DataError(f"size={self.size} is larger than max_terms={self.max_terms}.")

    def costs_for(self, design: Design) -> Costs | None:
        return Costs.read(design.encoder, design.forced, self.costs, self.panels, self.budget)

    def method_for(self, design: Design, posteriors: int) -> str:
        """Forward search, unless the table is wide and L1 search can serve."""
        l1_serves = posteriors == 1 and self.costs is None and not design.encoder.varying
        if self.method == "l1" and not l1_serves:
            raise DataError(
                "L1 search handles one outcome, without costs, group terms or multiple "
                "imputation. Use forward search."
            )
        if self.method != "auto":
            return self.method
        return "l1" if l1_serves and len(design.candidates) > MOST_FORWARD_TERMS else "forward"

    def stop(self, path: Path) -> str | None:
        """Why the search need go no further."""
        depth = len(path.ranking)
        if self.max_terms is not None and depth >= self.max_terms:
            return f"it reached max_terms={self.max_terms}"
        hurries = self.brief and not path.needs_whole_curve
        wanted = 0 if hurries else self.max_terms or USUAL_DEPTH
        if depth >= wanted and not path.shortfall(self.size, self.threshold):
            return "the size rule was met"
        if self.max_terms is None and isinstance(self.size, str) and depth >= GREATEST_DEPTH:
            return f"it reached {GREATEST_DEPTH} terms, the limit unless max_terms is given"
        return None
