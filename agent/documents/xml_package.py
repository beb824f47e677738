"""A zip file of XML parts, such as a docx or an EPUB, to be amended before it is converted."""

import io
import posixpath
import zipfile
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from lxml import etree  # type: ignore[import-untyped]

Element = Any
PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
MAIN_PARTS = ("word/document.xml", "ppt/presentation.xml", "xl/workbook.xml")
MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".emf", ".wmf", ".mp4", ".mp3", ".wav")


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.parts = {part.filename.replace("\\", "/").lstrip("/"): part for part in archive.infolist()}
        self._trees: dict[str, Element] = {}
        self.replaced: dict[str, bytes] = {}

    def read(self, name: str) -> bytes:
        return self._archive.read(self.parts[name]) if name in self.parts else b""

    def xml(self, name: str) -> Element:
        """Returns a part's tree. Changes to it are kept for `saved`. A missing part is an empty element."""
        if name not in self.parts:
            return etree.Element("missing")
        if name not in self._trees:
            self._trees[name] = etree.fromstring(self.read(name), PARSER)
        return self._trees[name]

    def links(self, name: str, kind: str = "") -> dict[str, str]:
        """Returns the relationships of an Office part whose type ends in `kind`.

        Each id maps to the name of another part, or to a web address.
        """
        folder, file = posixpath.split(name)
        targets = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{file}.rels")):
            if link.get("Type", "").endswith(kind):
                target = link.get("Target", "")
                is_address = link.get("TargetMode") == "External"
                targets[link.get("Id")] = target if is_address else resolve(name, target)
        return targets

    def related(self, name: str, kind: str) -> list[str]:
        return [part for part in self.links(name, f"/{kind}").values() if part in self.parts]

    def main(self) -> str:
        """Returns the name of the main part, or "" if this is no Office file."""
        declared = self.related("", "officeDocument")
        if declared:
            return declared[0]
        return next((name for name in MAIN_PARTS if name in self.parts), "")

    def saved(self) -> bytes:
        """Returns the zip file with all changes, and without the bytes of its pictures."""
        changed = {name: etree.tostring(tree, encoding="utf-8") for name, tree in self._trees.items()}
        changed |= {name: b"-" for name in self.parts if name.lower().endswith(MEDIA)} | self.replaced
        return zipped({name: changed.get(name) or self.read(name) for name in self.parts})


def zipped(parts: Mapping[str, bytes | str]) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return out.getvalue()


def resolve(name: str, target: str) -> str:
    """Returns the name of the part that `target` points to from the part `name`."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(name), unquote(target))).lstrip("/")


def local(element: Element) -> str:
    """Returns an element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def namespace(element: Element) -> str:
    """Returns an element's namespace in braces. Office has two spellings of each, so none is hard-coded."""
    return str(element.tag).removesuffix(local(element))


def attribute(element: Element | None, name: str) -> str | None:
    """Returns the value of an attribute in any namespace."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), None)


def child(parent: Element, *tags: str, text: str | None = None) -> Element:
    """Appends a chain of elements, each inside the one before, and gives the first."""
    first = last = etree.SubElement(parent, tags[0])
    for tag in tags[1:]:
        last = etree.SubElement(last, tag)
    last.text = text
    return first


def enclose(element: Element, before: str, after: str) -> None:
    """Adds to both ends of mixed content, as in HTML and OpenDocument."""
    element.text = before + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + after
    else:
        element.text += after


def become(element: Element, tag: str, text: str) -> None:
    """Gives an element a new tag and text, and drops its children and attributes."""
    element.clear(keep_tail=True)
    element.tag = tag
    element.text = text
