"""Reads OpenDocument texts and slides. What anydoc would pass over is first written into them as text."""

import re
from functools import cache
from typing import Literal

from agent.documents import anydoc_text
from agent.documents.office.pptx import heading
from agent.documents.text_styles import around, aside, marked, red, tick
from agent.documents.xml_package import Element, Package, attribute, become, child, enclose, local, resolve

TEXT, DRAW = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("text", "drawing"))
PARAGRAPHS = (f"{TEXT}p", f"{TEXT}h")
SPAN = f"{TEXT}span"
UNCOLOURED = ("", "transparent", "#ffffff")
SHAPES = [
    DRAW + name for name in ("custom-shape", "rect", "ellipse", "polygon", "caption", "line", "connector")
]


def text(package: Package, kind: Literal["odt", "odp"]) -> str:
    content = package.xml("content.xml")
    shared = package.xml("styles.xml")
    for root in (content, shared):
        _mark_styles(root, [*shared.iter("{*}style"), *root.iter("{*}style")])
    _mark_changes(content)
    for note in list(content.iter("{*}annotation")):
        said = aside("comment", _text_of(note), note.findtext("{*}creator"))
        _replace_by_text(note, said)
    _fill_fields(content)
    for embedded in list(content.iter(f"{DRAW}object")):
        _replace_by_cells(embedded, package.xml(resolve("", f"{attribute(embedded, 'href')}/content.xml")))
    margins = {"header": "", "footer": ""}
    if kind == "odp":
        _label_slides(content)
    else:
        for shape in list(content.iter(*SHAPES)):
            _replace_by_text(shape, aside("shape", _text_of(shape)))
        for side in margins:
            margins[side] = _margin(shared, side)
    lines = [margins["header"], anydoc_text.convert(package.saved(), kind), margins["footer"]]
    return "\n".join(line.strip() for line in lines if line)


def _margin(styles: Element, side: str) -> str:
    """Returns the distinct texts of the headers or of the footers."""
    found = [each for each in styles.iterfind(".//{*}master-page/*") if local(each).startswith(side)]
    return "".join(dict.fromkeys(aside(side.title(), _text_of(each)) for each in found))


def _mark_styles(root: Element, styles: list[Element]) -> None:
    named = {attribute(style, "name"): style for style in styles}

    @cache
    def properties(name: str | None, depth: int = 0) -> dict[str, str]:
        if name is None or name not in named or depth > 20:
            return {}
        own = named[name].find("{*}text-properties")
        found = {} if own is None else {key.rpartition("}")[2]: value for key, value in own.items()}
        return properties(attribute(named[name], "parent-style-name"), depth + 1) | found

    for element in root.iter(SPAN, *PARAGRAPHS):
        if looks := properties(element.get(f"{TEXT}style-name")):
            enclose(element, *around(_styles_of(element, looks)))
    for section in root.iter(f"{TEXT}section"):
        if section.get(f"{TEXT}display") == "none":
            for paragraph in section.iter(*PARAGRAPHS):
                enclose(paragraph, *around(["hidden"]))


def _styles_of(element: Element, properties: dict[str, str]) -> list[str | None]:
    """Returns an element's kinds of `text_styles`."""
    font = properties.get("font-family") or re.sub(r"(?<=\w)\d$", "", properties.get("font-name", ""))
    kinds = [font.strip("'").lower(), red(properties.get("color"))]
    position = properties.get("text-position", "0")
    if position.startswith(("sub", "-")):
        kinds.append("lowered")
    elif not re.match(r"0\b", position):
        kinds.append("raised")
    if properties.get("display") == "none":
        kinds.append("hidden")
    if properties.get("background-color", "").lower() not in UNCOLOURED:
        kinds.append("highlighted")
    is_link = element.find(f"{TEXT}a") is not None or element.getparent().tag == f"{TEXT}a"
    if properties.get("text-underline-style", "none") != "none" and not is_link:
        kinds.append("underlined")
    return kinds


def _mark_changes(content: Element) -> None:
    regions = {attribute(region, "id"): region for region in content.iter(f"{TEXT}changed-region")}
    for mark in list(content.iter(f"{TEXT}change", f"{TEXT}change-start", f"{TEXT}change-end")):
        region = regions.get(attribute(mark, "change-id"))
        if region is None or not len(region):
            continue
        kind = {"insertion": "inserted", "deletion": "deleted"}.get(local(region[0]))
        if local(mark) == "change":
            for about in region.iter("{*}change-info"):
                about.clear()
            _replace_by_text(mark, marked(_text_of(region), kind))
        else:
            opening, closing = around([kind])
            _replace_by_text(mark, closing if local(mark) == "change-end" else opening)


def _fill_fields(content: Element) -> None:
    controls = {attribute(each, "id"): each for each in content.iterfind(".//{*}form/*")}
    for place in list(content.iter(f"{DRAW}control")):
        control = controls.get(attribute(place, "control"))
        if control is None or local(control) == "checkbox":
            continue
        if local(control) == "radio":
            box = tick(attribute(control, "current-selected") == "true")
            said = f"{box} {attribute(control, 'label') or ''}"
        else:
            chosen = [each for each in control if attribute(each, "current-selected") == "true"]
            said = ", ".join(attribute(each, "label") or "" for each in chosen)
            said = said or attribute(control, "current-value") or attribute(control, "label") or ""
        _replace_by_text(place, said)
    for field in list(content.iter("{*}fieldmark")):
        values = [(attribute(each, "name"), attribute(each, "value") or "") for each in field]
        entries = [value for name, value in values if name == "Dropdown_ListEntry"]
        if "CHECKBOX" in (attribute(field, "type") or ""):
            _replace_by_text(field, tick(("Checkbox_Checked", "true") in values))
        elif entries:
            chosen_number = int(dict(values).get("Dropdown_Selected", 0))
            _replace_by_text(field, entries[min(chosen_number, len(entries) - 1)])
    for field in list(content.iter(f"{TEXT}hidden-text")):
        hidden = attribute(field, "is-hidden") == "true"
        _replace_by_text(field, marked(attribute(field, "string-value") or "", "hidden" if hidden else None))


def _replace_by_cells(embedded: Element, source: Element) -> None:
    """Replaces an embedded chart or sheet by the text of its cells."""
    if rows := list(source.iter("{*}table-row")):
        title = " ".join(_text_of(each) for each in source.iter("{*}title"))
        cells = (" | ".join(_text_of(cell) for cell in row).rstrip("| ") for row in rows)
        frame = embedded.getparent()
        del frame[:]
        box = child(frame, f"{DRAW}text-box")
        for line in [f"[Chart or sheet: {title}]" if title else "[Chart or sheet]", *cells]:
            child(box, f"{TEXT}p", text=line)


def _label_slides(content: Element) -> None:
    hidden = {
        attribute(look.getparent(), "name")
        for look in content.iter("{*}drawing-page-properties")
        if attribute(look, "visibility") == "hidden"
    }
    footers = {attribute(each, "name"): each.text or "" for each in content.iter("{*}footer-decl")}
    for number, page in enumerate(content.iter(f"{DRAW}page"), 1):
        for frame in page.iter(f"{DRAW}frame"):  # anydoc would put a title before the slide's number
            for key in [key for key, value in frame.items() if key.endswith("}class") and value == "title"]:
                del frame.attrib[key]
        for field in page.iter(f"{TEXT}page-number"):
            field.text = ""
        for link in list(page.iter(f"{DRAW}a")):
            link.tag = f"{DRAW}g"
            _add_text_box(link, aside("link", attribute(link, "href") or ""))
        page.insert(0, _add_text_box(page, heading(number, attribute(page, "style-name") in hidden)))
        _add_text_box(page, aside("Footer", footers.get(attribute(page, "use-footer-name"), "")))


def _replace_by_text(element: Element, words: str) -> None:
    """Puts words in an element's place, be that in a line, among paragraphs or on a slide."""
    parent = element.getparent()
    if parent.tag in (f"{DRAW}page", f"{DRAW}g"):
        parent.replace(element, _add_text_box(parent, words))
    else:
        become(element, SPAN if parent.tag in (SPAN, f"{TEXT}a", *PARAGRAPHS) else f"{TEXT}p", words)


def _add_text_box(parent: Element, words: str) -> Element:
    return child(parent, f"{DRAW}frame", f"{DRAW}text-box", f"{TEXT}p", text=words)


def _text_of(root: Element) -> str:
    for gap in root.iter(f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break"):
        gap.text = " "
    for link in root.iter(f"{TEXT}a"):
        enclose(link, "", f" ({attribute(link, 'href')})")
    return " ".join("".join(paragraph.itertext()) for paragraph in root.iter(*PARAGRAPHS))
