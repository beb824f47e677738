"""Reads Word files. What anydoc would pass over is first written into the document as text."""

from collections.abc import Iterable

from agent.documents import anydoc_text
from agent.documents.office import chart_data
from agent.documents.text_styles import FONTS, around, aside, marked, moved, red, tick
from agent.documents.xml_package import Element, Package, attribute, become, child, local, namespace

OFF = ("0", "false", "off", "none")
SHIFTS = {"superscript": "raised", "subscript": "lowered"}
CHANGES = {"ins": "inserted", "moveTo": "inserted", "del": "deleted", "moveFrom": "deleted"}
PRESERVE = "{http://www.w3.org/XML/1998/namespace}namespace"


def text(package: Package) -> str:
    main = package.main()
    amender = _Amender(package, main)
    chart_data.amend(package)
    for name in [main, *package.related(main, "footnotes"), *package.related(main, "endnotes")]:
        amender.amend(package.xml(name))

    def margins(kind: str) -> list[str]:
        texts = [aside(kind.title(), amender.side_text(name)) for name in package.related(main, kind)]
        return list(dict.fromkeys(texts))

    headers = margins("header")
    footers = margins("footer")
    lines = [*headers, anydoc_text.convert(package.saved(), "docx"), *footers, *amender.comments.values()]
    return "\n".join(line.strip() for line in lines if line)


class _Amender:
    """Rewrites the parts of one document. `w` is its namespace, in braces."""

    def __init__(self, package: Package, main: str) -> None:
        self.package = package
        self.w = namespace(package.xml(main))
        self.styles = {
            style.get(f"{self.w}styleId"): style
            for name in package.related(main, "styles")
            for style in package.xml(name).iterchildren("{*}style")
        }
        self.style_cache: dict[str | None, dict[str, str | None]] = {None: {}}
        self.comments: dict[str | None, str] = {}  # those that are not yet in their place
        for name in package.related(main, "comments"):
            for note in package.xml(name):
                said = self.side_text(name, note)
                self.comments[attribute(note, "id")] = aside("comment", said, attribute(note, "author"))

    def side_text(self, name: str, root: Element | None = None) -> str:
        """Returns the text of a header, a footer or a comment."""
        if root is None:
            root = self.package.xml(name)
        for copy in list(root.iter("{*}Fallback")):
            copy.clear()
        self.amend(root)
        for link in root.iter("{*}hyperlink"):
            if address := self.package.links(name).get(attribute(link, "id") or ""):
                self._add_run(link, f" ({address})")
        return "".join(
            map(_visible_text, root.iter("{*}t", "{*}p", "{*}tab", "{*}br", "{*}textpath", "{*}docPr"))
        )

    def amend(self, root: Element) -> None:
        w = self.w
        for element in list(root.iter(f"{w}sym", f"{w}noBreakHyphen", f"{w}delText", f"{w}ruby")):
            self._replace_by_text(element, _characters(element))
        for run in root.iter(f"{w}r"):
            if kinds := self._styles_of(run):
                self._mark(run, kinds)
        for change in list(root.iter(*(w + tag for tag in CHANGES))):
            for run in change.iter(f"{w}r"):
                self._mark(run, [CHANGES[local(change)]])
            change.tag = f"{w}ins"  # anydoc shows what is inserted
        self._write_form_fields(root)
        self._place_comments(root)
        self._name_shaded_cells(root)
        for chunk in list(root.iter(f"{w}altChunk")):
            become(chunk, f"{w}p", "")
            self._add_run(chunk, "[An embedded document is left out here.]")
        self._unwrap_rows(root)

    def _write_form_fields(self, root: Element) -> None:
        w = self.w
        for prompt in root.iter(f"{w}showingPlcHdr"):
            if attribute(prompt, "val") not in OFF:
                for n, words in enumerate(prompt.getparent().getparent().iter(f"{w}t")):
                    words.text = "" if n else "[not filled in]"
        for field in list(root.iter(f"{w}ffData")):
            run = field.getparent().getparent()
            run.addprevious(self._add_run(run, _form_field_state(field)))

    def _place_comments(self, root: Element) -> None:
        for reference in list(root.iter(f"{self.w}commentReference")):
            run = reference.getparent()
            comment = self.comments.pop(attribute(reference, "id"), "")
            run.addnext(self._add_run(run, comment))

    def _name_shaded_cells(self, root: Element) -> None:
        """Writes the colour into an empty cell. In a plan, a colour may be all that a cell holds."""
        for shade in root.iterfind(f".//{self.w}tcPr/{self.w}shd"):
            cell = shade.getparent().getparent()
            fill = attribute(shade, "fill") or "auto"
            blank = all(local(each) not in ("t", "vMerge", "drawing") for each in cell.iter())
            if blank and fill.lower() not in ("auto", "ffffff") and local(cell[-1]) == "p":
                self._add_run(cell[-1], f"[shaded #{fill}]")

    def _unwrap_rows(self, root: Element) -> None:
        """Moves a table's rows out of content controls, in which anydoc would skip them."""
        for wrapper in list(root.iter(f"{self.w}sdt", f"{self.w}customXml")):
            if wrapper.getparent().tag == f"{self.w}tbl":
                for row in wrapper.xpath("*[local-name()='tr'] | */*[local-name()='tr']"):
                    wrapper.addprevious(row)

    def _styles_of(self, run: Element) -> list[str | None]:
        """Returns a run's kinds of `text_styles`, from its paragraph's style, its own and its properties."""
        w = self.w
        parent = run.getparent()
        paragraph = parent if parent.tag == f"{w}p" else next(run.iterancestors(f"{w}p"), parent)
        first = paragraph[0]
        style_name = None
        if first.tag == f"{w}pPr" and len(first) and first[0].tag == f"{w}pStyle":
            style_name = first[0].get(f"{w}val")
        looks = self._style_properties(style_name)
        if len(run) and run[0].tag == f"{w}rPr":
            own = _properties(run[0])
            looks = looks | self._style_properties(own.get("rStyle")) | own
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

    def _style_properties(self, name: str | None) -> dict[str, str | None]:
        if name not in self.style_cache:
            self.style_cache[name] = {}  # a style may be based on itself
            style = self.styles.get(name)
            if style is not None:
                base = self._style_properties(attribute(style.find("{*}basedOn"), "val"))
                self.style_cache[name] = base | _properties(style.iterfind("{*}rPr/*"))
        return self.style_cache[name]

    def _mark(self, run: Element, kinds: Iterable[str | None]) -> None:
        before, after = around(kinds)
        for words in run.iterchildren(f"{self.w}t"):
            words.text = f"{before}{words.text or ''}{after}"

    def _replace_by_text(self, element: Element, words: str) -> None:
        become(element, f"{self.w}t", words)
        element.set(PRESERVE, "preserve")

    def _add_run(self, parent: Element, words: str) -> Element:
        run = child(parent, f"{self.w}r", f"{self.w}t")
        self._replace_by_text(run[0], words)
        return run


def _properties(elements: Iterable[Element]) -> dict[str, str | None]:
    return {local(each): attribute(each, "ascii" if local(each) == "rFonts" else "val") for each in elements}


def _characters(element: Element) -> str:
    """Returns the text of a symbol, a ruby annotation, a hyphen or deleted words."""
    match local(element):
        case "sym":
            char = chr(int(attribute(element, "char") or "3f", 16))
            font = attribute(element, "font") or ""
            unknown = font.lower() not in FONTS and not char.isprintable()
            return "[symbol]" if unknown else marked(max(char, " "), font.lower())
        case "ruby":
            base, reading = (
                "".join(element.find("{*}" + tag).itertext("{*}t")) for tag in ("rubyBase", "rt")
            )
            return f"{base}({reading})"
    return "-" if local(element) == "noBreakHyphen" else element.text or ""


def _form_field_state(field: Element) -> str:
    """Returns the box or the chosen entry of an old-style form field, which has no text of its own."""
    for state in ("{*}checkBox/{*}checked", "{*}checkBox/{*}default"):
        found = field.find(state)
        if found is not None:
            return tick(attribute(found, "val") not in OFF)
    if entries := field.findall("{*}ddList/{*}listEntry"):
        result = attribute(field.find("{*}ddList/{*}result"), "val")
        default = attribute(field.find("{*}ddList/{*}default"), "val")
        chosen = min(int(result or default or 0), len(entries) - 1)
        return attribute(entries[chosen], "val") or ""
    return "" if field.find("{*}checkBox") is None else tick(False)


def _visible_text(element: Element) -> str:
    match local(element):
        case "t":
            return element.text or ""
        case "textpath":
            return aside("watermark", element.get("string", ""))
        case "docPr":
            drawn = element.getparent().find(".//{*}blip") is not None
            return anydoc_text.picture(element.get("descr")) if drawn else ""
    return " "
