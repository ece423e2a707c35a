"""What a report holds, and in which order. The page and the Word document both follow it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bayesel.report import concerns, figures, methods_text, participants, parts, tripod
from bayesel.report.blocks import Block
from bayesel.report.naming import codebook, labelled_table
from bayesel.report.table import Table
from bayesel.validation.results import Results

SECTIONS = {
    "cohort": "Cohort",
    "performance": "Performance",
    "selection": "Selection",
    "model": "Model",
    "diagnostics": "Diagnostics",
    "methods": "Methods",
    "tripod": "TRIPOD+AI",
}


@dataclass(frozen=True)
class Part:
    """`make` takes the results and the leading method, and yields nothing if it does not apply.

    A part is in the body of the paper unless it is for the `supplement`, or has a `fold`: the
    line under which the page hides it until it is asked for.
    """

    section: str
    make: Callable[[Results, str | None], Iterable[Block]]
    fold: str = ""
    supplement: bool = False

    @property
    def is_main(self) -> bool:
        return not (self.fold or self.supplement)


PARTS = (
    Part("cohort", participants.counts),
    Part("cohort", participants.table_one),
    Part("cohort", participants.count_table),
    Part("cohort", participants.missing_values),
    Part("cohort", participants.table_by_outcome, "Characteristics by outcome"),
    Part("performance", parts.overview),
    Part("performance", figures.main_curves),
    Part("performance", parts.sites),
    Part("performance", figures.comparisons, "The methods side by side"),
    Part("performance", figures.other_curves, "Curves under the other schemes"),
    Part("performance", parts.every_metric, "Every metric, in every scheme"),
    Part("performance", parts.differences, "Paired differences"),
    Part("performance", parts.optimism, "From apparent to corrected figures"),
    Part("selection", parts.kept_terms),
    Part("selection", figures.own_search),
    Part("selection", figures.stability, supplement=True),
    Part("selection", figures.other_searches, "The other methods' searches"),
    Part("selection", parts.searches, "The searches, as tables"),
    Part("model", parts.effects),
    Part("model", figures.effects),
    Part("model", figures.importance, supplement=True),
    Part("model", parts.coefficients, "Coefficients"),
    Part("model", parts.equations, supplement=True),
    Part("model", parts.other_effects, "Effects in the other final models"),
    Part("diagnostics", concerns.other_warnings, supplement=True),
    Part("diagnostics", figures.instability, supplement=True),
    Part("diagnostics", parts.diagnostics, supplement=True),
    Part("methods", lambda results, _: methods_text.paragraphs(results)),
    Part("methods", lambda results, _: methods_text.settings(results), "Settings and versions"),
    Part("tripod", tripod.checklist, supplement=True),
)

Outline = dict[str, list[tuple[Part, list[Block]]]]


def outline(results: Results, method: str | None) -> Outline:
    """The parts that have something to show, by section, with their figures drawn."""
    book, found = codebook(results), Outline()
    for part in PARTS:
        blocks = [
            labelled_table(block, book) if isinstance(block, Table) else block
            for block in figures.drawn(part.make(results, method))
        ]
        if blocks:
            found.setdefault(part.section, []).append((part, blocks))
    return found
