"""Writes Markdown as a Word file. HTML stays text, and no picture is fetched."""

import io
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, groupby, islice
from typing import Any, NamedTuple
from unicodedata import bidirectional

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

from agent.writers.markdown_tree import parsed

NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
LINKED = re.compile(r"https?://|mailto:", re.IGNORECASE)
LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
TABLE_RULE = re.compile(r"\|\s*:?---|---:?\s*\|")
MONOSPACE = "Courier New"
INDENT_CM = 0.75
MARGIN_CM = 2.5
TEXT_WIDTH_CM = 21.59 - 2 * MARGIN_CM  # of the template's page; python-docx would seek it for each table
# Arabic and Hebrew have a bold and an italic of their own.
EMPHASES = {"strong": ("bold", "cs_bold"), "em": ("italic", "cs_italic"), "s": ("strike",)}

# What the model is told, with the first case of each.
PICTURE = (
    "send_file leaves pictures out, so only the description of {} is in the file. "
    "run_python can put one in, if it has python-docx. Otherwise tell the user."
)
LINKED_PICTURE = "send_file fetches no pictures, so {} is a link. Tell the user."
ADDRESS = "Only web and mail addresses become links, so the address {} is left out."
FORMULA = "LaTeX such as {} is printed as it was typed. Plain symbols, such as x², read better."
HTML = "HTML such as {} is printed as it was typed."
FOOTNOTE = "Footnotes have raised numbers, but their texts stand where you put them, not at the page's foot."
NO_TABLE = "The table with {} is printed as it was typed: its header needs as many cells as that line."
CONTROL = "Control characters such as {} are left out."


LETTERS = re.compile(r"[^\W\d_]+")
RIGHT_TO_LEFT = ("R", "AL")


class Span(NamedTuple):
    text: str
    kind: str  # the type of its node
    font_flags: tuple[str, ...]  # the properties of a font that are set
    link: Any


def as_docx(markdown: str) -> tuple[bytes, str]:
    """Returns the file's bytes, and what the model should know about the file."""
    tree = parsed(markdown)
    writer = Writer(_is_right_to_left(_prose(tree)))
    for node in tree.children:
        writer.block(node)
    return writer.saved(), " ".join(note.format(repr(case[:60])) for note, case in writer.notes.items())


class Writer:
    """Adds blocks to a document, in time that is linear in their number.

    To add a block, a link or a list, python-docx searches all that came before. So this class inserts before
    a last, empty paragraph, and counts the ids of links and lists itself. `rtl` stands for right to left.
    """

    def __init__(self, rtl: bool) -> None:
        self.notes: dict[str, str] = {}
        self._default_rtl = rtl  # for text that has no direction of its own, such as a number
        self._document: Any = _blank_document()
        self._end = self._document.add_paragraph()
        self._numbering = self._document.part.numbering_part.element
        self._numbering_ids = count(len(self._numbering))  # above every id of the template
        self._link_ids: dict[str, str] = {}

    def saved(self) -> bytes:
        self._document.element.body.remove(_xml_of(self._end))
        out = io.BytesIO()
        self._document.save(out)
        return out.getvalue()

    def block(self, node: Node, depth: int = 0, style: str | None = None) -> None:
        match node.type:
            case "heading":
                self._fill(self._paragraph(f"Heading{node.tag[1]}"), node, self._is_rtl(node))
            case "paragraph":
                self._fill(self._paragraph(style, depth), node, self._is_rtl(node))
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
                _xml_of(self._paragraph()).get_or_add_pPr().append(_element("pBdr", line))

    def _is_rtl(self, node: Node) -> bool:
        return _is_right_to_left(_prose(node), otherwise=self._default_rtl)

    def _paragraph(self, style_id: str | None = None, depth: int = 0) -> Any:
        """Adds a paragraph.

        The style is set by its id, since a look-up by name takes ten times as long as the rest.
        """
        paragraph = self._end.insert_paragraph_before()
        _xml_of(paragraph).style = style_id
        if depth:
            paragraph.paragraph_format.left_indent = Cm(INDENT_CM * depth)
        return paragraph

    def _list(self, node: Node, depth: int) -> None:
        """Adds a list. Items keep the numbers that they were given, unless all have the same number."""
        ordered = node.type == "ordered_list"
        rtl = self._is_rtl(node)
        numbered_singly = len({item.info for item in node.children}) > 1
        numbering_id = expected = 0
        for item in node.children:
            given = int(item.info or 1)
            if not numbering_id or (numbered_singly and given != expected):
                sign = f"%1{item.markup}" if ordered else "•–"[(depth - 1) % 2]
                numbering_id = self._new_numbering("decimal" if ordered else "bullet", sign, given, depth)
            expected = given + 1
            paragraph = self._paragraph("ListNumber" if ordered else "ListBullet")
            numbering = _xml_of(paragraph).get_or_add_pPr().get_or_add_numPr()
            numbering.get_or_add_ilvl().val = 0
            numbering.get_or_add_numId().val = numbering_id
            for place, child in enumerate(item.children):
                if place == 0 and child.type == "paragraph":
                    self._fill(paragraph, child, rtl)
                else:
                    self.block(child, depth)

    def _new_numbering(self, form: str, sign: str, start: int, depth: int) -> int:
        """Defines a numbering and returns its id. Lists that shared one would count on from each other."""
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
        rtl = _is_right_to_left(_prose(rows[0]), otherwise=self._default_rtl)
        element: Any = CT_Tbl.new_tbl(0, len(rows[0].children), Cm(TEXT_WIDTH_CM))
        element.tblStyle_val = "TableGrid"
        element.bidiVisual_val = rtl or None
        _xml_of(self._end).addprevious(element)
        table: Any = Table(element, self._document)
        for row in rows:
            for cell, content in zip(table.add_row().cells, row.children, strict=True):
                self._cell(cell.paragraphs[0], content, rtl)
        header_row = element.find(qn("w:tr"))
        header_row.get_or_add_trPr().append(_element("tblHeader"))  # it is repeated on each page
        self._paragraph().paragraph_format.space_after = 0  # or two tables would merge

    def _cell(self, paragraph: Any, node: Node, table_rtl: bool) -> None:
        """Fills a cell. A number runs left to right in any table, or its minus would follow it."""
        rtl = _is_right_to_left(_prose(node))
        self._fill(paragraph, node, rtl, EMPHASES["strong"] if node.type == "th" else ())
        side = str(node.attrs.get("style", "")).removeprefix("text-align:")
        if rtl != table_rtl:  # to Word, left is where the paragraph starts
            side = {"": "right", "left": "right", "right": "left"}.get(side, side)
        if side:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.from_xml(side)

    def _fill(self, paragraph: Any, node: Node, rtl: bool, font_flags: tuple[str, ...] = ()) -> None:
        if rtl:
            _xml_of(paragraph).get_or_add_pPr().insert_element_before(_element("bidi"), "w:ind")
        spans = list(self._spans(node, font_flags, None))
        directions = iter(_directions("".join(span.text for span in spans), rtl))
        for span in spans:
            # Word needs a run for each stretch of one direction.
            start = 0
            for run_rtl, characters in groupby(islice(directions, len(span.text))):
                end = start + len(list(characters))
                _add_run(paragraph, span._replace(text=span.text[start:end]), run_rtl)
                start = end

    def _spans(self, parent: Node, font_flags: tuple[str, ...], link: Any) -> Iterator[Span]:
        for node in parent.children:
            own_flags = font_flags + EMPHASES.get(node.type, ())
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
                yield from self._spans(node, own_flags, own_link)
            else:
                yield Span(self._printable(self._text(node)), node.type, own_flags, own_link)

    def _text(self, node: Node) -> str:
        """Returns the text of a node without children, and notes what will not look as it was meant."""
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


def _prose(node: Node) -> str:
    """Returns a node's text without its code and addresses."""
    if node.children:
        return " ".join(map(_prose, node.children))
    return re.sub(r"https?://\S+", "", node.content) if node.type == "text" else ""


def _add_run(paragraph: Any, span: Span, rtl: bool) -> None:
    run = paragraph.add_run(span.text)
    for flag in span.font_flags:
        setattr(run.font, flag, True)
    if rtl:
        run.font.rtl = True
    if span.kind == "code_inline":
        run.font.name = MONOSPACE
    elif span.kind == "footnote":
        run.font.superscript = True
    if span.link is not None:
        run.font.underline = True
        run.font.color.rgb = RGBColor(0x05, 0x63, 0xC1)
        span.link.append(run.font.element)
        _xml_of(paragraph).append(span.link)


def _xml_of(paragraph: Any) -> Any:
    """Returns a paragraph's w:p element, which python-docx offers only through the paragraph's format."""
    return paragraph.paragraph_format.element


def _element(tag: str, *children: Any, **attributes: Any) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    element.extend(children)
    return element


def _is_right_to_left(text: str, *, otherwise: bool = False) -> bool:
    """Whether most words run right to left. Word does not find that out by itself.

    The first word cannot decide, since an Arabic sentence may well open with a Latin name.
    """
    words = LETTERS.findall(text)
    rtl_count = sum(bidirectional(word[0]) in RIGHT_TO_LEFT for word in words)
    ltr_count = len(words) - rtl_count
    if rtl_count == ltr_count:
        return otherwise
    return rtl_count > ltr_count


def _directions(text: str, paragraph_rtl: bool) -> list[bool]:
    """Says for each character of a paragraph whether it runs right to left."""
    directions = [paragraph_rtl] * len(text)
    if not paragraph_rtl and text.isascii():
        return directions
    # Each character is L or R for a letter, N for a digit, M for a vowel sign, and otherwise a dot.
    classes = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "NSM": "M"}
    kinds = "".join(classes.get(bidirectional(character), ".") for character in text)
    opposite_stretch = "L(?:[^R]*[LN])?M*" if paragraph_rtl else "R(?:[^L]*[RN])?M*"
    for found in re.finditer(opposite_stretch, kinds):
        directions[found.start() : found.end()] = [not paragraph_rtl] * len(found[0])
    return directions
