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
        """Changes to it are kept. A missing part is an empty element."""
        if name not in self.parts:
            return etree.Element("missing")
        if name not in self._trees:
            self._trees[name] = etree.fromstring(self.read(name), PARSER)
        return self._trees[name]

    def links(self, name: str, kind: str = "") -> dict[str, str]:
        """An Office part's relationships whose type ends so: by id, a part's name or an address."""
        folder, file = posixpath.split(name)
        return {
            link.get("Id"): link.get("Target", "")
            if link.get("TargetMode") == "External"
            else beside(name, link.get("Target", ""))
            for link in self.xml(posixpath.join(folder, "_rels", f"{file}.rels"))
            if link.get("Type", "").endswith(kind)
        }

    def related(self, name: str, kind: str) -> list[str]:
        return [part for part in self.links(name, f"/{kind}").values() if part in self.parts]

    def main(self) -> str:
        """The name of an Office file's main part, if it is one."""
        usual = (name for name in MAIN_PARTS if name in self.parts)
        return next(iter(self.related("", "officeDocument")), "") or next(usual, "")

    def saved(self) -> bytes:
        """Without the bytes of its pictures, which are not read."""
        changed = {name: etree.tostring(tree, encoding="utf-8") for name, tree in self._trees.items()}
        changed |= {name: b"-" for name in self.parts if name.lower().endswith(MEDIA)} | self.replaced
        return zipped({name: changed.get(name) or self.read(name) for name in self.parts})


def zipped(parts: Mapping[str, bytes | str]) -> bytes:
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return out.getvalue()


def beside(name: str, target: str) -> str:
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(name), unquote(target))).lstrip("/")


def local(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def space(element: Element) -> str:
    """Its namespace in braces. Each of Office's has a strict twin, so none is spelled out."""
    return str(element.tag).removesuffix(local(element))


def attribute(element: Element | None, name: str) -> str | None:
    """In whichever namespace."""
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
    element.clear(keep_tail=True)
    element.tag, element.text = tag, text
