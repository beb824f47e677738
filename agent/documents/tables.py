"""Tables as people keep them: under a title, with gaps, and with numbers spelled their own way."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from math import isclose
from statistics import median_low
from typing import Any

from agent.documents import BadFile, Table
from agent.documents.paging import PAGE_TOKENS, split
from agent.window import clip, tokens

MAX_CELLS = 1_000_000
SAMPLE_ROWS = 50  # what the delimiter and the header are judged by
UNIT = "$€£¥￥₽₹%"
# A number, by its decimal mark.
NUMBER = {
    mark: re.compile(
        rf"-?(?:[{UNIT}] ?-?)?(?=[{mark}]?\d)(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:,\d\d(?=,))*"
        rf"(?:[{other} ']\d{{3}}){{1,4}})?(?:[{mark}]\d+)?(?:[eE][-+]\d\d?)?(?: ?[{UNIT}])?"
    )
    for mark, other in (".,", ",.")
}
CODE = re.compile(r"0\d+|\d{16,}|[12]\d\d(\.[12]\d\d){3}")  # a postcode, a card's number, an IP address
NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−’\xa0\u202f", "-'  ")
TOTAL = re.compile(r"((grand )?totale?s?|sum(me)?|gesamt|итого|всего|[合总總][计計]):?", re.IGNORECASE)
NO_NAME = re.compile(r"\W*|[(\[].*[)\]]|(units?|einheit|ед\. ?изм\.?|[单單]位):?", re.IGNORECASE)
NO_VALUE = re.compile(r"[-–—?.]*|n/?a|nan|null|none|#.*", re.IGNORECASE)


def delimited(text: str) -> tuple[Iterable[list[str]], bool]:
    """The rows, by the delimiter that most lines agree on, and whether they all do. Raises csv.Error."""
    csv.field_size_limit(len(text) + 1)
    text = re.sub(r"\Asep=.\n", "", text)  # Excel's hint

    def rows(source: str, delimiter: str, strict: bool = False) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(source), delimiter=delimiter, skipinitialspace=True, strict=strict)

    def agreement(delimiter: str) -> float:
        widths = [len(row) for row in islice(filter(None, rows(text[:100_000], delimiter)), SAMPLE_ROWS)]
        wide = Counter(width for width in widths if width > 1)
        return max(wide.values()) / len(widths) if wide.total() * 3 > len(widths) else 0

    if re.fullmatch(r"[^,;\t|\n]+(\n+-?[\d.]+(,\d+)?)+\s*", text):  # one column, with decimal commas
        return rows(text, ";"), False
    best = max("\t;,|", key=agreement)
    return rows(text, best, strict=True), agreement(best) == 1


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
                    raise BadFile("cells", limit=MAX_CELLS)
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
    # The header is the first row that is about as full as the others. Its corner may be empty.
    filled = [len(row) - row.count("") for row in rows[:SAMPLE_ROWS]]
    filled = [count + (count > 1 and row[0] == "") for count, row in zip(filled, rows, strict=False)]
    usual = median_low([count for count in filled if count > 1] or [1])
    start = next(n for n, count in enumerate(filled) if count > usual / 2 and count >= min(usual, 3))
    title = "".join(" ".join(map(str, row)).strip() + "\n" for row in rows[:start])
    first = [str(cell) for cell in rows[start] if not re.fullmatch(r"(19|20)\d\d", str(cell))]
    headed = not any(pattern.fullmatch(cell) for cell in first for pattern in NUMBER.values())
    columns: dict[str, Sequence[Any]] = {}
    for n, (head, *cells) in enumerate(zip_longest(rows[start] * headed, *rows[start:], fillvalue=""), 1):
        if any(cell != "" for cell in cells):
            label = " ".join(str(head).split()) or f"column {n}"
            columns[f"{label} ({n})" if label in columns else label] = cells[headed:]
    spelled = [list(map(_spelled, cells)) for cells in columns.values()]
    marks = list(map(_marks, spelled))
    if len(certain := set(marks) & {".", ","}) == 1:  # a file has one way, so a column can tell for the rest
        marks = [min(certain) if mark == ".," else mark for mark in marks]
    shown, typed, doubts = zip(*map(_column, columns.values(), spelled, marks), strict=True)
    note = ""
    if units := _units(dict(zip(columns, typed, strict=True))):
        typed = tuple(values[1:] for values in typed)
        note = f" A first row of units is not counted, and is not in rows(): {units}."
    records = list(zip(*typed, strict=True))
    if _is_total(records):
        records, note = records[:-1], f"{note} A last row of totals is not counted, and is not in rows()."
    kinds = [doubt or _kind(values[: len(records)]) for values, doubt in zip(typed, doubts, strict=True)]
    body, header = list(zip(*shown, strict=True)), _csv([list(columns)])
    sheet = f"Sheet {name}\n" * bool(name)
    listed = ", ".join(f"{label!r} ({kind})" for label, kind in zip(columns, kinds, strict=True))
    table = Table(
        name,
        f"{sheet}{len(records)} rows. Columns: {listed}.{note}",
        clip(title, 100) + (f"{_csv(body[:3])}…\n{_csv(body[-1:])}" if len(body) > 4 else _csv(body)),
        json.dumps([list(columns), *records], ensure_ascii=False, separators=(",", ":")),
    )
    again = clip(sheet + header, PAGE_TOKENS // 4).rstrip("\n") + "\n"  # heads each later page
    opening, *rest = split(sheet + title + header + _csv(body), PAGE_TOKENS - tokens(again) - 1)
    return [opening, *(again + page for page in rest)], table


def _units(columns: dict[str, list[Any]]) -> dict[str, str]:
    """By column, if the first row names nothing and has only words above numbers: they would break a sum."""
    units = {}
    for label, values in columns.items():
        first, *rest = values or [None]
        if first is None:
            continue
        if not isinstance(first, str) or first in rest:
            return {}
        if not any(isinstance(value, int | float) for value in rest):
            if not NO_NAME.fullmatch(first):
                return {}
        elif not NO_VALUE.fullmatch(first):
            units[label] = first[:20]
    return units


def _is_total(records: list[tuple[Any, ...]]) -> bool:
    """Whether the last is so labelled, and has the sum of a column: adding it in would double that."""
    if len(records) < 2 or not any(TOTAL.fullmatch(str(cell)) for cell in records[-1]):
        return False
    return any(
        isclose(sum(cell for cell in cells if isinstance(cell, int | float)), last, rel_tol=1e-3)
        for *cells, last in zip(*records, strict=True)
        if isinstance(last, int | float)
    )


def _spelled(cell: Any) -> Any:
    """With plain digits and spaces, and an accountant's (5) or 5- as -5."""
    if not isinstance(cell, str):
        return cell
    cell = cell if cell.isascii() else cell.translate(NARROW)
    return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", cell) if cell.endswith((")", "-")) else cell


def _marks(cells: Sequence[Any]) -> str:
    """The decimal marks under which most cells are numbers: both if nothing tells, none for text."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    fits = {mark: list(filter(pattern.fullmatch, texts)) for mark, pattern in NUMBER.items()}
    best = max(fits.values(), key=len)
    wordy = (len(texts) - len(best)) * 2 > len(cells) - cells.count("")
    if wordy or any(map(CODE.fullmatch, texts)) or len(set("".join(best)) & set(UNIT)) > 1:
        return ""
    return "".join(mark for mark in fits if len(fits[mark]) == len(best))


def _column(cells: Sequence[Any], spelled: list[Any], marks: str) -> tuple[list[Any], list[Any], str]:
    """The cells as shown, their values, and any doubt about them."""
    shown, values = list(cells), [None if cell == "" else cell for cell in cells]
    plain = str.maketrans(",", ".", ". '") if marks == "," else str.maketrans("", "", ", '")
    for n, cell in enumerate(spelled if marks else ()):
        if isinstance(cell, str) and (NUMBER[marks[0]].fullmatch(cell) or NUMBER[marks[-1]].fullmatch(cell)):
            if marks == ".," and ("." in cell or "," in cell):
                doubt = f"left as text: the mark in {cell} may be for decimals or thousands, so ask the user"
                return list(cells), [None if cell == "" else str(cell) for cell in cells], doubt
            shown[n] = cell.translate(plain)
            digits = "-" * shown[n].lstrip(UNIT).startswith("-") + shown[n].strip(f"-{UNIT}")
            values[n] = int(digits) if digits.lstrip("-").isdigit() else float(digits)
    return shown, values, ""


def _kind(values: list[Any]) -> str:
    texts = [value for value in values if isinstance(value, str)]
    kind = "text" if len(texts) + values.count(None) == len(values) else "number"
    if texts and kind == "number":
        kind += f", but text in {len(texts)} rows, such as {texts[0][:20]!r}"
    return kind + ", None where empty" * (None in values)


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(rows)
    return out.getvalue()
