"""What would fetch or run in HTML, Markdown, SVG and other XML.

An element that is not in ACTIVE_ELEMENTS can do so only through a handler, an address or a style. So every
attribute is taken for one of those, unless it is known to hold mere words.
"""

import html
import re
import sys
from collections.abc import Iterable, Iterator

from lxml import etree  # type: ignore[import-untyped]

from agent.documents.xml_package import Element, local, namespace
from agent.errors import ToolError
from agent.outgoing.findings import Finding, digest, is_local, is_plain_link

ACTIVE_ELEMENTS = ("iframe", "frame", "fencedframe", "portal", "object", "embed", "applet", "base", "link")
WORDS = re.compile(
    r"alt|title|class|id|name|value|label|placeholder|content|cite|abbr|summary|property|download|pattern"
    r"|item(type|id|prop)|xmlns|requiredfeatures|(data|aria)-.*|(?!xlink:|xml:|[vo]:).*:.*"
)
INERT_HEADERS = ("content-type", "content-language", "content-style-type", "x-ua-compatible")
# Parsers disagree on where comments, noscript and the like end. So this finds a tag wherever one could begin.
ATTRIBUTE = re.compile(
    r"""[ \t\n\f\r/]*+ ( [^ \t\n\f\r/>] [^ \t\n\f\r/>=]*+ )
    (?: [ \t\n\f\r]*+ = [ \t\n\f\r]*+ (?: "([^"]*+)" | '([^']*+)' | ([^ \t\n\f\r>]*+) ) )?""",
    re.VERBOSE,
)
TAG = re.compile(rf"<(?= ( [a-zA-Z] [^ \t\n\f\r/>]*+ ) ( (?:{ATTRIBUTE.pattern})* ) )", re.VERBOSE)
MAX_READINGS = 10  # of the whole text. Tags within tags are read again, which would take quadratic time
STYLE_WRAPPER = re.compile(r"\A\s*(/\*\s*)?(<!\[CDATA\[|<!--(?=[^<>]*+>?\s*\Z|\s[^<]*-->\s*\Z))")
CSS_ESCAPE = re.compile(r"\\(?:([\da-fA-F]{1,6})\s?|(.))", re.S)
CSS_ADDRESS = re.compile(r"""(?:url|src)\((?=\s*["']?([^)]*))""", re.IGNORECASE)
CSS_ACTIVE = re.compile(r"(@import|image-set\(|expression\()[^;]*", re.IGNORECASE)

WEB_NAMESPACES = ("{http://www.w3.org/1999/xhtml}", "{http://www.w3.org/2000/svg}")
MATHML = "{http://www.w3.org/1998/Math/MathML}"
ADDRESS_NAMESPACES = ("{http://www.w3.org/1999/xlink}", "{http://www.w3.org/XML/1998/namespace}")
OFFICE_NAMESPACE = re.compile(
    r"schemas-microsoft-com:office|microsoft\.com/office|:opendocument:|ns\.adobe\.com/x"
)
KNOWN_DOCTYPE = re.compile(r"https?://www\.(w3\.org|apple\.com)/")  # programs have these built in


def in_markdown(text: str) -> Iterator[Finding]:
    from markdown_it import MarkdownIt

    class Trusting(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return True

    renderer = Trusting("commonmark", {"maxNesting": sys.getrecursionlimit()}).enable("table")
    # CommonMark drops a footnote as an unused link, and many programs show it.
    for reading in dict.fromkeys([text, text.replace("[^", "\\[^")]):
        yield from in_html(renderer.render(reading))


def in_html(text: str) -> Iterator[Finding]:
    if found := re.search("[\0\x1b]", text):
        yield Finding("a control character, which can hide markup,", found[0])
    unread = MAX_READINGS * len(text)
    for tag in TAG.finditer(text):
        name = tag[1].lower()
        attributes = [
            (key.lower(), html.unescape("".join(forms))) for key, *forms in ATTRIBUTE.findall(tag[2])
        ]
        body = ""
        if name in ("script", "style"):
            end = re.compile(rf"</{name}[ \t\n\f\r/>]|\Z", re.IGNORECASE).search(text, tag.end(2))
            assert end
            body = text[tag.end(2) : end.start()].partition(">")[2]
        unread -= len(tag[1]) + len(tag[2]) + len(body)
        if unread < 0:
            raise ToolError("many of its tags are left open")
        if name == "style":
            # Within an svg element, a style is read as markup.
            if "<!" in STYLE_WRAPPER.sub("", body):
                yield Finding("markup inside a style", body)
            yield from _in_style(html.unescape(re.sub(r"<[^<>]*>|\]\]>", "", body)))
        yield from _in_element(name, attributes, body)


def in_xml(data: bytes) -> Iterator[Finding]:
    # A browser acts on all that comes before an error.
    root = etree.fromstring(data, etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True))
    return in_tree(root) if root is not None else iter(())


def in_tree(root: Element) -> Iterator[Finding]:
    yield from in_doctype(root)
    for instruction in root.xpath("//processing-instruction()[name() != 'xpacket']"):
        yield Finding("an instruction to the program that opens it", str(instruction))
    if OFFICE_NAMESPACE.search(namespace(root)):
        yield Finding("an Office or PDF document as bare XML", digest(etree.tostring(root)))
    for element in root.iter(etree.Element):
        name = local(element).lower()
        if namespace(element) in (*WEB_NAMESPACES, MATHML):
            body = "".join(element.xpath("text()")) if name in ("script", "style") else ""
            yield from _in_element(name, _web_attributes(element), body)
        elif namespace(element) == "{http://www.w3.org/2001/XInclude}":
            yield Finding("an included file", element.get("href", ""))
        elif name == "href" and "kml" in namespace(element) and not is_local(element.text or ""):
            yield Finding("a remote resource", element.text)


def in_doctype(root: Element) -> Iterator[Finding]:
    tree = root.getroottree()
    address = tree.docinfo.system_url or ""
    if not is_local(address) and not KNOWN_DOCTYPE.match(address):
        yield Finding("a remote DTD", address)
    if tree.docinfo.doctype:
        declarations = re.findall(r"<!(?:ENTITY|ATTLIST)[^\n]*", etree.tostring(tree, encoding=str))
        yield from (Finding("a declaration, which can hide markup,", each) for each in declarations)


def _web_attributes(element: Element) -> Iterator[tuple[str, str]]:
    for key, value in element.items():
        if not key.startswith("{") or key.startswith(ADDRESS_NAMESPACES):
            yield key.rpartition("}")[2].lower(), value


def _in_element(name: str, attributes: Iterable[tuple[str, str]], body: str) -> Iterator[Finding]:
    filled = [(key, value) for key, value in attributes if value]
    if name == "script":
        lines = [f"{line.strip()}\n" for line in body.splitlines() if line.strip()]
        yield Finding("a script", " ".join([*(value for _, value in filled), *lines]).strip())
    elif name in ACTIVE_ELEMENTS and filled:
        yield Finding(f"the element <{name}>", " ".join(f"{key}={value}" for key, value in sorted(filled)))
    elif name == "style":
        yield from _in_style(body)
    for key, value in filled:
        if key.startswith("on"):
            yield Finding(f"the handler {key[:30]}", value)
        elif key == "http-equiv" and value.lower() not in INERT_HEADERS:
            yield Finding("a header", " ".join(value for _, value in sorted(filled)))
        elif name in ("a", "area") and key in ("href", "xlink:href"):
            if not is_plain_link(value) and not is_local(value):
                yield Finding("a link that is no web or mail address", value)
        elif not WORDS.fullmatch(key) and name not in ("script", *ACTIVE_ELEMENTS):
            yield from _in_style(value)
            # Others, such as srcset, may hold a list of addresses.
            addresses = [value] if key in ("src", "href", "xlink:href") else re.split(r"[,;]", value)
            if key != "style" and not all(map(is_local, addresses)):
                yield Finding("a remote resource", value)


def _in_style(css: str) -> Iterator[Finding]:
    css = CSS_ESCAPE.sub(lambda found: found[2] or chr(min(int(found[1], 16), sys.maxunicode)), css)
    for found in CSS_ACTIVE.finditer(css):
        yield Finding("a style that loads something", found[0])
    for address in CSS_ADDRESS.findall(css):
        if not is_local(address):
            yield Finding("a remote resource", address.rstrip("\"' "))
