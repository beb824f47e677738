"""Markdown as docx. HTML stays text, and no picture is fetched."""

import io
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, groupby, islice
from typing import Any, NamedTuple

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.table import CT_Tbl
from docx.shared import Cm, Pt, RGBColor
from docx.table import Table
from markdown_it.tree import SyntaxTreeNode as Node

from agent.writers.direction import runs_leftward, ways_of
from agent.writers.markdown_tree import parsed

NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
LINKED = re.compile(r"https?://|mailto:", re.IGNORECASE)
LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
TABLE_RULE = re.compile(r"\|\s*:?---|---:?\s*\|")
MONOSPACE = "Courier New"
INDENT_CM, MARGIN_CM = 0.75, 2.5
TEXT_WIDTH_CM = 21.59 - 2 * MARGIN_CM  # of the template's page; python-docx would seek it for each table
# Arabic and Hebrew have a bold and an italic of their own.
EMPHASES = {"strong": ("bold", "cs_bold"), "em": ("italic", "cs_italic"), "s": ("strike",)}

# What the model is told, with the first case of each.
PICTURE = "A .docx cannot hold pictures, so only the description of {} is in it. Tell the user."
LINKED_PICTURE = "A .docx cannot hold pictures, so {} is a link. Tell the user."
ADDRESS = "Only web and mail addresses become links, so the address {} is left out."
FORMULA = "LaTeX such as {} is printed as it was typed. Plain symbols, such as x², read better."
HTML = "HTML such as {} is printed as it was typed."
FOOTNOTE = "Footnotes have raised numbers, but their texts stand where you put them, not at the page's foot."
NO_TABLE = "The table with {} is printed as it was typed: its header needs as many cells as that line."
CONTROL = "Control characters such as {} are left out."


class Span(NamedTuple):
    text: str
    kind: str  # its node's
    marks: tuple[str, ...]  # the properties of a font that are set
    link: Any


def as_docx(markdown: str) -> tuple[bytes, str]:
    """The file, and what the model should know of it."""
    tree = parsed(markdown)
    writer = Writer(runs_leftward(_words(tree)))
    for node in tree.children:
        writer.block(node)
    return writer.saved(), " ".join(note.format(repr(case[:60])) for note, case in writer.notes.items())


class Writer:
    """python-docx searches all that came before to add a block, a link or a list. This keeps its place."""

    def __init__(self, leftward: bool) -> None:
        self.notes: dict[str, str] = {}
        self._leftward = leftward  # the way of text that has none of its own, such as a number
        self._document: Any = _blank_document()
        self._end = self._document.add_paragraph()
        self._numbering = self._document.part.numbering_part.element
        self._numbering_ids = count(len(self._numbering))  # above every id of the template
        self._link_ids: dict[str, str] = {}

    def saved(self) -> bytes:
        self._document.element.body.remove(self._end._p)
        self._document.save(out := io.BytesIO())
        return out.getvalue()

    def block(self, node: Node, depth: int = 0, style: str | None = None) -> None:
        match node.type:
            case "heading":
                self._fill(self._paragraph(f"Heading{node.tag[1]}"), node, self._way(node))
            case "paragraph":
                self._fill(self._paragraph(style, depth), node, self._way(node))
            case "fence" | "code_block":
                self._paragraph("Code", depth).add_run(self._printable(node.content.rstrip("\n")))
            case "definition":
                self._paragraph(style, depth).add_run(self._printable(node.content))
            case "blockquote":
                for child in node.children:
                    self.block(child, depth + 1, "Quote")
            case "bullet_list" | "ordered_list":
                self._list(node, depth + 1)
            case "table":
                self._table(node)
            case "hr":
                line = _element("bottom", val="single", sz=6, color="AAAAAA")
                self._paragraph()._p.get_or_add_pPr().append(_element("pBdr", line))

    def _way(self, node: Node) -> bool:
        return runs_leftward(_words(node), otherwise=self._leftward)

    def _paragraph(self, style_id: str | None = None, depth: int = 0) -> Any:
        """To set a style by its name takes ten times as long as the rest of a paragraph."""
        paragraph = self._end.insert_paragraph_before()
        paragraph._p.style = style_id
        if depth:
            paragraph.paragraph_format.left_indent = Cm(INDENT_CM * depth)
        return paragraph

    def _list(self, node: Node, depth: int) -> None:
        """Items keep the numbers that they were given, unless each repeats the first."""
        ordered = node.type == "ordered_list"
        leftward = self._way(node)
        numbered_singly = len({item.info for item in node.children}) > 1
        numbering_id = expected = 0
        for item in node.children:
            given = int(item.info or 1)
            if not numbering_id or (numbered_singly and given != expected):
                sign = f"%1{item.markup}" if ordered else "•–"[(depth - 1) % 2]
                numbering_id = self._new_numbering("decimal" if ordered else "bullet", sign, given, depth)
            expected = given + 1
            paragraph = self._paragraph("ListNumber" if ordered else "ListBullet")
            own = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            own.get_or_add_ilvl().val = 0
            own.get_or_add_numId().val = numbering_id
            for place, child in enumerate(item.children):
                if place == 0 and child.type == "paragraph":
                    self._fill(paragraph, child, leftward)
                else:
                    self.block(child, depth)

    def _new_numbering(self, form: str, sign: str, start: int, depth: int) -> int:
        """Each list has its own, or the second would go on from the first."""
        level = _element(
            "lvl",
            _element("start", val=start),
            _element("numFmt", val=form),
            _element("lvlText", val=sign),
            _element("pPr", _element("ind", left=Cm(INDENT_CM * depth).twips, hanging=Cm(INDENT_CM).twips)),
            ilvl=0,
        )
        number = next(self._numbering_ids)
        self._numbering.insert(0, _element("abstractNum", level, abstractNumId=number))
        self._numbering.append(_element("num", _element("abstractNumId", val=number), numId=number))
        return number

    def _table(self, node: Node) -> None:
        rows = [row for part in node.children for row in part.children]
        leftward = runs_leftward(_words(rows[0]), otherwise=self._leftward)
        element: Any = CT_Tbl.new_tbl(0, len(rows[0].children), Cm(TEXT_WIDTH_CM))
        element.tblStyle_val = "TableGrid"
        element.bidiVisual_val = leftward or None
        self._end._p.addprevious(element)
        table: Any = Table(element, self._document)
        for row in rows:
            for cell, content in zip(table.add_row().cells, row.children, strict=True):
                self._cell(cell.paragraphs[0], content, leftward)
        table.rows[0]._tr.get_or_add_trPr().append(_element("tblHeader"))  # it heads each page
        self._paragraph().paragraph_format.space_after = 0  # or two tables would merge

    def _cell(self, paragraph: Any, node: Node, table_leftward: bool) -> None:
        """A number runs rightward in any table, or its minus would follow it."""
        leftward = runs_leftward(_words(node))
        self._fill(paragraph, node, leftward, EMPHASES["strong"] if node.type == "th" else ())
        side = str(node.attrs.get("style", "")).removeprefix("text-align:")
        if leftward != table_leftward:  # to Word, left is where the paragraph starts
            side = {"": "right", "left": "right", "right": "left"}.get(side, side)
        if side:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.from_xml(side)

    def _fill(self, paragraph: Any, node: Node, leftward: bool, marks: tuple[str, ...] = ()) -> None:
        if leftward:
            paragraph._p.get_or_add_pPr().insert_element_before(_element("bidi"), "w:ind")
        spans = list(self._spans(node, marks, None))
        ways = iter(ways_of("".join(span.text for span in spans), leftward))
        for span in spans:
            start = 0
            for way, stretch in groupby(islice(ways, len(span.text))):
                end = start + len(list(stretch))
                _add_run(paragraph, span._replace(text=span.text[start:end]), way)
                start = end

    def _spans(self, parent: Node, marks: tuple[str, ...], link: Any) -> Iterator[Span]:
        for node in parent.children:
            own_marks = marks + EMPHASES.get(node.type, ())
            own_link = link
            if node.type in ("link", "image"):
                address = str(node.attrs.get("href") or node.attrs.get("src") or "")
                if link is None and LINKED.match(address):
                    own_link = self._link(address, str(node.attrs.get("title", "")))
                if node.type == "image":
                    self.notes.setdefault(PICTURE if own_link is link else LINKED_PICTURE, address)
                elif own_link is link:
                    self.notes.setdefault(ADDRESS, address)
            if node.children:
                yield from self._spans(node, own_marks, own_link)
            else:
                yield Span(self._printable(self._text(node)), node.type, own_marks, own_link)

    def _text(self, node: Node) -> str:
        """Of a node that has no children."""
        match node.type:
            case "softbreak" | "hardbreak":  # kept, as a letter's address needs
                return "\n"
            case "link" | "image":
                return str(node.attrs.get("href") or node.attrs.get("src") or "")[:200]
            case "html_inline" if LINE_BREAK.fullmatch(node.content):  # in a table there is no other way
                return "\n"
            case "html_inline":
                self.notes.setdefault(HTML, node.content)
            case "formula":
                self.notes.setdefault(FORMULA, node.content)
            case "footnote":
                self.notes.setdefault(FOOTNOTE, node.content)
            case "text" if TABLE_RULE.search(node.content):
                self.notes.setdefault(NO_TABLE, node.content)
        return node.content

    def _printable(self, text: str) -> str:
        if found := NOT_XML.search(text):
            self.notes.setdefault(CONTROL, found[0])
        return NOT_XML.sub("", text)

    def _link(self, address: str, title: str) -> Any:
        if address not in self._link_ids:
            self._link_ids[address] = f"link{len(self._link_ids)}"
            self._document.part.load_rel(RELATIONSHIP_TYPE.HYPERLINK, address, self._link_ids[address], True)
        link = _element("hyperlink", tooltip=self._printable(title)) if title else _element("hyperlink")
        link.set(qn("r:id"), self._link_ids[address])
        return link


def _blank_document() -> Any:
    document = docx.Document()
    about = document.core_properties
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    for section in document.sections:
        section.left_margin = section.right_margin = Cm(MARGIN_CM)
    code: Any = document.styles.add_style("Code", WD_STYLE_TYPE.PARAGRAPH)
    code.font.name = MONOSPACE
    code.font.size = Pt(9.5)
    code.paragraph_format.line_spacing = 1
    return document


def _words(node: Node) -> str:
    """Its prose, without code and addresses."""
    if node.children:
        return " ".join(map(_words, node.children))
    return re.sub(r"https?://\S+", "", node.content) if node.type == "text" else ""


def _add_run(paragraph: Any, span: Span, leftward: bool) -> None:
    run = paragraph.add_run(span.text)
    for mark in span.marks:
        setattr(run.font, mark, True)
    if leftward:
        run.font.rtl = True
    if span.kind == "code_inline":
        run.font.name = MONOSPACE
    elif span.kind == "footnote":
        run.font.superscript = True
    if span.link is not None:
        run.font.underline = True
        run.font.color.rgb = RGBColor(0x05, 0x63, 0xC1)
        span.link.append(run._r)
        paragraph._p.append(span.link)


def _element(tag: str, *children: Any, **attributes: Any) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    element.extend(children)
    return element
