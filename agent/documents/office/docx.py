"""Word files. What anydoc would pass over is first written into the document as text."""

from collections.abc import Iterable

from agent.documents import anydoc_text
from agent.documents.office import chart_data
from agent.documents.text_styles import FONTS, around, aside, marked, moved, red, tick
from agent.documents.xml_package import Element, Package, attribute, become, child, local, space

OFF = ("0", "false", "off", "none")
SHIFTS = {"superscript": "raised", "subscript": "lowered"}
CHANGES = {"ins": "inserted", "moveTo": "inserted", "del": "deleted", "moveFrom": "deleted"}
PRESERVE = "{http://www.w3.org/XML/1998/namespace}space"


def text(package: Package) -> str:
    main = package.main()
    word = _Word(package, main)
    chart_data.amend(package)
    for name in [main, *package.related(main, "footnotes"), *package.related(main, "endnotes")]:
        word.amend(package.xml(name))
    headers, footers = (
        dict.fromkeys(aside(kind.title(), word.beside(name)) for name in package.related(main, kind))
        for kind in ("header", "footer")
    )
    lines = [*headers, anydoc_text.convert(package.saved(), "docx"), *footers, *word.comments.values()]
    return "\n".join(line.strip() for line in lines if line)


class _Word:
    def __init__(self, package: Package, main: str) -> None:
        self.package, self.w = package, space(package.xml(main))
        self.styles = {
            style.get(f"{self.w}styleId"): style
            for name in package.related(main, "styles")
            for style in package.xml(name).iterchildren("{*}style")
        }
        self.known: dict[str | None, dict[str, str | None]] = {None: {}}
        self.comments: dict[str | None, str] = {}  # those that are not yet in their place
        for name in package.related(main, "comments"):
            for note in package.xml(name):
                said = self.beside(name, note)
                self.comments[attribute(note, "id")] = aside("comment", said, attribute(note, "author"))

    def beside(self, name: str, root: Element | None = None) -> str:
        """The text of a header, a footer or a comment."""
        root = self.package.xml(name) if root is None else root
        for copy in list(root.iter("{*}Fallback")):
            copy.clear()
        self.amend(root)
        for link in root.iter("{*}hyperlink"):
            if address := self.package.links(name).get(attribute(link, "id") or ""):
                self._run(link, f" ({address})")
        return "".join(map(_shown, root.iter("{*}t", "{*}p", "{*}tab", "{*}br", "{*}textpath", "{*}docPr")))

    def amend(self, root: Element) -> None:
        w = self.w
        for element in list(root.iter(f"{w}sym", f"{w}noBreakHyphen", f"{w}delText", f"{w}ruby")):
            self._text(element, _characters(element))
        for run in root.iter(f"{w}r"):
            if kinds := self._looks(run):
                self._mark(run, kinds)
        for change in list(root.iter(*(w + tag for tag in CHANGES))):
            for run in change.iter(f"{w}r"):
                self._mark(run, [CHANGES[local(change)]])
            change.tag = f"{w}ins"
        for prompt in root.iter(f"{w}showingPlcHdr"):
            if attribute(prompt, "val") not in OFF:
                for n, words in enumerate(prompt.getparent().getparent().iter(f"{w}t")):
                    words.text = "" if n else "[not filled in]"
        for field in list(root.iter(f"{w}ffData")):
            run = field.getparent().getparent()
            run.addprevious(self._run(run, _chosen(field)))
        for mark in list(root.iter(f"{w}commentReference")):
            run = mark.getparent()
            run.addnext(self._run(run, self.comments.pop(attribute(mark, "id"), "")))
        for shade in root.iterfind(f".//{w}tcPr/{w}shd"):  # in a plan, a colour may be all that a cell holds
            cell, fill = shade.getparent().getparent(), attribute(shade, "fill") or "auto"
            blank = all(local(each) not in ("t", "vMerge", "drawing") for each in cell.iter())
            if blank and fill.lower() not in ("auto", "ffffff") and local(cell[-1]) == "p":
                self._run(cell[-1], f"[shaded #{fill}]")
        for chunk in list(root.iter(f"{w}altChunk")):
            become(chunk, f"{w}p", "")
            self._run(chunk, "[An embedded document is left out here.]")
        for wrapper in list(root.iter(f"{w}sdt", f"{w}customXml")):  # around rows, anydoc would skip them
            if wrapper.getparent().tag == f"{w}tbl":
                for row in wrapper.xpath("*[local-name()='tr'] | */*[local-name()='tr']"):
                    wrapper.addprevious(row)

    def _looks(self, run: Element) -> list[str | None]:
        w, parent = self.w, run.getparent()
        paragraph = parent if parent.tag == f"{w}p" else next(run.iterancestors(f"{w}p"), parent)
        first = paragraph[0]
        style = first[0] if first.tag == f"{w}pPr" and len(first) else None
        looks = self._style(style.get(f"{w}val") if style is not None and style.tag == f"{w}pStyle" else None)
        if len(run) and run[0].tag == f"{w}rPr":
            own = _properties(run[0])
            looks = looks | self._style(own.get("rStyle")) | own
            if own.get("u", "none") != "none" and parent is paragraph:
                looks["underlined"] = "underlined"
        if not looks:
            return []
        font = (looks.get("rFonts") or "").lower()
        kinds = [
            SHIFTS.get(looks.get("vertAlign") or "")
            or moved(looks.get("position"), run.findtext(f"{w}t", "")),
            "hidden" if looks.get("vanish", "0") not in OFF else None,
            "highlighted" if looks.get("highlight", "none") not in OFF else None,
            font if font in FONTS else None,
            red(looks.get("color")),
            looks.get("underlined"),
        ]
        return [kind for kind in kinds if kind]

    def _style(self, name: str | None) -> dict[str, str | None]:
        if name not in self.known:
            self.known[name] = {}  # a style may be based on itself
            if (style := self.styles.get(name)) is not None:
                base = self._style(attribute(style.find("{*}basedOn"), "val"))
                self.known[name] = base | _properties(style.iterfind("{*}rPr/*"))
        return self.known[name]

    def _mark(self, run: Element, kinds: Iterable[str | None]) -> None:
        before, after = around(kinds)
        for words in run.iterchildren(f"{self.w}t"):
            words.text = f"{before}{words.text or ''}{after}"

    def _text(self, element: Element, words: str) -> None:
        become(element, f"{self.w}t", words)
        element.set(PRESERVE, "preserve")

    def _run(self, parent: Element, words: str) -> Element:
        run = child(parent, f"{self.w}r", f"{self.w}t")
        self._text(run[0], words)
        return run


def _properties(elements: Iterable[Element]) -> dict[str, str | None]:
    return {local(each): attribute(each, "ascii" if local(each) == "rFonts" else "val") for each in elements}


def _characters(element: Element) -> str:
    match local(element):
        case "sym":
            char, font = chr(int(attribute(element, "char") or "3f", 16)), attribute(element, "font") or ""
            unknown = font.lower() not in FONTS and not char.isprintable()
            return "[symbol]" if unknown else marked(max(char, " "), font.lower())
        case "ruby":
            base, reading = (
                "".join(element.find("{*}" + tag).itertext("{*}t")) for tag in ("rubyBase", "rt")
            )
            return f"{base}({reading})"
    return "-" if local(element) == "noBreakHyphen" else element.text or ""


def _chosen(field: Element) -> str:
    """The state of an old-style form field, which has no text of its own."""
    for state in ("{*}checkBox/{*}checked", "{*}checkBox/{*}default"):
        if (found := field.find(state)) is not None:
            return tick(attribute(found, "val") not in OFF)
    if entries := field.findall("{*}ddList/{*}listEntry"):
        picks = [attribute(field.find("{*}ddList/{*}" + tag), "val") for tag in ("result", "default")]
        return attribute(entries[min(int(picks[0] or picks[1] or 0), len(entries) - 1)], "val") or ""
    return "" if field.find("{*}checkBox") is None else tick(False)


def _shown(element: Element) -> str:
    match local(element):
        case "t":
            return element.text or ""
        case "textpath":
            return aside("watermark", element.get("string", ""))
        case "docPr":
            drawn = element.getparent().find(".//{*}blip") is not None
            return anydoc_text.picture(element.get("descr")) if drawn else ""
    return " "
