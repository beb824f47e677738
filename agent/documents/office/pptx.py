"""PowerPoint files. What anydoc would pass over is first written onto the slides as text."""

import re

from agent.documents import anydoc_text
from agent.documents.office import chart_data
from agent.documents.text_styles import around, aside, marked, red
from agent.documents.xml_package import Element, Package, attribute, child, local, space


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
        if (shapes := slide.find("{*}cSld/{*}spTree")) is None:
            continue
        for part in [name, *package.related(name, "notesSlide")]:
            _amend(package.xml(part), package.links(part, "/hyperlink"), on_slide=part == name)
        shapes.insert(0, _box(shapes, heading(number, hidden=slide.get("show") in ("0", "false"))))
        for part in package.related(name, "comments"):
            for note in package.xml(part).iter("{*}cm", "{*}reply"):
                said = [*note.iterfind("{*}text"), *note.iterfind("{*}txBody/{*}p")]
                words = " ".join("".join(each.itertext()) for each in said)
                _box(shapes, aside("comment", words, authors.get(note.get("authorId"))))
    chart_data.amend(package)
    behind = aside("Behind the slides", "; ".join(_backdrop(package, package.related(main, "slide"))))
    return f"{anydoc_text.convert(package.saved(), 'pptx')}\n{behind.strip()}"


def _backdrop(package: Package, slides: list[str]) -> list[str]:
    """The fixed text of the layouts and masters in use."""
    layouts = dict.fromkeys(name for slide in slides for name in package.related(slide, "slideLayout"))
    masters = dict.fromkeys(name for layout in layouts for name in package.related(layout, "slideMaster"))
    shapes = (shape for name in [*layouts, *masters] for shape in package.xml(name).iter("{*}sp"))
    lines = (line for shape in shapes if shape.find(".//{*}ph") is None for line in shape.iter("{*}p"))
    return list(filter(None, dict.fromkeys("".join(line.itertext("{*}t")).strip() for line in lines)))


def heading(number: int, hidden: bool) -> str:
    return f"[Slide {number}{', hidden in the show' * hidden}]"


def _amend(slide: Element, links: dict[str, str], on_slide: bool) -> None:
    for look in slide.iter("{*}rPr"):
        if (words := look.getparent().find(f"{space(look)}t")) is not None and words.text:
            symbols = r"\g<0>".join(around([_font(look, "sym")]))  # that font is for these characters alone
            words.text = marked(re.sub("[\uf000-\uf0ff]+", symbols, words.text), *_looks(look))
    for place in list(slide.iter("{*}ph")):
        if on_slide and place.get("type") in ("ftr", "dt"):
            place.getparent().remove(place)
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
            shape.addnext(_box(shape, said))


def _looks(look: Element) -> list[str | None]:
    shift = float(look.get("baseline", "0").rstrip("%"))
    return [
        "raised" if shift > 0 else "lowered" if shift < 0 else None,
        _font(look, "latin"),
        "highlighted" if look.find("{*}highlight") is not None else None,
        "underlined" if look.get("u", "none") != "none" and look.find("{*}hlinkClick") is None else None,
        red(attribute(look.find("{*}solidFill/{*}srgbClr"), "val")),
    ]


def _font(look: Element, script: str) -> str:
    return (attribute(look.find("{*}" + script), "typeface") or "").lower()


def _box(parent: Element, words: str) -> Element:
    p = space(parent)
    a = p.replace("presentationml", "drawingml")
    return child(parent, f"{p}sp", f"{p}txBody", f"{a}p", f"{a}r", f"{a}t", text=words)
