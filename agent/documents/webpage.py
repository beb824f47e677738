"""Saved web pages and e-books, whole. What anydoc would pass over is first written into them as text."""

import re

from lxml import etree  # type: ignore[import-untyped]

from agent.documents import BadFile, anydoc_text
from agent.documents.css import LOOKS, looks_of, rules_of, style_of
from agent.documents.text_styles import around, aside, tick
from agent.documents.xml_package import Element, Package, become, beside, enclose, zipped

KEPT = {"href", "alt", "colspan", "rowspan", "start", "type", "value", "reversed"}
ROWS = {"thead", "tbody", "tfoot", "tr"}
HOLDS = {"table": ROWS | {"caption"}, "tr": {"td", "th"}, "ul": {"li"}, "ol": {"li"}}  # and no text
HOLDS |= dict.fromkeys(ROWS - {"tr"}, ROWS)
BOXES = ["form", "fieldset", "legend", "address", "dialog", "hgroup", "noscript", "nav", "dl", "dt", "dd"]
BOXES += ["section", "article", "aside", "main", "header", "footer", "figure", "figcaption", "center"]
BOXES += ["details", "summary"]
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
    """A page is read as a book of one chapter."""
    page = _parsed(source)
    title = " ".join((page.findtext("head/title") or "").split())
    body = anydoc_text.convert(zipped(BOOK | {"page.xhtml": _amended(page, "")}), "epub")
    return body if title in body or not body.strip() else f"{title}\n{body}"


def book(package: Package) -> str:
    locked = {beside("", each.get("URI", "")) for each in package.xml("META-INF/encryption.xml").iter()}
    styles = " ".join(package.read(name).decode("latin-1") for name in package.parts if name.endswith(".css"))
    for root in package.xml("META-INF/container.xml").iter("{*}rootfile"):
        index = root.get("full-path", "")
        for item in package.xml(index).iter("{*}item"):
            name = beside(index, item.get("href", ""))
            if "html" in item.get("media-type", "") and (data := package.read(name)):
                if name in locked:
                    raise BadFile("encrypted")
                source = data.decode(
                    "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace"
                )
                # HTML ignores the slash.
                closed = re.sub(r"<(?!br\b)([\w:]+)([^<>]*)/>", r"<\1\2></\1>", source)
                package.replaced[name] = _amended(_parsed(closed), styles)
    return anydoc_text.convert(package.saved(), "epub")


def _parsed(source: str) -> Element:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # What follows the closing tags is shown by a browser too.
    source = re.sub(r"(?i)</(body|html)\s*>", "", UNWRITABLE.sub(" ", source))
    page = etree.fromstring(source.encode(), parser) if source.strip() else None
    page = etree.Element("html") if page is None else page
    if page.find("body") is None:
        etree.SubElement(page, "body")
    return page


def _amended(page: Element, styles: str) -> bytes:
    rules = rules_of(page, styles)
    etree.strip_elements(page, *UNSEEN, with_tail=False)
    # The parser leaves in the head what it does not know, if <body> is not written.
    for head in page.findall("head"):
        body = page.find("body")
        head.tag, head.tail, body.text = "div", body.text, None
        body.insert(0, head)
    for element in list(page.iter("input", "select", "textarea", "svg", "rt", *UNREAD)):
        become(element, "span", _shown(element))
    for element in page.iter(*BOXES):
        element.tag = "div"
    for table in page.xpath("//table[.//table]"):  # it lays out the page
        for part in [table, *table.xpath("*|*/tr|tr/*|*/tr/*")]:
            part.tag = "div"
    _straighten(page)
    formulas = {each for formula in page.iter("math") for each in formula.iter()}
    for element in page.iter():
        if element.tag in LOOKS or element.attrib or element.tag in rules:
            style = style_of(element, rules)
            _mark(element, looks_of(element, style))
            _space_out(element, style.get("display", ""))
            if element.tag == "img" and not element.get("alt"):
                become(element, "span", "" if "" in element.values() else anydoc_text.picture(None))
            elif element.tag == "abbr":
                enclose(element, "", aside("stands for", element.get("title", "")))
            names = [name for name in element.attrib if name.isalpha() and name != "xmlns"]
            kept = {name: element.get(name) for name in names if name in KEPT or element in formulas}
            element.attrib.clear()
            element.attrib.update(kept)
        if not element.tag.isalnum():
            element.tag = "span"
    for box in list(page.iter("div", "li")):
        etree.SubElement(box, "p")  # anydoc runs a box into the next unless it holds a paragraph
    return bytes(etree.tostring(page, encoding="utf-8"))


def _straighten(page: Element) -> None:
    """As a browser does. anydoc would drop what is misplaced in a table or a list."""
    depth = 0
    for event, element in etree.iterwalk(page, events=("start", "end")):
        depth += 1 if event == "start" else -1
        if event == "start" and depth > MAX_DEPTH and element.tag not in LOOKS:
            element.tag, element.tail = "unwrapped", f" {element.tail or ''}"
    for holder in page.iter(*HOLDS):
        for inner in holder:
            if inner.tag not in HOLDS[holder.tag] | {"ul", "ol"} and any(
                e.tag in HOLDS[holder.tag] for e in inner
            ):
                inner.tag = "unwrapped"
    etree.strip_tags(page, "unwrapped")
    for holder in list(page.iter(*HOLDS)):
        whole = next(holder.iterancestors("table"), holder) if holder.tag in ROWS else holder
        loose, item = etree.Element("div"), None
        loose.text = " ".join(filter(None, [holder.text, *(inner.tail for inner in holder)]))
        for inner in list(holder):
            inner.tail = None
            if inner.tag in HOLDS[holder.tag]:
                item = inner
            else:
                (item if item is not None and item.tag == "li" else loose).append(inner)
        if len(loose) or loose.text.strip():
            whole.addprevious(loose)


def _space_out(element: Element, display: str) -> None:
    """Figures that a style sets apart must not run together."""
    if re.search(r"flex|grid|\brow\b", f"{display} {element.get('class')}"):
        for inner in element:
            inner.tail = f" {inner.tail or ''}"
    elif re.search("block|cell", display):
        element.text, element.tail = f" {element.text or ''}", f" {element.tail or ''}"


def _mark(element: Element, kinds: list[str | None]) -> None:
    if element.tag in HOLDS:
        for inner in element:
            _mark(inner, kinds)
    elif any(kinds) and element.tag not in ("html", "body"):
        enclose(element, *around(kinds))


def _shown(element: Element) -> str:
    """What a control or an embedded thing shows."""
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
