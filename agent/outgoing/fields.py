"""Word's fields, as .docx and RTF files hold them, and what else would fetch or run in RTF."""

import re
from collections.abc import Iterator

from agent.documents.xml_package import Element, attribute, local
from agent.outgoing.findings import Finding, digest, is_plain_link

# They show something from within the document.
INERT_FIELDS = frozenset(
    """= ADDIN ADDRESSBLOCK ADVANCE AUTHOR AUTONUM AUTONUMLGL AUTONUMOUT BARCODE BIBLIOGRAPHY CITATION
    COMMENTS COMPARE CREATEDATE DATE DISPLAYBARCODE DOCPROPERTY DOCVARIABLE EDITTIME EQ FILENAME FILESIZE
    FORMCHECKBOX FORMDROPDOWN FORMTEXT GOTOBUTTON GREETINGLINE IF INDEX INFO KEYWORDS LASTSAVEDBY LISTNUM
    MERGEFIELD MERGEREC MERGESEQ NEXT NEXTIF NOTEREF NUMCHARS NUMPAGES NUMWORDS PAGE PAGEREF PRINTDATE QUOTE
    REF REVNUM SAVEDATE SECTION SECTIONPAGES SEQ SET SHAPE SKIPIF STYLEREF SUBJECT SYMBOL TA TC TEMPLATE
    TIME TITLE TOA TOC USERADDRESS USERINITIALS USERNAME XE""".split()  # noqa: SIM905
)
NESTED = "{}"  # stands for a field within a field, whose result could spell anything
FIELD_NAME = re.compile(r"""\s*(=|[^\s"\\]*)\s*"?([^"]*)""")

RTF_ACTIVE = re.compile(
    r"\\(obj(?:ect|data|emb|link|autlink|ocx|html)|template|nextfile|subdocument|frameset|htmltag|mmodso"
    r"|mmdatasource|mmconnectstr|xform)(?![a-z])|\\sn\s*(pib|pibPrint|fillBlip|lineFillBlip)Name"
)
RTF_FORMATTING = re.compile(
    r"\\(?:rtlch|ltrch|fcs|a?fs?|[a-z]*lang[a-z]*|[a-z]*rsid|[lhd][oib]ch|c[fs]|[bi])-?\d*\b ?"
)


def in_word_part(root: Element) -> Iterator[Finding]:
    """A field has an instruction, which may be cut into any number of runs, and then a result."""
    instructions: list[list[str]] = []
    open_fields: list[list[str] | None] = [None]  # the instruction of each, or None once its result has begun
    for element in root.iter("{*}fldChar", "{*}fldSimple", "{*}instrText", "{*}delInstrText", "{*}t"):
        tag = local(element)
        mark = attribute(element, "fldCharType") if tag == "fldChar" else None
        current = open_fields[-1]
        if current is not None and (tag == "fldSimple" or mark == "begin"):
            current.append(NESTED)
        if tag == "fldSimple":
            instructions.append([attribute(element, "instr") or ""])
        elif mark == "begin":
            instructions.append([])
            open_fields.append(instructions[-1])
        elif mark == "separate":
            open_fields[-1] = None
        elif mark == "end" and len(open_fields) > 1:
            open_fields.pop()
        elif current is not None and element.text:
            # Deleted text counts only if the change is rejected, so it cannot vouch for what follows.
            hides_name = tag == "delInstrText" and not "".join(current).strip()
            current.append(f"{NESTED}{element.text}" if hides_name else element.text)
        elif tag == "instrText" and element.text and len(open_fields) == 1:
            instructions.append([element.text])
    for pieces in instructions:
        yield from _in_field("".join(pieces))


def in_rtf(data: bytes) -> Iterator[Finding]:
    text = data.decode("latin-1")
    for found in RTF_ACTIVE.finditer(text):
        group = _rest_of_group(text, found.start(), depth=2 if found[2] else 1)
        yield Finding(f"an object or a linked file ({found[0][:20]})", digest(group.encode()))
    for found in re.finditer(r"\\fldinst", text):
        # Any other control word could hide or spell a name, so it stays, and makes the field an unknown one.
        instruction = RTF_FORMATTING.sub("", _rest_of_group(text, found.end()))
        yield from _in_field(re.sub(r"[{}\r\n]", "", instruction).replace("\\'", "'"))


def _rest_of_group(text: str, start: int, depth: int = 1) -> str:
    for brace in re.compile(r"\\.|[{}]", re.S).finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start : brace.start()]
    return text[start:]


def _in_field(instruction: str) -> Iterator[Finding]:
    found = FIELD_NAME.match(instruction)
    assert found
    name = found[1].upper()
    is_link = name == "HYPERLINK" and is_plain_link(found[2])
    if instruction.strip() and name not in INERT_FIELDS and not is_link:
        yield Finding("the field", " ".join(instruction.split()))
