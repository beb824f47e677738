"""Saved web pages and e-books, whole. What anydoc would pass over is first written into them as text."""

import re
from collections import defaultdict

from lxml import etree  # type: ignore[import-untyped]

from agent.documents import BadFile, blocks
from agent.documents.marks import FONTS, around, aside, red, tick
from agent.documents.package import Element, Package, become, beside, enclose, zipped

LOOKS = {"sup": "raised", "sub": "lowered", "mark": "highlighted", "ins": "inserted", "u": "underlined"}
STYLES = {
    "hidden": r"display:none|visibility:hidden|(opacity|font-size):0[a-z]*(;|!|$)",
    "struck out": r"text-decoration[\w-]*:[^;]*line-through",
    "raised": r"vertical-align:super",
    "lowered": r"vertical-align:sub",
    "highlighted": r"background(-color)?:(yellow|#ff0|#ffff00)\b",
    "in red": r"(^|;)color:(red|#f00)\b",
}
KEPT = {"href", "alt", "colspan", "rowspan", "start", "type", "value", "reversed"}
HOLDS_NO_TEXT = {"table", "thead", "tbody", "tfoot", "tr", "ul", "ol"}
BOXES = ["form", "fieldset", "legend", "address", "dialog", "hgroup", "noscript", "nav"]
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
    body = blocks.convert(zipped(BOOK | {"page.xhtml": _amended(page, "")}), "epub")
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
                closed = re.sub(
                    r"<(?!br\b)([\w:]+)([^<>]*)/>", r"<\1\2></\1>", source
                )  # HTML ignores the slash
                package.replaced[name] = _amended(_parsed(closed), styles)
    return blocks.convert(package.saved(), "epub")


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
    rules = _rules(styles + " ".join(style.text or "" for style in page.iter("style")))
    etree.strip_elements(page, *UNSEEN, with_tail=False)
    for head in page.findall(
        "head"
    ):  # the parser leaves there what it does not know, if <body> is not written
        head.tag = "div"
        page.find("body").insert(0, head)
    for element in list(page.iter("input", "select", "textarea", "svg", "rt", *UNREAD)):
        become(element, "span", _shown(element))
    for element in page.iter(*BOXES):
        element.tag = "div"
    for table in page.xpath("//table[.//table]"):  # it lays out the page
        for part in [table, *table.xpath("*|*/tr|tr/*|*/tr/*")]:
            part.tag = "div"
    formulas = {each for formula in page.iter("math") for each in formula.iter()}
    for element in page.iter():
        if element.tag in LOOKS or element.attrib or element.tag in rules:
            _mark(element, _looks(element, rules))
            if element.tag == "img" and not element.get("alt"):
                become(element, "span", "" if "" in element.values() else blocks.picture(None))
            elif element.tag == "abbr":
                enclose(element, "", aside("stands for", element.get("title", "")))
            names = [name for name in element.attrib if name.isalpha() and name != "xmlns"]
            kept = {name: element.get(name) for name in names if name in KEPT or element in formulas}
            element.attrib.clear()
            element.attrib.update(kept)
        if not element.tag.isalnum():
            element.tag = "span"
    return bytes(etree.tostring(page, encoding="utf-8"))


def _rules(styles: str) -> dict[str, str]:
    """Those of a lone tag, class or id that hold on every screen."""
    styles = re.sub(r"(?s)/\*.*?\*/|@[^{};]*\{(?:[^{}]*\{[^{}]*\})*[^{}]*\}", "", styles)
    rules: dict[str, str] = defaultdict(str)
    for rule in styles.split("}"):
        selectors, _, declarations = rule.partition("{")
        for selector in selectors.split(","):
            rules[selector.strip()] += f";{declarations}"
    return dict(rules)


def _looks(element: Element, rules: dict[str, str]) -> list[str | None]:
    tag = element.tag
    names = ["", f"#{element.get('id')}", *(f".{name}" for name in element.get("class", "").split())]
    declared = [rules.get(prefix + name, "") for name in names for prefix in ("", tag) if prefix + name]
    pairs = (each.partition(":") for each in ";".join([*declared, element.get("style", "")]).split(";"))
    last = {name.strip().lower(): value.strip(" '\"").lower() for name, _, value in pairs if value}
    style = ";".join(f"{name}:{value}" for name, value in last.items())
    font = (last.get("font-family") or element.get("face", "")).partition(",")[0].strip("'\" ").lower()
    return [
        LOOKS.get(tag),
        "hidden" if element.get("hidden") is not None else None,
        font if font in FONTS else None,
        red(last.get("color") or element.get("color")),
        *(kind for kind, pattern in STYLES.items() if style and re.search(pattern, style)),
    ]


def _mark(element: Element, kinds: list[str | None]) -> None:
    if element.tag in HOLDS_NO_TEXT:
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
            return blocks.picture(words) if words.strip() or element.find("image") is not None else ""
    return f" [{element.tag}, not shown] "
