"""The report as a Word document: a paper's Methods and Results, and a supplement."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from io import BytesIO
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Cm, Pt, RGBColor

from bayesel.report import reading
from bayesel.report.answer import Answer, answer, title
from bayesel.report.blocks import Block, Drawing, Heading, Lines
from bayesel.report.figures import plain_style
from bayesel.report.outline import BODY, PARTS, SECTIONS, SUPPLEMENT, Outline, outline
from bayesel.report.table import MOST_ROWS, Table
from bayesel.report.word_tables import add_table, element, pieces, xml_text
from bayesel.validation.results import Results

PAGE, MARGIN = (Cm(21), Cm(29.7)), Cm(2.2)
WIDTH, TALLEST = (PAGE[0] - 2 * MARGIN) / Pt(1), 600  # in points
DOTS_PER_INCH = 300
LARGEST_SCALE = 0.85  # at which two square figures fit on a page
FONT = "Times New Roman"
DEVELOPING = ("cohort", "selection", "model", "performance")
VALIDATING = ("cohort", "performance", "selection", "model")
# Each style's size, whether it is bold, the points before and after, and whether it stays with
# what follows. Those that Word lacks are added.
STYLES = {
    "Normal": (11, False, 0, 6, False),
    "Title": (16, True, 0, 12, True),
    "Heading 1": (14, True, 16, 6, True),
    "Heading 2": (12, True, 12, 4, True),
    "Heading 3": (11, True, 10, 4, True),
    "Caption": (10, False, 10, 4, True),
    "Figure Caption": (10, False, 2, 12, False),
    "Figure": (11, False, 10, 0, True),
    "Table Heading": (9, True, 2, 2, True),
    "Table Text": (9, False, 1.5, 1.5, True),
    "Table Text Breaking": (9, False, 1.5, 1.5, False),
    "Table Note": (9, False, 3, 10, False),
    "Table End": (1, False, 0, 0, False),
    "Equation": (9, False, 0, 6, False),
}


class Paper:
    """A document that is written from top to bottom. Text only ever enters it as text."""

    def __init__(self, name: str) -> None:
        self.document: Any = docx.Document()
        self._prefix, self._numbers = "", Counter[str]()
        section = self.document.sections[0]
        section.page_width, section.page_height = PAGE
        section.left_margin = section.right_margin = MARGIN
        section.top_margin = section.bottom_margin = MARGIN
        footer = section.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        _add_field(footer, "PAGE", "1")
        for style, look in STYLES.items():
            self._set_style(style, *look)
        self.document.styles["Equation"].font.name = "Courier New"
        self.document.styles["Figure"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
        for style in ("Figure Caption", "Equation"):
            self.document.styles[style].paragraph_format.keep_together = True
        about = self.document.core_properties
        about.title, about.author, about.comments = xml_text(name)[:255], "", ""
        about.created = about.modified = datetime.now(UTC)
        self.text(name, "Title")

    def _set_style(
        self, name: str, size: int, bold: bool, before: float, after: float, keep: bool
    ) -> None:
        styles = self.document.styles
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        for themed in style.element.xpath("w:rPr | w:pPr/w:pBdr"):
            themed.getparent().remove(themed)
        font, layout = style.font, style.paragraph_format
        font.name, font.size, font.bold, font.color.rgb = FONT, Pt(size), bold, RGBColor(0, 0, 0)
        layout.space_before, layout.space_after = Pt(before), Pt(after)
        layout.keep_with_next, layout.line_spacing = keep, 1.15 if name == "Normal" else 1

    def text(self, text: str, style: str = "Normal") -> Any:
        return self.document.add_paragraph(xml_text(text), style)

    def bullets(self, items: Iterable[str]) -> None:
        for item in items:
            self.text(item, "List Bullet")

    def begin_supplement(self) -> None:
        self.text("Supplement", "Heading 1").paragraph_format.page_break_before = True
        self._prefix = "S"

    def add(self, block: Block) -> None:
        if isinstance(block, str):
            self.text(block)
        elif isinstance(block, Heading):
            self.text(block.text, "Heading 3")
        elif isinstance(block, Lines):
            self.text("\n".join(block.lines), "Equation")
            if block.notes:
                self.text(" ".join(block.notes), "Table Note")
        elif isinstance(block, Table):
            self._table(block)
        elif isinstance(block, Drawing):
            self._drawing(block)

    def _caption(self, kind: str, subject: str, style: str) -> Any:
        """Numbered by a field, so that Word renumbers when the author moves or deletes one."""
        sequence = kind + self._prefix
        self._numbers[sequence] += 1
        paragraph = self.text("", style)
        paragraph.add_run(f"{kind} {self._prefix}", "Strong")
        _add_field(paragraph, f"SEQ {sequence} \\* ARABIC", str(self._numbers[sequence]), "Strong")
        paragraph.add_run(f". {xml_text(subject)}", "Strong")
        return paragraph

    def _table(self, table: Table) -> None:
        self._caption("Table", table.title, "Caption")
        shown = table.shown if table.exact else table.shown[:MOST_ROWS]
        for place, piece in enumerate(pieces(table, shown, WIDTH)):
            if place:
                self.text("", "Table Text Breaking")
                self.text("Continued", "Table Text")
            add_table(self.document, piece, WIDTH)
        note = table.note
        if len(shown) < len(table.shown):
            note += f" The first {len(shown)} of {len(table.shown):,} rows are shown."
        # An empty note of full height could make a blank last page.
        self.text(note, "Table Note" if note else "Table End")

    def _drawing(self, drawing: Drawing) -> None:
        width, height = 72 * drawing.plot.get_size_inches()
        scale, image = min(LARGEST_SCALE, WIDTH / width, TALLEST / height), BytesIO()
        drawing.plot.savefig(image, format="png", dpi=round(DOTS_PER_INCH * scale))
        picture = self.text("", "Figure").add_run().add_picture(image, Pt(scale * width))
        picture._inline.attrib.update({f"dist{side}": "0" for side in "TBLR"})
        picture._inline.docPr.set("descr", xml_text(drawing.title))
        caption = self._caption("Figure", f"{drawing.title}.", "Figure Caption")
        caption.add_run(f" {xml_text(drawing.caption)}")


def _add_field(paragraph: Any, code: str, shown: str, style: str | None = None) -> None:
    def run() -> Any:
        return paragraph.add_run("", style)._r

    element(run(), "fldChar", fldCharType="begin")
    element(run(), "instrText").text = code
    element(run(), "fldChar", fldCharType="separate")
    paragraph.add_run(shown, style)
    element(run(), "fldChar", fldCharType="end")


def _summary(paper: Paper, found: Answer) -> None:
    paper.text("Summary", "Heading 1")
    lists = [
        f"{f'For {outcome}' if outcome else 'The terms'}: {'; '.join(terms) or 'none'}."
        for outcome, terms in found.terms.items()
        if outcome or terms
    ]
    paper.text(" ".join([found.kept, *lists]))
    topics = {"Performance": found.performance, "Cautions": found.concerns}
    for heading, sentences in (topics | {"Comparison of methods": found.comparison}).items():
        if sentences:
            paper.text(heading, "Heading 3")
            paper.bullets(sentences)
    if found.reading:
        paper.text(found.reading, "Table Note")


def _blocks(found: Outline, section: str, place: str) -> list[Block]:
    return [b for part, blocks in found.get(section, ()) if part.paper == place for b in blocks]


def _sections(paper: Paper, found: Outline, sections: Iterable[str], place: str) -> None:
    for section in sections:
        if blocks := _blocks(found, section, place):
            paper.text(SECTIONS[section], "Heading 2")
            for block in blocks:
                paper.add(block)


def report_docx(results: Results, method: str | None = None) -> bytes:
    method = reading.featured(results, method)
    paper, opening, content = Paper(title(results)), answer(results, method), BytesIO()
    order = DEVELOPING if reading.developed(results) else VALIDATING
    with plain_style():
        found = outline(results, method, [part for part in PARTS if part.paper])
        _summary(paper, opening)
        paper.text("Methods", "Heading 1")
        for block in _blocks(found, "methods", BODY):
            paper.add(block)
        paper.text("Results", "Heading 1")
        _sections(paper, found, order, BODY)
        paper.begin_supplement()
        if opening.notes:
            paper.text("Notes on the data and the run", "Heading 2")
            paper.bullets(opening.notes)
        _sections(paper, found, dict.fromkeys([*order, *SECTIONS]), SUPPLEMENT)
    paper.document.save(content)
    return content.getvalue()
