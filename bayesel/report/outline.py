"""What a report holds, and in which order. The page and the Word document both follow it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bayesel.report import (
    concerns,
    figures,
    methods_text,
    participants,
    parts,
    sample_size,
    survival,
    transport,
    transport_figures,
    tripod,
)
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


BODY, SUPPLEMENT = "body", "supplement"


@dataclass(frozen=True)
class Part:
    """`make` takes the results and the leading method, and yields nothing if it does not apply.

    `paper` is its place in the Word document, if it has one. The page has every part, and hides
    one that has a `fold` under that line until it is asked for.
    """

    section: str
    make: Callable[[Results, str | None], Iterable[Block]]
    paper: str | None = BODY
    fold: str = ""


PARTS = (
    Part("cohort", participants.counts),
    Part("cohort", participants.table_one),
    Part("cohort", participants.count_table),
    Part("cohort", participants.missing_values),
    Part("cohort", survival.follow_up),
    Part("cohort", sample_size.table, SUPPLEMENT, "Sample size"),
    Part("cohort", participants.table_by_outcome, SUPPLEMENT, "Characteristics by outcome"),
    Part("performance", parts.overview),
    Part("performance", transport.update),
    Part("performance", figures.main_curves),
    Part("performance", figures.roc, SUPPLEMENT),
    Part("performance", transport.horizons),
    Part("performance", transport_figures.horizons, SUPPLEMENT, "Curves at the other horizons"),
    Part("performance", transport.sites),
    Part("performance", transport_figures.sites),
    Part("performance", transport.other_sites, SUPPLEMENT, "Heterogeneity in full"),
    Part("performance", transport.subgroups),
    Part("performance", transport_figures.subgroups, SUPPLEMENT),
    Part("performance", transport.other_subgroups, SUPPLEMENT, "Other methods' subgroups"),
    Part("performance", figures.comparisons, None, "The methods side by side"),
    Part("performance", figures.other_curves, None, "Curves under the other schemes"),
    Part("performance", parts.every_metric, SUPPLEMENT, "Every measure"),
    Part("performance", parts.differences, SUPPLEMENT, "Paired differences"),
    Part("performance", parts.supplementary, None, "How much these figures depend on the sample"),
    Part("performance", parts.optimism, SUPPLEMENT, "From apparent to corrected figures"),
    Part("selection", parts.kept_terms),
    Part("selection", figures.own_search),
    Part("selection", figures.stability, SUPPLEMENT),
    Part("selection", figures.other_searches, None, "The other methods' searches"),
    Part("selection", parts.searches, None, "The searches, as tables"),
    Part("model", parts.effects),
    Part("model", figures.effects),
    Part("model", parts.alternatives, SUPPLEMENT),
    Part("model", figures.importance, SUPPLEMENT, "Importance"),
    Part("model", survival.proportional_hazards, SUPPLEMENT, "Proportional hazards"),
    Part("model", parts.coefficients, SUPPLEMENT, "Coefficients"),
    Part("model", parts.equations, SUPPLEMENT),
    Part("model", parts.for_spreadsheets, None, "For a spreadsheet"),
    Part("model", parts.validated_score, SUPPLEMENT),
    Part("model", parts.unvalidated_score, None, "A bedside score"),
    Part("model", parts.other_effects, None, "Effects in the other final models"),
    Part("diagnostics", concerns.other_warnings, SUPPLEMENT),
    Part("diagnostics", figures.instability, SUPPLEMENT),
    Part("diagnostics", parts.diagnostics, SUPPLEMENT),
    Part("diagnostics", parts.fit_notes, None, "Notes that the fits made"),
    Part("methods", lambda results, _: methods_text.paragraphs(results)),
    Part("methods", lambda results, _: methods_text.settings(results), SUPPLEMENT, "Settings"),
    Part("tripod", tripod.checklist, SUPPLEMENT),
)

Outline = dict[str, list[tuple[Part, list[Block]]]]


def outline(results: Results, method: str | None, wanted: Iterable[Part] = PARTS) -> Outline:
    """The parts that have something to show, by section, with their figures drawn."""
    book, found = codebook(results), Outline()
    for part in wanted:
        blocks = [
            labelled_table(block, book).for_print() if isinstance(block, Table) else block
            for block in figures.drawn(part.make(results, method))
        ]
        if blocks:
            found.setdefault(part.section, []).append((part, blocks))
    return found
