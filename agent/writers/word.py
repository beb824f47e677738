"""Markdown as docx. HTML stays text, and no picture is fetched."""

import io
import re
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
LINKED = re.compile(r"https?://|mailto:", re.IGNORECASE)
MONOSPACE = "Courier New"
INDENT_CM, MARGIN_CM = 0.75, 2.5
TEXT_WIDTH_CM = 21.59 - 2 * MARGIN_CM  # of the template's page; python-docx would seek it for each table
EMPHASES = {"strong": "bold", "em": "italic", "s": "strike"}


def as_docx(markdown: str) -> bytes:
    document = docx.Document()
    about = document.core_properties
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    for section in document.sections:
        section.left_margin = section.right_margin = Cm(MARGIN_CM)
    code: Any = document.styles.add_style("Code", WD_STYLE_TYPE.PARAGRAPH)
    code.font.name, code.font.size = MONOSPACE, Pt(9.5)
    code.paragraph_format.line_spacing = 1
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    for node in Node(parser.parse(markdown)).children:
        _block(document, node)
    document.save(out := io.BytesIO())
    return out.getvalue()


def _block(document: Any, node: Node, depth: int = 0, style: str | None = None) -> None:
    match node.type:
        case "heading":
            _inline(_paragraph(document, f"Heading{node.tag[1]}"), node)
        case "paragraph" | "fence" | "code_block":
            prose = node.type == "paragraph"
            paragraph = _paragraph(document, style if prose else "Code")
            paragraph.paragraph_format.left_indent = Cm(INDENT_CM * depth)
            if prose:
                _inline(paragraph, node)
            else:
                paragraph.add_run(NOT_XML.sub("", node.content.rstrip("\n")))
        case "blockquote":
            for child in node.children:
                _block(document, child, depth + 1, "Quote")
        case "bullet_list" | "ordered_list":
            _list(document, node, depth + 1)
        case "table":
            _table(document, [row for part in node.children for row in part.children])
        case "hr":
            line = _element("bottom", val="single", sz=6, color="AAAAAA")
            document.add_paragraph()._p.get_or_add_pPr().append(_element("pBdr", line))


def _paragraph(document: Any, style_id: str | None) -> Any:
    """To set a style by its name takes ten times as long as the rest of a paragraph."""
    paragraph = document.add_paragraph()
    paragraph._p.style = style_id
    return paragraph


def _list(document: Any, node: Node, depth: int) -> None:
    """Each list has a numbering of its own, or the second would go on from the first."""
    ordered, numbering = node.type == "ordered_list", document.part.numbering_part.element
    indent = _element("ind", left=Cm(INDENT_CM * depth).twips, hanging=Cm(INDENT_CM).twips)
    level = _element(
        "lvl",
        _element("start", val=node.attrs.get("start", 1)),
        _element("numFmt", val="decimal" if ordered else "bullet"),
        _element("lvlText", val="%1." if ordered else "•–"[(depth - 1) % 2]),
        _element("pPr", indent),
        ilvl=0,
    )
    number = len(numbering)  # above every id so far; `add_num` would search for a free one
    numbering.insert(0, _element("abstractNum", level, abstractNumId=number))
    numbering.append(_element("num", _element("abstractNumId", val=number), numId=number))
    for item in node.children:
        paragraph = _paragraph(document, "ListNumber" if ordered else "ListBullet")
        own = paragraph._p.get_or_add_pPr().get_or_add_numPr()
        own.get_or_add_ilvl().val, own.get_or_add_numId().val = 0, number
        for place, child in enumerate(item.children):
            if place == 0 and child.type == "paragraph":
                _inline(paragraph, child)
            else:
                _block(document, child, depth)


def _table(document: Any, rows: list[Node]) -> None:
    table = document._body.add_table(0, len(rows[0].children), Cm(TEXT_WIDTH_CM))
    table._tbl.tblStyle_val = "TableGrid"
    for row in rows:
        for cell, node in zip(table.add_row().cells, row.children, strict=True):
            _inline(paragraph := cell.paragraphs[0], node, ("bold",) if node.type == "th" else ())
            if side := str(node.attrs.get("style", "")).removeprefix("text-align:"):
                paragraph.alignment = WD_ALIGN_PARAGRAPH.from_xml(side)
    table.rows[0]._tr.get_or_add_trPr().append(_element("tblHeader"))  # it heads each page
    document.add_paragraph().paragraph_format.space_after = 0  # or two tables would merge


def _inline(paragraph: Any, parent: Node, marks: tuple[str, ...] = (), link: Any = None) -> None:
    for node in parent.children:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        if link is None and LINKED.match(address):
            own = _element("hyperlink")
            own.set(qn("r:id"), paragraph.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, True))
            paragraph._p.append(own)
            _inline(paragraph, node, (*marks, "underline"), own)
        elif node.children:
            _inline(paragraph, node, (*marks, EMPHASES[node.type]) if node.type in EMPHASES else marks, link)
        elif text := "\n" if node.type.endswith("break") else node.token and node.content:
            # A line break is kept, as a letter's address needs. In a table it can only be written as a tag.
            text = re.sub(r"<br ?/?>", "\n", text) if node.type == "text" else text
            run = paragraph.add_run(NOT_XML.sub("", text))
            for mark in marks:
                setattr(run.font, mark, True)
            if node.type == "code_inline":
                run.font.name = MONOSPACE
            if link is not None:
                run.font.color.rgb = RGBColor(0x05, 0x63, 0xC1)
                link.append(run._r)


def _element(tag: str, *children: Any, **attributes: Any) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    element.extend(children)
    return element
