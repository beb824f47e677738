"""Reads PowerPoint files. What anydoc would pass over is first written onto the slides as text."""

import re

from agent.documents import anydoc_text
from agent.documents.office import chart_data
from agent.documents.text_styles import aside, marked, red, shifted
from agent.documents.xml_package import Element, Package, attribute, child, local, namespace


def text(package: Package) -> str:
    main = package.main()
    authors = {
        author.get("id"): author.get("name")
        for name in package.related(main, "commentAuthors") + package.related(main, "authors")
        for author in package.xml(name)
    }
    slides = package.links(main)
    for number, entry in enumerate(package.xml(main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        name = next((slides.get(value, "") for key, value in entry.items() if key.endswith("}id")), "")
        slide = package.xml(name)
        shapes = slide.find("{*}cSld/{*}spTree")
        if shapes is None:
            continue
        for part in [name, *package.related(name, "notesSlide")]:
            _amend(package.xml(part), package.links(part, "/hyperlink"), on_slide=part == name)
        shapes.insert(0, _add_text_box(shapes, heading(number, hidden=slide.get("show") in ("0", "false"))))
        for part in package.related(name, "comments"):
            for note in package.xml(part).iter("{*}cm", "{*}reply"):
                said = [*note.iterfind("{*}text"), *note.iterfind("{*}txBody/{*}p")]
                words = " ".join("".join(each.itertext()) for each in said)
                _add_text_box(shapes, aside("comment", words, authors.get(note.get("authorId"))))
    chart_data.amend(package)
    behind = aside("Behind the slides", "; ".join(_backdrop(package, package.related(main, "slide"))))
    return f"{anydoc_text.convert(package.saved(), 'pptx')}\n{behind.strip()}"


def _backdrop(package: Package, slides: list[str]) -> list[str]:
    """Returns the fixed texts of the layouts and masters that the slides use."""
    layouts = dict.fromkeys(name for slide in slides for name in package.related(slide, "slideLayout"))
    masters = dict.fromkeys(name for layout in layouts for name in package.related(layout, "slideMaster"))
    shapes = (shape for name in [*layouts, *masters] for shape in package.xml(name).iter("{*}sp"))
    lines = (line for shape in shapes if shape.find(".//{*}ph") is None for line in shape.iter("{*}p"))
    return list(filter(None, dict.fromkeys("".join(line.itertext("{*}t")).strip() for line in lines)))


def heading(number: int, hidden: bool) -> str:
    return f"[Slide {number}, hidden in the show]" if hidden else f"[Slide {number}]"


def _amend(slide: Element, links: dict[str, str], on_slide: bool) -> None:
    for properties in slide.iter("{*}rPr"):
        words = properties.getparent().find(f"{namespace(properties)}t")
        if words is not None and words.text:
            # The font of symbols applies only to characters of the private use area.
            in_symbol_font = marked(r"\g<0>", _font(properties, "sym"))
            with_symbols = re.sub("[\uf000-\uf0ff]+", in_symbol_font, words.text)
            words.text = marked(with_symbols, *_styles_of(properties))
    for place in list(slide.iter("{*}ph")):
        if on_slide and place.get("type") in ("ftr", "dt"):
            place.getparent().remove(place)  # anydoc skips a footer or a date while it is a placeholder
    for about in list(slide.iter("{*}cNvPr")):
        shape = about.getparent().getparent()
        if about.get("hidden") in ("1", "true"):
            for words in shape.iter("{*}t"):
                words.text = marked(words.text or "", "hidden")
        said = aside("link", links.get(attribute(about.find("{*}hlinkClick"), "id") or "", ""))
        if local(shape) != "pic":
            said += aside("description", about.get("descr", ""))
        if any(local(each) in ("videoFile", "audioFile") for each in about.getparent().iter()):
            said += " [video or sound, not played]"
        if said and local(shape) != "spTree":
            shape.addnext(_add_text_box(shape, said))


def _styles_of(properties: Element) -> list[str | None]:
    shift = float(properties.get("baseline", "0").rstrip("%"))
    return [
        shifted(shift),
        _font(properties, "latin"),
        "highlighted" if properties.find("{*}highlight") is not None else None,
        "underlined"
        if properties.get("u", "none") != "none" and properties.find("{*}hlinkClick") is None
        else None,
        red(attribute(properties.find("{*}solidFill/{*}srgbClr"), "val")),
    ]


def _font(properties: Element, script: str) -> str:
    return (attribute(properties.find("{*}" + script), "typeface") or "").lower()


def _add_text_box(parent: Element, words: str) -> Element:
    p = namespace(parent)
    a = p.replace("presentationml", "drawingml")
    return child(parent, f"{p}sp", f"{p}txBody", f"{a}p", f"{a}r", f"{a}t", text=words)
