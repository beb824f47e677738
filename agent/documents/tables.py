"""Tables as people keep them: under a title, with gaps, and with numbers spelled their own way."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import Any

from agent.documents import Table, Unreadable
from agent.documents.paging import PAGE_TOKENS, split
from agent.window import clip, tokens

MAX_CELLS = 1_000_000
SAMPLE_ROWS = 50  # what the delimiter and the header are judged by
UNIT = "$€£¥￥₽₹%"
SPACES = " '’\u00a0\u202f"
# A number, by its decimal mark. A leading zero makes a code, and so do over 15 digits.
NUMBER = {
    mark: re.compile(
        rf"[-−]?(?:[{UNIT}]\s?-?)?(?=[{mark}]?\d)(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:,\d\d(?=,))*"
        rf"(?:[{other}{SPACES}]\d{{3}}){{1,4}})?(?:[{mark}]\d+)?(?:[eE][-+]\d\d?)?(?:\s?[{UNIT}])?"
    )
    for mark, other in (".,", ",.")
}
PLAIN = {mark: str.maketrans(f"{mark}−", ".-", other + SPACES) for mark, other in (".,", ",.")}


def delimited(text: str) -> tuple[Iterable[list[str]], bool]:
    """The rows, by the delimiter that most lines agree on, and whether they all do."""
    csv.field_size_limit(len(text) + 1)
    text = re.sub(r"\Asep=.\n", "", text)  # Excel's hint

    def rows(source: str, delimiter: str) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(source), delimiter=delimiter, skipinitialspace=True)

    def agreement(delimiter: str) -> float:
        widths = [len(row) for row in islice(filter(None, rows(text[:100_000], delimiter)), SAMPLE_ROWS)]
        wide = Counter(width for width in widths if width > 1)
        return max(wide.values()) / len(widths) if wide.total() * 3 > len(widths) else 0

    if re.fullmatch(r"[^,;\t|\n]+(\n+-?[\d.]+(,\d+)?)+\s*", text):  # one column, with decimal commas
        return rows(text, ";"), False
    best = max("\t;,|", key=agreement)
    return rows(text, best), agreement(best) == 1


def tabulate(sheets: Iterable[tuple[str, Iterable[Sequence[Any]]]]) -> tuple[list[str], list[Table]]:
    """The pages, as CSV, and the tables. An empty sheet has neither."""
    pages, tables, cells = [], [], 0
    for name, source in sheets:
        rows, width = [], 0
        for row in source:
            values = [_cell(cell) for cell in row]
            if values.count("") < len(values):
                rows.append(values)
                width = max(width, len(values))
                if cells + len(rows) * width > MAX_CELLS:
                    raise Unreadable("cells", limit=MAX_CELLS)
        if rows:
            cells += len(rows) * width
            own_pages, table = _table(name, rows)
            pages += own_pages
            tables.append(table)
    return pages, tables


def _cell(cell: Any) -> str | float:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else float(f"{cell:.15g}")  # the digits that Excel keeps
    return cell if isinstance(cell, int) else str(getattr(cell, "value", cell)).strip()


def _table(name: str, rows: list[list[Any]]) -> tuple[list[str], Table]:
    filled = [sum(cell != "" for cell in row) for row in rows[:SAMPLE_ROWS]]
    usual = sorted(filled)[len(filled) // 2]
    start = next(n for n, count in enumerate(filled) if count > usual / 2 and count >= min(usual - 1, 3))
    title = "".join(" ".join(map(str, row)).strip() + "\n" for row in rows[:start])
    first = [str(cell) for cell in rows[start] if not re.fullmatch(r"(19|20)\d\d", str(cell))]
    headed = not any(pattern.fullmatch(cell) for cell in first for pattern in NUMBER.values())
    columns: dict[str, Sequence[Any]] = {}
    for n, (head, *cells) in enumerate(zip_longest(rows[start] * headed, *rows[start:], fillvalue=""), 1):
        if any(cell != "" for cell in cells):
            label = " ".join(str(head).split()) or f"column {n}"
            columns[f"{label} ({n})" if label in columns else label] = cells[headed:]
    marks = {label: _marks(cells) for label, cells in columns.items()}
    certain = "".join({mark for mark in marks.values() if len(mark) == 1})
    shown, typed, kinds = zip(
        *(_column(cells, certain if len(certain) == 1 and len(marks[label]) == 2 else marks[label])
          for label, cells in columns.items()),
        strict=True,
    )  # fmt: skip
    body, header = list(zip(*shown, strict=True)), _csv([list(columns)])
    sheet = f"Sheet {name}\n" * bool(name)
    listed = ", ".join(f"{label!r} ({kind})" for label, kind in zip(columns, kinds, strict=True))
    table = Table(
        name,
        f"{sheet}{len(body)} rows. Columns: {listed}.",
        clip(title, 100) + (f"{_csv(body[:3])}…\n{_csv(body[-1:])}" if len(body) > 4 else _csv(body)),
        json.dumps([list(columns), *zip(*typed, strict=True)], ensure_ascii=False, separators=(",", ":")),
    )
    again = clip(sheet + header, PAGE_TOKENS // 4).rstrip("\n") + "\n"  # heads each later page
    opening, *rest = split(sheet + title + header + _csv(body), PAGE_TOKENS - tokens(again) - 1)
    return [opening, *(again + page for page in rest)], table


def _marks(cells: Sequence[Any]) -> str:
    """The decimal marks under which most cells are numbers: both if nothing tells, none for text."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    fits = {mark: list(filter(pattern.fullmatch, texts)) for mark, pattern in NUMBER.items()}
    best = max(fits.values(), key=len)
    codes = any(re.fullmatch(r"0\d+|\d{16,}", text) for text in texts)
    units = set("".join(best)) & set(UNIT)
    if codes or len(units) > 1 or (len(texts) - len(best)) * 2 > len(cells) - cells.count(""):
        return ""
    return "".join(mark for mark in fits if len(fits[mark]) == len(best))


def _column(cells: Sequence[Any], marks: str) -> tuple[list[Any], list[Any], str]:
    """The cells as shown, their values, and what the model is told of them."""
    shown, values = list(cells), [None if cell == "" else cell for cell in cells]
    for n, cell in enumerate(cells if marks else ()):
        if isinstance(cell, str) and any(NUMBER[mark].fullmatch(cell) for mark in marks):
            if len(marks) == 2 and re.search("[.,]", cell):
                doubt = f"left as text: the mark in {cell} may be for decimals or thousands, so ask the user"
                return list(cells), [None if cell == "" else str(cell) for cell in cells], doubt
            shown[n] = cell.translate(PLAIN[marks[0]])
            digits = re.sub(rf"[{UNIT}\s]", "", shown[n]).replace("--", "-")
            values[n] = int(digits) if digits.lstrip("-").isdigit() else float(digits)
    texts = [value for value in values if isinstance(value, str)]
    kind = "text" if len(texts) + values.count(None) == len(values) else "number"
    if texts and kind == "number":
        kind += f", but text in {len(texts)} rows, such as {texts[0][:20]!r}"
    return shown, values, kind + ", None where empty" * (None in values)


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(rows)
    return out.getvalue()
