"""From a block of a sheet to its records, and to what must be said about them."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress, pairwise, product, repeat
from operator import eq
from typing import Any

from agent.documents.tables import header, layout, marks, notes, vocabulary
from agent.documents.tables.conversion import is_number, read_columns
from agent.documents.tables.grid import Block, Column, Sheet, is_amount, text_of
from agent.documents.tables.signs import Signs
from agent.documents.tables.totals import Totals

EXAMPLES = 6


class Records:
    """`rows` are the sheet's rows that the columns hold, and `left_out` those of them that are no data."""

    def __init__(self, sheet: Sheet, block: Block) -> None:
        self.sheet, self.block = sheet, block
        self.told: list[str] = []
        self.rows, self.sections = self._sort_lines()
        self.places, self.columns = self._read_columns()
        self.left_out: set[int] = set()
        self._fill_merges(across=False)
        self._leave_out_units()
        self._leave_out_totals()
        self._fill_merges(across=True)
        self.data = [n for n in range(len(self.rows)) if n not in self.left_out]
        names = {c: column.name for c, column in zip(self.places, self.columns, strict=True)}
        self.marks = marks.by_row(sheet, names, [self.rows[n] for n in self.data])
        self._tell_of_the_rest()

    def added(self) -> list[Column]:
        """Columns for what a reader sees of a row that is in none of its cells."""
        extra = {"section": self.sections, "marked": self.marks}
        taken = {column.name for column in self.columns}
        return [
            Column(f"{name} (added)" if name in taken else name, [], [texts.get(row) for row in self.rows])
            for name, texts in extra.items()
            if texts and any(self.rows[n] in texts for n in self.data)
        ]

    def _quoted(self, rows: Iterable[int]) -> str:
        texts = [repr(self.sheet.line(row, self.block.columns)[:60]) for row in sorted(rows)]
        return ", ".join(texts if len(texts) <= EXAMPLES else [*texts[: EXAMPLES - 1], "…", texts[-1]])

    def _sort_lines(self) -> tuple[list[int], dict[int, str]]:
        """The rows without repeated headers and headings, and the heading over each."""
        sheet, block, columns = self.sheet, self.block, self.block.columns
        if sheet.records:
            return block.body, {}
        repeats: set[int] = set()
        for head in block.head:
            c = sheet.filled(head, columns)[0]
            alike = compress(block.body, map(eq, sheet.column(block.body, c), repeat(sheet.at(head, c))))
            repeats |= {row for row in alike if layout.is_repeat(sheet, row, head, columns)}
        if len(columns) == 1:
            repeats = set()
        elif repeats:
            self.told.append(f"The header comes again in {len(repeats)} rows, which are not in rows().")
        if block.head and header.numbers_columns(sheet, block.body[: header.SAMPLE_ROWS], columns):
            repeats |= {row for row in block.body if layout.is_repeat(sheet, row, block.body[0], columns)}
            self.told.append("The row that numbers the columns is not in rows().")
        headings = self._headings(repeats)
        sections, current = dict[int, str](), ""
        titles = {sheet.line(row, columns) for row in block.above}
        if block.joined and block.above:
            current = sheet.line(block.above[-1], columns)
        for row in block.body if headings else ():
            text = headings.get(row, "")
            if not text and current:
                sections[row] = current
            elif (
                text
                and text not in titles
                and not vocabulary.PAGE.search(text)
                and not vocabulary.NOTE.match(text)
            ):
                current = f"{current} / {text}" if headings.get(row - 1) == current else text
        if headings:
            self.told.append(
                f"Headings and remarks between the rows are not rows of rows(): {self._quoted(headings)}."
            )
        return [row for row in block.body if row not in repeats and row not in headings], sections

    def _headings(self, repeats: set[int]) -> dict[int, str]:
        sheet, body, columns = self.sheet, self.block.body, self.block.columns
        covered = {
            row
            for (top, _), (bottom, _) in sheet.merges.items()
            for row in range(top + 1, min(bottom + 1, len(sheet.rows)))
        }
        lone = {}
        names = set[str]()
        sure = set()
        gapped = (n for n, row in enumerate(body[:-1]) if "" in sheet.rows[row] or len(sheet.rows[row]) == 1)
        for n in gapped:
            row = body[n]
            cells = sheet.rows[row][columns.start : columns.stop]
            if len(cells) - cells.count("") != 1 or row in covered or len(columns) == 1:
                continue
            (c,) = sheet.filled(row, columns)
            merged = sheet.merges.get((row, c), (row, c))[1] > c
            if header.kind_of(sheet.at(row, c)) == "number" or (c > columns.start + 1 and not merged):
                continue
            lone[row] = text_of(sheet.at(row, c))
            # A report's groups each begin with a heading, and end with a total of its name.
            above = str(sheet.at(body[n - 1], c)).casefold()
            closed = vocabulary.TOTAL.search(above) and vocabulary.TOTAL.sub("", above).strip() in names
            names.add(lone[row].casefold())
            set_off = row in self.block.gaps or closed or body[n + 1] in repeats
            if set_off or merged or (row, c) in sheet.bold or len(cells) == 1 or lone[row].endswith(":"):
                sure.add(row)
        if len(lone) * 2 > len(body):
            return {}
        # The first has nothing before it to set it off.
        return {row: text for row, text in lone.items() if row in sure or (sure and row == body[0])}

    def _read_columns(self) -> tuple[list[int], list[Column]]:
        sheet, block = self.sheet, self.block
        names = header.names(sheet, block.head, block.columns)
        named: dict[str, Any] = {}
        places = []
        for c in block.columns:
            cells = sheet.column(self.rows, c)
            own_name = any(sheet.at(row, c) != "" for row in block.head)
            if own_name or cells.count("") < len(cells):
                name = names[c] or f"column {c + 1}"
                while name in named:
                    name = f"{name} ({c + 1})"
                named[name] = cells
                places.append(c)
        return places, read_columns(named, sheet.decimal)

    def _fill_merges(self, *, across: bool) -> None:
        """A label goes into each cell that it covers. An amount stays in one, or it would be added twice."""
        if not self.sheet.merges or not self.rows:
            return
        index = {row: n for n, row in enumerate(self.rows)}
        columns = dict(zip(self.places, self.columns, strict=True))
        counted = {c for c, column in columns.items() if any(map(is_amount, column.values))}
        labels = {c for c, column in columns.items() if vocabulary.is_identifier(column.name)}
        for c in self.places[:-1] if len(counted) > 1 else ():
            numbers = [str(value) for value in columns[c].values if is_amount(value)]
            numbers_rows = c == self.places[0] and not columns[c].told and all(map(str.isdigit, numbers))
            if numbers_rows or all(map(vocabulary.YEAR.fullmatch, numbers)):
                labels.add(c)
        shared = set()
        for (top, left), (bottom, right) in self.sheet.merges.items():
            if top not in index or left not in columns:
                continue
            source = columns[left]
            n = index[top]
            value = source.values[n]
            if (is_amount(value) and left not in labels) or (source.doubt and is_number(value)):
                shared.add(source.name)
                continue
            wide = [c for c in self.places if left < c <= right and c not in counted] if across else []
            tall = [index[row] for row in range(top, min(bottom, self.rows[-1]) + 1) if row in index]
            for c, m in product([left, *wide], tall):
                if columns[c].values[m] is None and m not in self.left_out:
                    columns[c].values[m] = value
                    columns[c].shown[m] = source.shown[n]
        if shared and across:
            self.told.append(
                f"An amount merged over several cells is only in the first, in {sorted(shared)}."
            )

    def _leave_out_units(self) -> None:
        if self.sheet.records or not self.block.head:
            return
        self.left_out.update(range(notes.describing(self.columns)))
        if len(self.left_out) == 1:
            units = {
                column.name: str(column.shown[0])[:20] for column in self.columns[1:] if column.values[0]
            }
            self.told.append(f"A first row of units is not counted, and is not in rows(): {units}.")
        elif self.left_out:
            lines = self._quoted(self.rows[n] for n in self.left_out)
            self.told.append(
                f"Rows that describe the columns are not counted, and are not in rows(): {lines}."
            )

    def _leave_out_totals(self) -> None:
        sheet, skipped = self.sheet, len(self.left_out)
        rows = self.rows[skipped:]
        bold = {
            n for n, row in enumerate(rows if sheet.bold else ()) if sheet.is_bold(row, self.block.columns)
        }
        summing = {row for row, c in sheet.sums if c in self.places}
        found = Totals(
            Signs(self.columns, skipped, bold),
            breaks={
                n
                for n, row in enumerate(rows if self.block.gaps or self.sections else ())
                if n and (row in self.block.gaps or self.sections.get(row) != self.sections.get(rows[n - 1]))
            },
            formulas={n for n, row in enumerate(rows if summing else ()) if row in summing},
        )
        self.left_out |= {n + skipped for n in found.rows}
        if len(found.leading) > 1 and not self.sections:
            for n, end in pairwise([*sorted(found.leading), len(rows)]):
                if (label := found.signs.label(n)) not in found.signs.rows[n + 1]:
                    self.sections |= dict.fromkeys(rows[n:end], label)
        for numbers, sentence in (
            (
                found.rows,
                "A last row of totals is not counted, and is not in rows()"
                if found.rows == {len(rows) - 1}
                else f"{len(found.rows)} rows of totals or summaries are not counted, and are not in rows()",
            ),
            (found.doubtful, "These are in rows(), but may be totals, so check before you add them"),
            (found.unequal, "The rows do not add up to these, so say so"),
        ):
            if numbers:
                self.told.append(f"{sentence}: {self._quoted(rows[n] for n in numbers)}.")

    def _tell_of_the_rest(self) -> None:
        sheet, block, tell = self.sheet, self.block, self.told.append
        kinds = Counter(self.marks.values())
        for kind, count in kinds.most_common(EXAMPLES):
            rows = [row for row, text in self.marks.items() if text == kind]
            tell(f"{count} rows are marked {kind!r}: {self._quoted(rows)}.")
        if kinds:
            tell("Marked rows are in rows(). Say whether you count those that are hidden or struck out.")
        if hidden := [
            column.name
            for c, column in zip(self.places, self.columns, strict=True)
            if c in sheet.hidden_columns
        ]:
            tell(f"Hidden columns, which are in rows(): {hidden}.")
        for column in self.columns:
            if column.doubt:
                tell(f"{column.name!r} is left as text: {column.doubt}.")
        converted = [
            f"{text!r} as {value}" for each in self.columns for text, value in each.converted.items()
        ]
        if converted:
            tell(f"rows() reads {', '.join(list(dict.fromkeys(converted))[:EXAMPLES])}, and so on.")
        if not block.head:
            tell("It has no header, so its first row is data.")
        elif not header.is_wording(sheet, block.head[-1], block.columns):
            tell("The numbers in its first row are taken as names of columns.")
        if len(block.head) > 1:
            tell(f"Its names are joined from {len(block.head)} rows, so check them against the text.")
        if strays := notes.strays(self.columns) - self.left_out:
            lines = self._quoted(self.rows[n] for n in strays)
            tell(f"These are in rows(), but may be headings, remarks or summaries: {lines}.")
        first = [self.columns[0].values[n] for n in self.data[: header.SAMPLE_ROWS]]
        if len(self.columns) > 2 and first and first[0] and first.count(None) * 3 >= len(first):
            tell(f"Where {self.columns[0].name!r} is empty, the name above it may be meant.")
        for side, rows in (("above", block.above), ("below", block.below)):
            if rows:
                tell(f"Text {side} the table is not in rows(): {self._quoted(rows)}.")
        self.told += marks.notes(sheet, block)
