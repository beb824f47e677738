"""Turns a block of a sheet into its records, and collects what the model must be told about them."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import pairwise, product
from types import NoneType
from typing import Any

from agent.documents.tables import header
from agent.documents.tables.conversion import holds_amounts, is_number, read_columns
from agent.documents.tables.grid import STRUCK, Block, Column, Sheet, is_amount, text_of, texts_in
from agent.documents.tables.totals import Signs, Totals
from agent.documents.tables.vocabulary import NO_NAME, NO_VALUE, PAGE, PERIOD, TOTAL, WORD

EXAMPLES = 6


class Records:
    """`rows` are the sheet's rows that the columns hold, and `data` the places of those that count."""

    def __init__(self, sheet: Sheet, block: Block) -> None:
        self.sheet = sheet
        self.block = block
        self.told: list[str] = []
        self.rows = block.body
        self.sections: dict[int, str] = {}  # by the sheet's row, the heading over it
        self.left_out: set[int] = set()
        if not sheet.records and len(block.columns) > 1:
            self._drop_repeated_headers()
            self._drop_headings()
        self.columns = self._read_columns()  # by the sheet's column
        self._fill_merges()
        if block.head and not sheet.records:
            self._leave_out_units()
        self._leave_out_totals()
        self.data = [n for n in range(len(self.rows)) if n not in self.left_out]
        self.marks = self._read_marks()  # by the sheet's row, such as "hidden; red text in Cost"
        self._tell_of_columns()
        self._tell_of_rows()

    def added(self) -> list[Column]:
        """Make columns for what a reader sees of a row that is in none of its cells."""
        taken = {column.name for column in self.columns.values()}
        return [
            Column(f"{name} (added)" if name in taken else name, [], [texts.get(row) for row in self.rows])
            for name, texts in (("section", self.sections), ("marked", self.marks))
            if texts
        ]

    def _tell(self, sentence: str, rows: Collection[int]) -> None:
        """Tell the model of these rows of the sheet, if there are any."""
        texts = [repr(self.sheet.line(row, self.block.columns)[:60]) for row in sorted(rows)]
        if len(texts) > EXAMPLES:
            texts[EXAMPLES - 1 : -1] = ["…"]
        if texts:
            self.told.append(f"{sentence}: {', '.join(texts)}.")

    def _drop_repeated_headers(self) -> None:
        sheet = self.sheet
        columns = self.block.columns
        heads = self.block.head
        if heads and self.rows and self._numbers_the_columns(self.rows[0]):
            heads = [*heads, self.rows[0]]
        repeats: set[int] = set()
        for head in heads:
            c = sheet.filled(head, columns)[0]
            if sheet.at(head, c) in sheet.column(self.rows, c):
                repeats |= {row for row in self.rows if sheet.are_alike(row, head, columns)}
        self._tell("Rows that repeat the header or number the columns are not in rows()", repeats)
        self.rows = [row for row in self.rows if row not in repeats]

    def _numbers_the_columns(self, row: int) -> bool:
        """Whether the row is 1, 2, 3 and so on, as in official forms, even above a column of words."""
        own = self.sheet.filled(row, self.block.columns)
        counts = all(str(self.sheet.at(row, c)).strip("()") == str(n) for n, c in enumerate(own, 1))
        kinds = (header.usual_kind(self.sheet, self.rows[1 : header.SAMPLE_ROWS], c) for c in own)
        return counts and len(own) > 2 and any(kind in ("text", "date") for kind in kinds)

    def _drop_headings(self) -> None:
        """A heading is a text alone in its row that something sets off. It names the rows' section."""
        sheet = self.sheet
        block = self.block
        lone = {}
        headings = {}
        for above, row in pairwise(self.rows[:1] + self.rows[:-1]):
            cells = sheet.rows[row]
            if ("" not in cells and len(cells) > 1) or len(sheet.filled(row, block.columns)) > 1:
                continue
            (c,) = sheet.filled(row, block.columns)
            merged = sheet.merge_end(row, c)[1] > c
            if header.kind_of(cells[c]) == "number" or (c > block.columns.start + 1 and not merged):
                continue
            lone[row] = text_of(cells[c])
            styled = merged or (row, c) in sheet.bold or len(cells) == 1 or lone[row].endswith(":")
            # A report's groups each begin with a heading, and end with a total of its name.
            group, totals = TOTAL.subn("", str(sheet.at(above, c)))
            if styled or row in block.gaps or (totals and group.strip() in lone.values()):
                headings[row] = lone[row]
        if not headings or len(lone) * 2 > len(self.rows):
            return
        if self.rows[0] in lone:  # the first has nothing before it to set it off
            headings[self.rows[0]] = lone[self.rows[0]]
        titles = sheet.lines(block.above, block.columns)
        current = sheet.line(block.above[-1], block.columns) if block.joined and block.above else ""
        for row in self.rows:
            text = headings.get(row, "")
            if not text and current:
                self.sections[row] = current
            elif text and text not in titles and not PAGE.search(text) and not text.endswith((".", "。")):
                current = f"{current} / {text}" if headings.get(row - 1) == current else text
        self._tell("Headings and remarks between the rows are not rows of rows()", headings)
        self.rows = [row for row in self.rows if row not in headings]

    def _read_columns(self) -> dict[int, Column]:
        names = header.names(self.sheet, self.block.head, self.block.columns)
        named: dict[str, list[Any]] = {}
        places = []
        for c in self.block.columns:
            cells = self.sheet.column(self.rows, c)
            if any(cell != "" for cell in self.sheet.column(self.block.head, c) + cells):
                name = names[c] or f"column {c + 1}"
                while name in named:
                    name = f"{name} ({c + 1})"
                named[name] = cells
                places.append(c)
        return dict(zip(places, read_columns(named, self.sheet.decimal), strict=True))

    def _fill_merges(self) -> None:
        """A label goes into each cell that it covers. An amount stays in one, or it would be added twice."""
        if not self.sheet.merges:
            return
        index = {row: n for n, row in enumerate(self.rows)}
        first = self.block.columns.start
        labels = {c for c, column in self.columns.items() if not holds_amounts(column, first=c == first)}
        shared = set()
        for (top, left), (bottom, right) in self.sheet.merges.items():
            if top not in index or left not in self.columns:
                continue
            source = self.columns[left]
            value = source.values[index[top]]
            if left not in labels and is_number(value):
                shared.add(source.name)
                continue
            wide = [self.columns[c] for c in labels if left < c <= right]
            tall = [index[row] for row in range(top, min(bottom, self.rows[-1]) + 1) if row in index]
            for column, n in product([source, *wide], tall):
                if column.values[n] is None:
                    column.values[n] = value
                    column.shown[n] = source.shown[index[top]]
                    column.types.add(type(value))
        if shared:
            self.told.append(
                f"An amount merged over several cells is only in the first, in {sorted(shared)}."
            )

    def _leave_out_units(self) -> None:
        columns = list(self.columns.values())
        count = _describing_rows(columns)
        self.left_out.update(range(count))
        if count == 1:
            units = {column.name: str(column.shown[0])[:20] for column in columns[1:] if column.values[0]}
            self.told.append(f"A first row of units is not counted, and is not in rows(): {units}.")
        else:
            self._tell(
                "Rows that describe the columns are not counted, and are not in rows()", self.rows[:count]
            )

    def _leave_out_totals(self) -> None:
        sheet = self.sheet
        skipped = len(self.left_out)
        rows = self.rows[skipped:]
        index = {row: n for n, row in enumerate(rows)}
        some_bold = {row for row, _ in sheet.bold if row in index}
        # A row stands out by a bold label, unless most labels are bold.
        all_bold = {row for row in some_bold if sheet.is_bold(row, self.block.columns)}
        bold_label = {
            row for row in some_bold if (row, sheet.filled(row, self.block.columns)[0]) in sheet.bold
        }
        bold = next((own for own in (all_bold | bold_label, all_bold) if len(own) < len(rows) * 0.7), set())
        signs = Signs(list(self.columns.values()), skipped, {index[row] for row in bold})
        breaks = {index[row] for row in self.block.gaps if row in index}
        breaks |= {index[row] for row in self.sections if row in index and row - 1 not in index}
        formulas = {index[row] for row, c in sheet.sums if row in index and c in self.columns}
        found = Totals(signs, breaks - {0}, formulas)
        self.left_out |= {n + skipped for n in found.proven | found.remarks}
        if len(found.leading) > 1 and not self.sections:
            for n, end in pairwise([*sorted(found.leading), len(rows)]):
                if signs.label(n) not in signs.rows[n + 1]:
                    self.sections |= dict.fromkeys(rows[n:end], signs.label(n))
        left_out = f"{len(found.proven)} rows of totals or summaries are not counted, and are not in rows()"
        if found.proven == {len(rows) - 1}:
            left_out = "A last row of totals is not counted, and is not in rows()"
        self._tell(left_out, [rows[n] for n in found.proven])
        self._tell("Remarks under the total are not in rows()", [rows[n] for n in found.remarks])
        doubtful = [rows[n] for n in found.doubtful]
        self._tell("These are in rows(), but may be totals, so check before you add them", doubtful)
        self._tell("The rows do not add up to these, so say so", [rows[n] for n in found.unequal])

    def _read_marks(self) -> dict[int, str]:
        """A colour on a whole column, or on every other row, is decoration and marks nothing."""
        sheet = self.sheet
        rows = [self.rows[n] for n in self.data]
        marked: dict[tuple[int, str], set[int]] = defaultdict(set)
        for row, c in product(rows if sheet.marks else (), self.columns):
            for mark in sheet.marks.get((row, c), ()):
                marked[c, mark].add(row)
        where: dict[tuple[int, str], list[str]] = defaultdict(list)
        for (c, mark), having in sorted(marked.items()):
            decorated = [rows, rows[0::2], rows[1::2]] if len(having) > 2 else [rows]
            if mark == STRUCK or having not in (
                {n for n in own if sheet.at(n, c) != ""} for own in decorated
            ):
                for row in having:
                    where[row, mark].append(self.columns[c].name)
        texts = {row: ["hidden"] for row in sheet.hidden_rows.intersection(rows)}
        for (row, mark), names in where.items():
            whole = len(names) == len(sheet.filled(row, self.block.columns))
            texts.setdefault(row, []).append(mark if whole else f"{mark} in {', '.join(names)}")
        return {row: "; ".join(marks) for row, marks in texts.items()}

    def _tell_of_columns(self) -> None:
        head = self.block.head
        columns = list(self.columns.values())
        tell = self.told.append
        if hidden := [column.name for c, column in self.columns.items() if c in self.sheet.hidden_columns]:
            tell(f"Hidden columns, which are in rows(): {hidden}.")
        self.told += [
            f"{column.name!r} is left as text: {column.doubt}." for column in columns if column.doubt
        ]
        converted = {text: value for column in columns for text, value in column.converted.items()}
        if examples := [f"{text!r} as {value}" for text, value in converted.items()]:
            tell(f"rows() reads {', '.join(examples[:EXAMPLES])}, and so on.")
        if not head:
            tell("It has no header, so its first row is data.")
        elif not header.is_wording(self.sheet, head[-1], self.block.columns):
            tell("The numbers in its first row are taken as names of columns.")
        if len(head) > 1:
            tell(f"Its names are joined from {len(head)} rows, so check them against the text.")
        first = [columns[0].values[n] for n in self.data[: header.SAMPLE_ROWS]]
        if len(columns) > 2 and first and first[0] and first.count(None) * 3 >= len(first):
            tell(f"Where {columns[0].name!r} is empty, the name above it may be meant.")

    def _tell_of_rows(self) -> None:
        sheet = self.sheet
        block = self.block
        for kind, count in Counter(self.marks.values()).most_common(EXAMPLES):
            self._tell(
                f"{count} rows are marked {kind!r}", [row for row in self.marks if self.marks[row] == kind]
            )
        if self.marks:
            self.told.append(
                "Marked rows are in rows(). Say whether you count those that are hidden or struck out."
            )
        strays = [self.rows[n] for n in _stray_rows(list(self.columns.values())) - self.left_out]
        self._tell("These are in rows(), but may be headings, remarks or summaries", strays)
        self._tell("Text above the table is not in rows()", block.above)
        self._tell("Text below the table is not in rows()", block.below)
        rows = {*block.above, *block.head, *block.body, *block.below}
        if noted := [(row, c) for row, c in sheet.notes if row in rows and c in block.columns]:
            first = "; ".join(
                text_of(sheet.at(*place))[:30] + sheet.notes[place][:150] for place in noted[:3]
            )
            self.told.append(
                f"{len(noted)} cells have a comment or link, in the text only, such as: {first}."
            )


def _describing_rows(columns: list[Column]) -> int:
    """Count the first rows that describe the columns, as units do: they have words above the numbers."""
    tops = [column.values[: header.SAMPLE_ROWS] for column in columns]
    counted = [values for values in tops if any(map(is_amount, values))]
    labels = [values for values in tops if not any(map(is_amount, values))]

    def has_words(n: int, among: list[list[Any]]) -> bool:
        cells = [
            values[n] for values in among if values[n] is not None and not NO_VALUE.fullmatch(str(values[n]))
        ]
        return bool(cells) and not any(map(is_number, cells))

    # In a series by date, they are the rows before the first date.
    dated = [bool(PERIOD.search(str(key))) for key in tops[0]]
    start = dated.index(True) if True in dated else 0
    worded = sum(has_words(n, [values for values in counted if values is not tops[0]]) for n in range(start))
    if all(dated[start : start + 3]) and worded * 3 >= start > 1:
        return start
    for n in range(min(len(dated), header.MAX_ROWS)):
        nameless = all(NO_NAME.fullmatch(str(values[n] or "")) for values in labels)
        recurs = any(isinstance(values[n], str) and values[n] in values[n + 1 :] for values in counted)
        if not nameless or not has_words(n, counted) or recurs:
            return n
    return 0


def _stray_rows(columns: list[Column]) -> set[int]:
    """Find the rows with words among numbers, with one value alone, or with no date among dates."""
    counted = [column for column in columns[1:] if {int, float} & column.types]
    if not counted:
        return set()
    keys = columns[0].values
    mixed = (column.values for column in counted if str in column.types)
    worded = Counter(n for values in mixed for n, cell in enumerate(values) if WORD.search(str(cell)))
    found = {n for n, count in worded.items() if count > 1}
    undated = {key for key in texts_in(list(set(keys))) if not PERIOD.search(key)}
    named = [n for n, key in enumerate(keys) if key in undated]
    if len(named) * 4 < len(keys) and len(named) + keys.count(None) < len(keys):
        found.update(named)
    if len(counted) > 1 and sum(NoneType not in column.types for column in columns) < 2:
        rows = zip(*(column.values for column in columns), strict=True)
        lone = (n for n, row in enumerate(rows) if row.count(None) == len(row) - 1)
        found.update(n for n in lone if keys[n] is None or keys[n] in undated)
    return found
