"""Reads saved web pages and e-books whole. What anydoc would pass over is first written into them as text."""

import re

from lxml import etree  # type: ignore[import-untyped]

from agent.documents import BadFile, anydoc_text
from agent.documents.css import LOOKS, looks_of, rules_of, style_of
from agent.documents.text_styles import around, aside, tick
from agent.documents.xml_package import Element, Package, become, enclose, resolve, zipped

KEPT_ATTRIBUTES = {"href", "alt", "colspan", "rowspan", "start", "type", "value", "reversed"}
ROWS = {"thead", "tbody", "tfoot", "tr"}
ALLOWED_CHILDREN = {
    "table": ROWS | {"caption"},
    "tr": {"td", "th"},
    "ul": {"li"},
    "ol": {"li"},
}  # and no text
ALLOWED_CHILDREN |= dict.fromkeys(ROWS - {"tr"}, ROWS)
BLOCK_TAGS = [
    "form",
    "fieldset",
    "legend",
    "address",
    "dialog",
    "hgroup",
    "noscript",
    "nav",
    "dl",
    "dt",
    "dd",
]
BLOCK_TAGS += ["section", "article", "aside", "main", "header", "footer", "figure", "figcaption", "center"]
BLOCK_TAGS += ["details", "summary"]
MAX_DEPTH = 100  # anydoc has a limit, which tags that are never closed soon reach
UNSEEN = ["title", "meta", "link", "script", "style", "template", "datalist", "rp"]
UNREAD = ["iframe", "video", "audio", "canvas", "embed", "object"]
UNWRITABLE = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(x0*1?[0-9a-f]|0*[12]?[0-9]|0*3[01]);", re.I
)
BOOK = {
    "META-INF/container.xml": '<container><rootfile full-path="book.opf"/></container>',
    "book.opf": '<package><item id="a" href="page.xhtml"/><itemref idref="a"/></package>',
}


def text(source: str) -> str:
    """Reads a page as a book of one chapter, since anydoc takes no bare HTML."""
    page = _parsed(source)
    title = " ".join((page.findtext("head/title") or "").split())
    body = anydoc_text.convert(zipped(BOOK | {"page.xhtml": _amended(page, "")}), "epub")
    return body if title in body or not body.strip() else f"{title}\n{body}"


def book(package: Package) -> str:
    locked = {resolve("", each.get("URI", "")) for each in package.xml("META-INF/encryption.xml").iter()}
    styles = " ".join(package.read(name).decode("latin-1") for name in package.parts if name.endswith(".css"))
    for root in package.xml("META-INF/container.xml").iter("{*}rootfile"):
        index = root.get("full-path", "")
        for item in package.xml(index).iter("{*}item"):
            name = resolve(index, item.get("href", ""))
            data = package.read(name) if "html" in item.get("media-type", "") else b""
            if not data:
                continue
            if name in locked:
                raise BadFile("encrypted")
            encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
            source = data.decode(encoding, "replace")
            # An HTML parser ignores the slash of <a/>, so such tags are closed in full.
            closed = re.sub(r"<(?!br\b)([\w:]+)([^<>]*)/>", r"<\1\2></\1>", source)
            package.replaced[name] = _amended(_parsed(closed), styles)
    return anydoc_text.convert(package.saved(), "epub")


def _parsed(source: str) -> Element:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # What follows the closing tags is shown by a browser too.
    source = re.sub(r"(?i)</(body|html)\s*>", "", UNWRITABLE.sub(" ", source))
    page = etree.fromstring(source.encode(), parser) if source.strip() else None
    if page is None:
        page = etree.Element("html")
    if page.find("body") is None:
        etree.SubElement(page, "body")
    return page


def _amended(page: Element, styles: str) -> bytes:
    """Rewrites a page as XHTML from which anydoc gets all that a browser would show."""
    rules = rules_of(page, styles)
    etree.strip_elements(page, *UNSEEN, with_tail=False)
    # The parser leaves in the head what it does not know, if <body> is not written.
    for head in page.findall("head"):
        body = page.find("body")
        head.tag = "div"
        head.tail = body.text
        body.text = None
        body.insert(0, head)
    for element in list(page.iter("input", "select", "textarea", "svg", "rt", *UNREAD)):
        become(element, "span", _visible_text(element))
    for element in page.iter(*BLOCK_TAGS):
        element.tag = "div"
    for table in page.xpath("//table[.//table]"):  # it lays out the page
        for part in [table, *table.xpath("*|*/tr|tr/*|*/tr/*")]:
            part.tag = "div"
    _repair_nesting(page)
    formulas = {each for formula in page.iter("math") for each in formula.iter()}
    for element in page.iter():
        if element.tag in LOOKS or element.attrib or element.tag in rules:
            style = style_of(element, rules)
            _mark(element, looks_of(element, style))
            _space_out(element, style.get("display", ""))
            _describe(element)
            _drop_attributes(element, in_formula=element in formulas)
        if not element.tag.isalnum():
            element.tag = "span"
    for box in list(page.iter("div", "li")):
        etree.SubElement(box, "p")  # anydoc runs a box into the next unless it holds a paragraph
    return bytes(etree.tostring(page, encoding="utf-8"))


def _describe(element: Element) -> None:
    """Writes out a picture that has no description, and what an abbreviation stands for."""
    if element.tag == "img" and not element.get("alt"):
        is_decoration = "" in element.values()  # as alt="" says
        become(element, "span", "" if is_decoration else anydoc_text.picture(None))
    elif element.tag == "abbr":
        enclose(element, "", aside("stands for", element.get("title", "")))


def _drop_attributes(element: Element, in_formula: bool) -> None:
    names = [name for name in element.attrib if name.isalpha() and name != "xmlns"]
    kept = {name: element.get(name) for name in names if name in KEPT_ATTRIBUTES or in_formula}
    element.attrib.clear()
    element.attrib.update(kept)


def _repair_nesting(page: Element) -> None:
    """Mends tables and lists as a browser does, since anydoc would drop what is misplaced in them."""
    depth = 0
    for event, element in etree.iterwalk(page, events=("start", "end")):
        depth += 1 if event == "start" else -1
        if event == "start" and depth > MAX_DEPTH and element.tag not in LOOKS:
            element.tag = "unwrapped"
            element.tail = f" {element.tail or ''}"
    for holder in page.iter(*ALLOWED_CHILDREN):
        allowed = ALLOWED_CHILDREN[holder.tag]
        for inner in holder:
            is_misplaced = inner.tag not in allowed and inner.tag not in ("ul", "ol")
            if is_misplaced and any(wrapped.tag in allowed for wrapped in inner):
                inner.tag = "unwrapped"
    etree.strip_tags(page, "unwrapped")
    for holder in list(page.iter(*ALLOWED_CHILDREN)):
        _move_out_strays(holder)


def _move_out_strays(holder: Element) -> None:
    """Moves what a table or a list may not hold into the list item before it, or in front of the whole."""
    whole = next(holder.iterancestors("table"), holder) if holder.tag in ROWS else holder
    strays = etree.Element("div")
    strays.text = " ".join(filter(None, [holder.text, *(inner.tail for inner in holder)]))
    previous = None
    for inner in list(holder):
        inner.tail = None
        if inner.tag in ALLOWED_CHILDREN[holder.tag]:
            previous = inner
        elif previous is not None and previous.tag == "li":
            previous.append(inner)
        else:
            strays.append(inner)
    if len(strays) or strays.text.strip():
        whole.addprevious(strays)


def _space_out(element: Element, display: str) -> None:
    """Adds spaces where a style sets elements apart, so that their figures do not run together."""
    if re.search(r"flex|grid|\brow\b", f"{display} {element.get('class')}"):
        for inner in element:
            inner.tail = f" {inner.tail or ''}"
    elif re.search("block|cell", display):
        element.text = f" {element.text or ''}"
        element.tail = f" {element.tail or ''}"


def _mark(element: Element, kinds: list[str | None]) -> None:
    if element.tag in ALLOWED_CHILDREN:
        for inner in element:
            _mark(inner, kinds)
    elif any(kinds) and element.tag not in ("html", "body"):
        enclose(element, *around(kinds))


def _visible_text(element: Element) -> str:
    """Returns the text that stands for a form control or an embedded object."""
    words = " ".join(element.itertext())
    match element.tag, element.get("type", "").lower():
        case "input", "checkbox" | "radio":
            return f" {tick(element.get('checked') is not None)} "
        case "input", "hidden" | "password":
            return ""
        case "input", _:
            return f" {element.get('value') or '[not filled in]'} "
        case "select", _:
            chosen = element.xpath(".//option[@selected]") or element.xpath("(.//option)[1]")
            return f" {', '.join(''.join(option.itertext()).strip() for option in chosen)} "
        case "textarea", _:
            return f" {words} "
        case "rt", _:
            return f"({words})"
        case "svg", _:
            return anydoc_text.picture(words) if words.strip() or element.find("image") is not None else ""
    return f" [{element.tag}, not shown] "
