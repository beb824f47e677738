"""Tells a formula that was meant from data that a library took for one.

A formula is meant if the code or a person's workbook has one that begins like it, and no input has it as
text. If an input has it as text and the code also spells it out, it is data in the column that it came with,
and a formula anywhere else.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile

from agent.outgoing.archives import Unpacker, unwrapped
from agent.outgoing.code_strings import HOLE, strings_of, with_holes
from agent.outgoing.formulas import INERT_FUNCTIONS, PREFIX
from agent.outgoing.input_texts import columns_of
from agent.outgoing.kinds import text_of
from agent.outgoing.workbooks import formulas_in

COMPARED_CHARS = 200
ANY_HEAD = "*"
HEAD = re.compile(r"=\s*(?:(?P<function>[\w.]+)\s*\(|(?P<number>\d)|(?P<name>[\w$\['])|.|)", re.S)
OPEN_HEAD = re.compile(rf"=\s*[\w.]*{HOLE}[\w.{HOLE}]*\(|=\s*({HOLE}|$)")
# XlsxWriter takes a formula without its = too.
BARE_FORMULA = re.compile(rf"[A-Z][A-Z\d.]+\(|\(*[$A-Z{HOLE}]+[\d{HOLE}]+ ?[-+*/^&]")
LABEL = re.compile(r"=\s*[=>]")  # as in "=== Totals ===". Excel calls a workbook with such a formula damaged
TABLE_TOTAL = "=subtotal("  # XlsxWriter writes it for a table's total_function


def plain(text: str) -> str:
    """The form in which texts are compared: without what cleaning, quoting or saving may change."""
    return " ".join(re.sub(r"""["'\\]""", "", PREFIX.sub("", text)).casefold().split())


class Authorship:
    """It reads the code and the inputs only once it is asked."""

    def __init__(
        self, code: Sequence[str], originals: Mapping[str, bytes], data: Mapping[str, bytes]
    ) -> None:
        self._inputs = [*originals.items(), *data.items()]
        self._code = [*code, *(text_of(content) for name, content in self._inputs if name.endswith(".py"))]
        # A draft in a folder was never checked, so its formulas may be data.
        self._finished = [*originals.items(), *(file for file in data.items() if "/" not in file[0])]
        self._shared: dict[tuple[object, int], bool] = {}

    @cached_property
    def strings(self) -> list[str]:
        return strings_of(self._code)

    def was_there(self, sheet: str, cell: str, formula: str) -> bool:
        """Whether an original has the formula in this very cell. "=" stands for one that is filled down."""
        return any((sheet, cell, text) in self._own_cells for text in (formula, "="))

    def is_meant(self, formula: str, place: object, column: Callable[[], Iterable[str]]) -> bool:
        """`column` gives the cells of its column, and `place` tells that column from any other."""
        if LABEL.match(formula):
            return False
        text = plain(formula)
        sources = self._sources(text[:COMPARED_CHARS])
        if not sources:
            return not self._heads.isdisjoint([ANY_HEAD, _head(text)]) or self._is_spelt(text)
        if not self._is_spelt(text):
            return False
        for source in sources:
            if (place, source) not in self._shared:
                values = {plain(cell) for cell in self._columns[source] if "=" not in cell} - {""}
                self._shared[place, source] = not values.isdisjoint(map(plain, column()))
            if self._shared[place, source]:
                return False
        return True

    def in_braces(self, formula: str) -> bool:
        """Whether an input has it as {=…}, which XlsxWriter takes for an array formula."""
        text = f"{plain(formula)}}}"[:COMPARED_CHARS]
        return any(self._tails_from(text))

    def _sources(self, text: str) -> set[int]:
        """The input columns in which a text holds this, or is the beginning of this."""
        sources: set[int] = set()
        if not self._tails:
            return sources
        for tail in self._tails_from(text):
            if not tail[len(text) : len(text) + 1].isalnum():
                sources |= self._tails[tail]
        for end in range(len("=xy"), len(text)):
            if not text[end].isalnum():
                sources |= self._tails.get(text[:end], set())
        return sources

    def _tails_from(self, text: str) -> Iterator[str]:
        tails = self._sorted_tails
        later = (tails[at] for at in range(bisect_left(tails, text), len(tails)))
        return takewhile(lambda tail: tail.startswith(text), later)

    def _is_spelt(self, text: str) -> bool:
        return text in self._own_formulas or text in self._quoted or bool(self._templates.fullmatch(text))

    @cached_property
    def _columns(self) -> list[list[str]]:
        columns = (column for file in _unwrapped(self._inputs) for column in columns_of(*file))
        return [column for column in columns if any("=" in cell for cell in column)]

    @cached_property
    def _tails(self) -> dict[str, set[int]]:
        """What follows each = in the inputs, since code may split a text anywhere. Each has its columns."""
        tails = defaultdict(set)
        for number, column in enumerate(self._columns):
            for text in map(plain, {cell for cell in column if "=" in cell}):
                for sign in re.finditer("=", text):
                    tails[text[sign.start() : sign.start() + COMPARED_CHARS]].add(number)
        return dict(tails)

    @cached_property
    def _sorted_tails(self) -> list[str]:
        return sorted(self._tails)

    @cached_property
    def _own_cells(self) -> set[tuple[str, str, str]]:
        return {found for _, data in _unwrapped(self._finished) for found in formulas_in(data)}

    @cached_property
    def _own_formulas(self) -> set[str]:
        return {plain(formula) for _, _, formula in self._own_cells if formula != "="}

    @cached_property
    def _written(self) -> list[str]:
        """The code's strings that are a formula or the beginning of one."""
        written = [f"={string}" if BARE_FORMULA.match(string) else string for string in self.strings]
        written = [string[1:-1] if string.startswith("{=") else string for string in written]
        return [plain(with_holes(string)) for string in written if string.lstrip().startswith("=")]

    @cached_property
    def _quoted(self) -> set[str]:
        """The formulas within the code's longer strings, such as a table that is typed as CSV."""
        found = (re.findall(r"=(?:\([^\n]*\)|[^\n,;|\t}])+", string) for string in self.strings)
        return {plain(formula) for formulas in found for formula in formulas}

    @cached_property
    def _heads(self) -> set[str]:
        heads = {ANY_HEAD if OPEN_HEAD.match(text) else _head(text) for text in self._written}
        heads |= {f"{name.casefold()}(" for name in INERT_FUNCTIONS.intersection(self.strings)}
        if "total_function" in self.strings:
            heads.add(_head(TABLE_TOTAL))
        return heads | set(map(_head, self._own_formulas))

    @cached_property
    def _templates(self) -> re.Pattern[str]:
        """A hole takes a reference, a name or a number. Mere holes and signs spell nothing."""
        spelling = [text for text in self._written if re.search(r"\w", text)]
        patterns = [r"[\w$:.! ]+".join(map(re.escape, re.split(f"{HOLE}+", text))) for text in spelling]
        return re.compile("|".join(patterns))


def _unwrapped(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    for name, data in files:
        yield from unwrapped(name, data, Unpacker())


def _head(text: str) -> str:
    """How a formula begins: with which function, or else with what kind of thing."""
    found = HEAD.match(text)
    assert found
    return f"{found['function']}(" if found["function"] else found.lastgroup or found[0]
