"""Undoes what a library did to data that looks like a formula, in a file and in all that it holds."""

from collections.abc import Callable
from functools import cache, partial

from agent.errors import ToolError
from agent.outgoing import delimited, workbooks
from agent.outgoing.archives import Unpacker, rezipped
from agent.outgoing.authorship import Authorship
from agent.outgoing.formulas import reach_of
from agent.outgoing.input_texts import Column, sheets_of
from agent.outgoing.kinds import kinds_of

SHOWN_CELLS = 3
SHOWN_CHARS = 60


class Cleaner:
    """Cleans one file, and keeps the notes on it."""

    def __init__(self, authorship: Authorship) -> None:
        self.notes: list[str] = []
        self._authorship = authorship
        self._unpacker = Unpacker()

    def cleaned(self, name: str, data: bytes) -> bytes:
        kinds = kinds_of(name, data)
        if "zip" in kinds or "packed" in kinds:
            with self._unpacker.deeper():
                return self._zip(name, data) if "zip" in kinds else self._packed(name, data)
        return self._delimited(name, data) if kinds == {"delimited"} else data

    def _zip(self, name: str, data: bytes) -> bytes:
        members = self._unpacker.unzipped(data)
        sheets = workbooks.sheet_names(data)
        columns = cache(partial(sheets_of, data))
        changed: list[str] = []
        cleaned = {}
        for path, content in members.items():
            if path in sheets:
                replacement = partial(self._text_for, sheets[path], columns, changed)
                cleaned[path] = workbooks.with_text(content, replacement)
            else:
                cleaned[path] = self.cleaned(f"{name}/{path}", content)
        if changed:
            self.notes.append(
                f"In {name!r}, text that begins with = is kept as text, since it is no formula "
                f"of your code: {_listed(changed)}. If you do mean one as a formula, "
                'write it in the code within brackets, as "=(A1+1)".'
            )
        return data if cleaned == members else rezipped(data, cleaned)

    def _text_for(
        self,
        sheet: str,
        columns: Callable[[], dict[str, list[Column]]],
        changed: list[str],
        cell: str,
        formula: str,
        is_array: bool,
    ) -> str | None:
        letters = cell.rstrip("0123456789")

        def column() -> Column:
            from agent.documents.sheets.cell_styles import place_of

            number = place_of(cell)[1]
            return [value for found in columns()[sheet][number : number + 1] for value in found]

        if self._authorship.was_there(sheet, cell, formula):
            return None
        if self._authorship.is_meant(formula, (columns, sheet, letters), column):
            return None
        text = f"{{{formula}}}" if is_array and self._authorship.in_braces(formula) else formula
        changed.append(f"{sheet}!{cell} {text[:SHOWN_CHARS]!r}")
        return text

    def _packed(self, name: str, data: bytes) -> bytes:
        for path, content in self._unpacker.unpacked(name, data).items():
            if self.cleaned(path, content) != content:
                raise ToolError(f"text in {path!r} would run as a formula. In a .zip, that is put right")
        return data

    def _delimited(self, name: str, data: bytes) -> bytes:
        def is_meant(cell: str, number: int, columns: Callable[[], dict[int, Column]]) -> bool:
            return not reach_of(cell) and self._authorship.is_meant(
                cell, (name, number), lambda: columns()[number]
            )

        data, changed = delimited.defused_file(name, data, is_meant)
        if changed:
            cells = _listed([repr(cell[:SHOWN_CHARS]) for cell in changed])
            self.notes.append(f"In {name!r}: {cells}. {delimited.EXPLANATION}")
        return data


def _listed(cells: list[str]) -> str:
    more = f" and {len(cells) - SHOWN_CELLS} more" if len(cells) > SHOWN_CELLS else ""
    return ", ".join(cells[:SHOWN_CELLS]) + more
