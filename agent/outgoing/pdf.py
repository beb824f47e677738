"""What would fetch or run in a PDF."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from pypdf import PdfReader
from pypdf.generic import IndirectObject, StreamObject

from agent.errors import ToolError
from agent.outgoing.findings import Finding, digest, is_plain_link

CLICK = "a click"
# These actions change no more than what the viewer shows.
INERT_ACTIONS = ("/GoTo", "/Thread", "/Hide", "/ResetForm", "/SetOCGState", "/Trans")
PAGE_TURNS = ("/NextPage", "/PrevPage", "/FirstPage", "/LastPage", "/GoBack", "/GoForward")
TRIGGERS = {"/A": CLICK, "/PA": CLICK, "/OpenAction": "opening", "/JavaScript": "opening"}
PLAYERS = ("/RichMedia", "/3D", "/Movie", "/Sound", "/Screen")
ACTIVE_KEYS = {"/EF": "an embedded file", "/XFA": "an XFA form", "/OPI": "a linked picture"}
BACK_KEYS = ("/P", "/Parent", "/D", "/Next", "/AN", "/Fields")  # they lead to the rest of the document
MAX_DEPTH = 6


def in_pdf(data: bytes, passwords: Iterable[str]) -> Iterator[Finding]:
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not any(map(reader.decrypt, ["", *passwords])):
        raise ToolError("it is encrypted, and its password is no plain string in the code")
    seen = set()
    # Each object comes with what sets it off, in case it is an action.
    waiting: list[tuple[Any, str]] = [(reader.root_object, "")]
    while waiting:
        item, trigger = waiting.pop()
        if isinstance(item, IndirectObject):
            if (item.idnum, item.generation, trigger) in seen:
                continue
            seen.add((item.idnum, item.generation, trigger))
            item = item.get_object()
        if isinstance(item, list):
            waiting += [(each, trigger) for each in item if isinstance(each, list | dict | IndirectObject)]
        elif isinstance(item, dict):
            yield from _in_dictionary(item, trigger)
            for key, value in item.items():
                waiting.append((value, _trigger_of(key, trigger)))


def _trigger_of(key: str, outer: str) -> str:
    if outer == "/AA":  # a table of actions by event
        return f"the event {key}"
    if key in ("/Next", "/Names", "/Kids"):
        return outer
    return key if key == "/AA" else TRIGGERS.get(key, "")


def _in_dictionary(item: dict[str, Any], trigger: str) -> Iterator[Finding]:
    action = _entry(item, "/S")
    if "/JS" in item:
        yield Finding(f"JavaScript for {trigger or 'some event'}", _text(item["/JS"]))
    elif trigger and isinstance(action, str) and not _is_inert(item, trigger):
        yield Finding(f"the action {action[:30]} for {trigger}", _text(item))
    for key, what in ACTIVE_KEYS.items():
        if key in item:
            yield Finding(what, digest(_text(item[key]).encode(errors="replace")))
    if _entry(item, "/Subtype") in PLAYERS:
        yield Finding("an embedded player", digest(_text(item).encode(errors="replace")))
    if isinstance(item, StreamObject):
        for key in ("/F", "/Ref"):
            if key in item:
                yield Finding("content from an outside file", _text(item[key]))


def _is_inert(action: dict[str, Any], trigger: str) -> bool:
    if action["/S"] == "/URI":
        return trigger == CLICK and is_plain_link(_text(_entry(action, "/URI")))
    if action["/S"] == "/Named":
        return _entry(action, "/N") in PAGE_TURNS
    return action["/S"] in INERT_ACTIONS


def _entry(item: dict[str, Any], key: str) -> Any:
    """pypdf follows a reference for [], and not for get()."""
    return item[key] if key in item else None  # noqa: SIM401


def _text(item: Any, depth: int = 0) -> str:
    """Spells an object's content, in a way that saving it again does not change."""
    if isinstance(item, IndirectObject):
        item = item.get_object()
    if depth > MAX_DEPTH:
        return ""
    if isinstance(item, StreamObject):
        item = item.get_data()
    if isinstance(item, bytes):
        return item.decode("latin-1")
    if isinstance(item, dict):
        item = [item[key] for key in sorted(item) if key not in (*BACK_KEYS, "/Type", "/S")]
    if isinstance(item, list):
        return " ".join(_text(each, depth + 1) for each in item)
    return str(item)
