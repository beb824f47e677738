"""OpenDocument texts and slides. What anydoc would pass over is first written into them as text."""

import re
from functools import cache
from typing import Literal

from agent.documents import anydoc_text
from agent.documents.office.pptx import heading
from agent.documents.text_styles import around, aside, marked, red, tick
from agent.documents.xml_package import Element, Package, attribute, become, beside, child, enclose, local

TEXT, DRAW = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("text", "drawing"))
PARAGRAPHS, SPAN = (f"{TEXT}p", f"{TEXT}h"), f"{TEXT}span"
UNCOLOURED = ("", "transparent", "#ffffff")
SHAPES = [
    DRAW + name for name in ("custom-shape", "rect", "ellipse", "polygon", "caption", "line", "connector")
]


def text(package: Package, kind: Literal["odt", "odp"]) -> str:
    content, shared = package.xml("content.xml"), package.xml("styles.xml")
    for root in (content, shared):
        _mark_styles(root, [*shared.iter("{*}style"), *root.iter("{*}style")])
    _mark_changes(content)
    for note in list(content.iter("{*}annotation")):
        said = aside("comment", _words(note), note.findtext("{*}creator"))
        _put(note, said)
    _fill_fields(content)
    for embedded in list(content.iter(f"{DRAW}object")):
        _chart(embedded, package.xml(beside("", f"{attribute(embedded, 'href')}/content.xml")))
    margins = {"header": "", "footer": ""}
    if kind == "odp":
        _label_slides(content)
    else:
        for shape in list(content.iter(*SHAPES)):
            _put(shape, aside("shape", _words(shape)))
        for side in margins:
            found = (each for each in shared.iterfind(".//{*}master-page/*") if local(each).startswith(side))
            margins[side] = "".join(dict.fromkeys(aside(side.title(), _words(each)) for each in found))
    lines = [margins["header"], anydoc_text.convert(package.saved(), kind), margins["footer"]]
    return "\n".join(line.strip() for line in lines if line)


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
            shift = looks.get("text-position", "0")
            font = looks.get("font-family") or re.sub(r"(?<=\w)\d$", "", looks.get("font-name", ""))
            link = element.find(f"{TEXT}a") is not None or element.getparent().tag == f"{TEXT}a"
            kinds = [
                "lowered"
                if shift.startswith(("sub", "-"))
                else None
                if re.match(r"0\b", shift)
                else "raised",
                "hidden" if looks.get("display") == "none" else None,
                "highlighted" if looks.get("background-color", "").lower() not in UNCOLOURED else None,
                "underlined" if looks.get("text-underline-style", "none") != "none" and not link else None,
                red(looks.get("color")),
                font.strip("'").lower(),
            ]
            enclose(element, *around(kinds))
    for section in root.iter(f"{TEXT}section"):
        if section.get(f"{TEXT}display") == "none":
            for paragraph in section.iter(*PARAGRAPHS):
                enclose(paragraph, *around(["hidden"]))


def _mark_changes(content: Element) -> None:
    regions = {attribute(region, "id"): region for region in content.iter(f"{TEXT}changed-region")}
    for mark in list(content.iter(f"{TEXT}change", f"{TEXT}change-start", f"{TEXT}change-end")):
        if (region := regions.get(attribute(mark, "change-id"))) is None or not len(region):
            continue
        kind = {"insertion": "inserted", "deletion": "deleted"}.get(local(region[0]))
        if local(mark) == "change":
            for about in region.iter("{*}change-info"):
                about.clear()
            _put(mark, marked(_words(region), kind))
        else:
            _put(mark, around([kind])[local(mark) == "change-end"])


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
        _put(place, said)
    for field in list(content.iter("{*}fieldmark")):
        values = [(attribute(each, "name"), attribute(each, "value") or "") for each in field]
        entries = [value for name, value in values if name == "Dropdown_ListEntry"]
        if "CHECKBOX" in (attribute(field, "type") or ""):
            _put(field, tick(("Checkbox_Checked", "true") in values))
        elif entries:
            _put(field, entries[min(int(dict(values).get("Dropdown_Selected", 0)), len(entries) - 1)])
    for field in list(content.iter(f"{TEXT}hidden-text")):
        hidden = attribute(field, "is-hidden") == "true"
        _put(field, marked(attribute(field, "string-value") or "", "hidden" if hidden else None))


def _chart(embedded: Element, source: Element) -> None:
    """A chart or a sheet is replaced by its cells."""
    if rows := list(source.iter("{*}table-row")):
        title = " ".join(_words(each) for each in source.iter("{*}title"))
        cells = (" | ".join(_words(cell) for cell in row).rstrip("| ") for row in rows)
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
            _box(link, aside("link", attribute(link, "href") or ""))
        page.insert(0, _box(page, heading(number, attribute(page, "style-name") in hidden)))
        _box(page, aside("Footer", footers.get(attribute(page, "use-footer-name"), "")))


def _put(element: Element, words: str) -> None:
    """In the element's place, be that in a line, among paragraphs or on a slide."""
    parent = element.getparent()
    if parent.tag in (f"{DRAW}page", f"{DRAW}g"):
        parent.replace(element, _box(parent, words))
    else:
        become(element, SPAN if parent.tag in (SPAN, f"{TEXT}a", *PARAGRAPHS) else f"{TEXT}p", words)


def _box(parent: Element, words: str) -> Element:
    return child(parent, f"{DRAW}frame", f"{DRAW}text-box", f"{TEXT}p", text=words)


def _words(root: Element) -> str:
    for gap in root.iter(f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break"):
        gap.text = " "
    for link in root.iter(f"{TEXT}a"):
        enclose(link, "", f" ({attribute(link, 'href')})")
    return " ".join("".join(paragraph.itertext()) for paragraph in root.iter(*PARAGRAPHS))
