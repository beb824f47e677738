"""Entries that earlier releases saved lack some fields. These fill them in from what was saved."""

import re
from typing import Any

# How formats 1 and 2 worded the results that were not a tool's own.
_STATUSES = {
    "This call was interrupted and its outcome is unknown. Do not repeat it; tell the user.": "unknown",
    "The user did not approve this call, so it was not run. Do not try it again.": "denied",
    "You already made this call, and its result is above. "
    "Use it to answer, or do something else.": "repeated",
    "Not run, as the user wrote again first. Make the call again if it is still wanted.": "not_run",
    "Not run: only 10 calls of a reply are, so none from here on was. Ask again if need be.": "not_run",
}
_BEFORE_AN_EDIT = "[This call was made before the user edited the question. Do not make it again.]\n"
_FILE_NOTES = re.compile(
    r"^\[(The user gets the file|Not sent to the user|You are (not )?shown) ", re.MULTILINE
)


def with_trust(stored: Any) -> Any:
    """Where a stored question names none, only a label in brackets shows that not all of it was typed."""
    unsaid = isinstance(stored, dict) and "trust" not in stored
    if unsaid and re.search(r"^\[", str(stored.get("text")), re.MULTILINE):
        return stored | {"typed": "", "trust": "outside"}
    return stored


def with_status(stored: Any) -> Any:
    """An older result has a `failed` flag. In the oldest, only its text tells why, and holds the notes."""
    if not isinstance(stored, dict) or not isinstance(stored.get("text"), str):
        return stored
    if stored.get("files") and "delivered" not in stored:
        stored = stored | {"delivered": True}
    if "status" not in stored:
        text, note = _text_and_note(stored["text"])
        status = _STATUSES.get(text, "failed") if stored.get("failed") else "ok"
        return stored | {"text": text, "note": note, "status": status}
    if stored["status"] == "ran":
        return stored | {"status": "failed" if stored.get("failed") else "ok"}
    return stored


def _text_and_note(text: str) -> tuple[str, str]:
    if text.startswith(_BEFORE_AN_EDIT):
        return text.removeprefix(_BEFORE_AN_EDIT), _BEFORE_AN_EDIT.strip()
    if notes := _FILE_NOTES.search(text):
        return text[: notes.start()].removesuffix("\n"), text[notes.start() :]
    return text, ""
