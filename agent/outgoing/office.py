"""What would fetch or run in the XML parts of a Word, Excel, PowerPoint or OpenDocument file."""

import io
import posixpath
import re
from collections.abc import Iterator, Mapping

from lxml import etree  # type: ignore[import-untyped]

from agent.documents.xml_package import PARSER, Element, attribute, local, namespace, resolve
from agent.outgoing import fields, markup
from agent.outgoing.findings import Finding, digest, is_local, is_plain_link
from agent.outgoing.formulas import reach_of

# The kinds of part that only hold content or looks, by the last word of their relationship's type.
# A package is a whole file, such as a chart's workbook, and is checked as one. So is the book of an
# externalLink, through its own relationship.
INERT_PARTS = frozenset(
    """officedocument core-properties extended-properties extendedproperties custom-properties thumbnail
    customxml customxmlprops classificationlabels theme themeoverride image hdphoto media audio video font
    hyperlink package printersettings chart chartex chartstyle chartcolorstyle chartusershapes drawing
    vmldrawing diagramdata diagramlayout diagramquickstyle diagramcolors diagramdrawing styles
    styleswitheffects settings websettings fonttable numbering header footer footnotes endnotes
    glossarydocument comments commentsextended commentsids commentsextensible people person threadedcomment
    worksheet chartsheet sharedstrings calcchain table sheetmetadata pivottable pivotcachedefinition
    pivotcacherecords slicer slicercache timeline timelinecache ctrlprop featurepropertybag richvaluerel
    rdrichvalue rdrichvaluestructure rdrichvaluetypes externallink slide slidelayout slidemaster notesslide
    notesmaster handoutmaster presprops viewprops tablestyles commentauthors authors tags""".split()  # noqa: SIM905
)
FORMULA_TAGS = (
    "f",
    "formula",
    "formula1",
    "formula2",
    "definedName",
    "calculatedColumnFormula",
    "totalsRowFormula",
    "FmlaLink",
    "FmlaRange",
    "FmlaPict",
    "FmlaTxbx",
)
# Each of these is a connection or a program, whatever part it is in.
ACTIVE_TAGS = ("ddeLink", "oleLink", "dbPr", "webPr", "textPr", "connectString", "saveThroughXslt")
LINK_TAG = re.compile(r"hyperlink|hlink")
PROGRAM_ACTION = re.compile(r"ppaction://(program|macro|ole)", re.IGNORECASE)

OPEN_DOCUMENT = re.compile(r"\{(urn:oasis:names:tc:opendocument|http://openoffice\.org/)")
OUTSIDE_PACKAGE = re.compile(r"^/|\.\./.")  # a bare ".." is the document that holds a chart
OPEN_DOCUMENT_ACTIVE = re.compile(
    r"script|module|event-listener|execute-macro|dde-.*|applet|plugin|floating-frame|database-.*|auto-reload"
    r"|connection-resource"
)


def in_part(name: str, parts: Mapping[str, bytes]) -> Iterator[Finding]:
    """It streams the part, since a sheet's tree would take twenty times its size."""
    tags = [f"{{*}}{tag}" for tag in ("row", *FORMULA_TAGS)]
    # Excel itself leaves <br> open in a legacy drawing.
    is_loose = name.endswith(".vml")
    source = io.BytesIO(parts[name])
    elements = etree.iterparse(source, tag=tags, resolve_entities=False, huge_tree=True, recover=is_loose)
    for _, element in elements:
        if local(element) != "row":
            yield from _in_formula(element)
        elif local(element.getroottree().getroot()) == "worksheet":
            element.clear()
    root = elements.root
    if namespace(root) in markup.WEB_NAMESPACES:
        yield from markup.in_tree(root)
        return
    yield from markup.in_doctype(root)
    if OPEN_DOCUMENT.match(root.tag):
        yield from _in_open_document(root)
        return
    for link in root.iter("{*}Relationship"):
        yield from _in_relationship(link, name, parts)
    yield from _links_that_need_no_click(root, name, parts)
    if local(root) != "sst":  # a workbook's strings are many, and hold no field
        yield from fields.in_word_part(root)
    for element in root.iter(*(f"{{*}}{tag}" for tag in ACTIVE_TAGS)):
        yield Finding(f"a connection ({local(element)})", " ".join(sorted(element.values())))
    for value in root.xpath(
        "//@*[local-name() = 'src' or local-name() = 'href' or local-name() = 'althref']"
    ):
        is_link = value.attrname == "href" and local(value.getparent()) not in ("imagedata", "fill", "stroke")
        if not (is_plain_link(value) if is_link else is_local(value)):
            yield Finding("a remote resource", str(value))
    for value in root.xpath("//@action"):
        if PROGRAM_ACTION.match(value):
            yield Finding("an action that starts a program", str(value))
    for value in root.xpath("//@val[local-name(..) = 'cfvo'] | //@textlink | //@fmlaLink | //@fmlaRange"):
        if reach := reach_of(value):
            yield Finding(f"a formula that {reach}:", str(value))


def _in_formula(element: Element) -> Iterator[Finding]:
    formula = "".join(element.itertext()) if len(element) else element.text or ""
    reach = reach_of(formula)
    if not reach:
        return
    cell = element.getparent().get("r", "")
    yield Finding(f"a formula that {reach}:", formula, cell)
    if cell and element.get("t") == "shared":
        # It stands for one formula in each cell of a range, and openpyxl saves each of those by itself.
        from openpyxl.formula.translate import Translator  # type: ignore[import-untyped]
        from openpyxl.utils import rows_from_range  # type: ignore[import-untyped]

        translator = Translator(f"={formula}", cell)
        for row in rows_from_range(element.get("ref", cell)):
            for other in row:
                yield Finding(f"a formula that {reach}:", translator.translate_formula(other)[1:], other)


def _in_relationship(link: Element, name: str, parts: Mapping[str, bytes]) -> Iterator[Finding]:
    kind = link.get("Type", "").rpartition("/")[2]
    target = link.get("Target", "")
    if kind == "hyperlink":
        if not is_plain_link(target):
            yield Finding("a link that is no web or mail address", target)
    elif link.get("TargetMode", "Internal") != "Internal" or not is_local(target):
        yield Finding(f"a link to an outside {kind[:40]}", target)
    elif kind.lower() not in INERT_PARTS:
        part = resolve(posixpath.dirname(name), target)  # name is FOLDER/_rels/PART.rels
        content = digest(parts[part]) if part in parts else target
        yield Finding(f"a part of the kind {kind[:40]}, which may run or load something,", content)


def _links_that_need_no_click(root: Element, name: str, parts: Mapping[str, bytes]) -> Iterator[Finding]:
    """A picture or a template may name a relationship that calls itself a hyperlink."""
    folder, file = posixpath.split(name)
    path = posixpath.join(folder, "_rels", f"{file}.rels").lower()
    targets = {
        link.get("Id"): link.get("Target", "")
        for other in parts
        if other.lower() == path
        for link in etree.fromstring(parts[other], PARSER)
        if link.get("Type", "").endswith("/hyperlink")
    }
    if not targets:
        return
    for value in root.xpath("//@*[contains(namespace-uri(), '/relationships') or local-name() = 'relid']"):
        if value in targets and not LINK_TAG.match(local(value.getparent())):
            yield Finding("a remote resource", targets[value])


def _in_open_document(root: Element) -> Iterator[Finding]:
    for element in root.iter(etree.Element):
        name = local(element)
        address = attribute(element, "href") or ""
        formula = attribute(element, "formula") if name == "table-cell" else attribute(element, "expression")
        if OPEN_DOCUMENT_ACTIVE.fullmatch(name):
            yield Finding(f"a macro or a connection ({name})", digest(etree.tostring(element, method="c14n")))
        elif name == "a":
            if not is_plain_link(address):
                yield Finding("a link that is no web or mail address", address)
        elif not is_local(address) or OUTSIDE_PACKAGE.search(address):
            yield Finding(f"a link to an outside file ({name})", address)
        if reach := reach_of(formula or ""):
            yield Finding(f"a formula that {reach}:", formula or "")
