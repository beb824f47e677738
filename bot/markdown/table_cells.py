"""Splits a table's rows into cells. Models often write bars inside a cell."""

import re

from bot.markdown.formulas import formula_at

_PART = re.compile(r"`[^`]*+`|\\\||\||\$\$?|\\[(\[]")
_RULE_CELL = re.compile(r":?-+:?")
_HTML_FRAME = re.compile(r"</?(?:table|thead|tbody|tfoot|tr)\b[^<>]*+>")
_HTML_CELL = re.compile(r"<t[dh]\b[^<>]*+>((?:[^<]|<(?!/?t[dhr]\b))*+)</t[dh]>")


def split_row(line: str, columns: int = 0, *, is_header: bool = False) -> list[str]:
    """Returns a row's cells.

    A bar that is escaped or in code belongs to its cell. So does a bar that would give the row more cells
    than `columns`.
    """
    line = line.strip()
    bars = _bars(line, skip_formulas=False)
    if columns and len(_bounds(line, bars)) > columns:
        bars = _bars(line, skip_formulas=True)
    if columns and len(_bounds(line, bars)) > columns:
        # In `| |x| | a || b |`, only the bars with space on both sides divide.
        spaced = [at for at in bars if not (line[max(at - 1, 0) : at] + line[at + 1 : at + 2]).strip()]
        if spaced and len(_bounds(line, spaced)) >= columns:
            bars = spaced
    bounds = _bounds(line, bars)
    while columns and len(bounds) > columns and not line[slice(*bounds[-1])].strip():
        bounds.pop()
    if columns and len(bounds) > columns and not is_header:
        # Nothing says which cell held the rest, so the last one shows them, bars and all.
        bounds[columns - 1 :] = [(bounds[columns - 1][0], bounds[-1][1])]
    return [line[start:end].strip().replace("\\|", "|") for start, end in bounds]


def is_rule(line: str) -> bool:
    """Whether this is the line of dashes under a table's header."""
    return "|" in line and all(_RULE_CELL.fullmatch(cell) for cell in split_row(line))


def html_rows(source: str) -> list[list[str]]:
    """Returns the rows of an HTML table, or none if a plain grid could not show all of it."""
    if re.search("(?:col|row)span", source) or _HTML_FRAME.sub("", _HTML_CELL.sub("", source)).strip():
        return []
    rows = ([" ".join(cell.split()) for cell in _HTML_CELL.findall(row)] for row in source.split("</tr>"))
    return [row for row in rows if any(row)]


def _bars(line: str, *, skip_formulas: bool) -> list[int]:
    bars = []
    done = 0
    while part := _PART.search(line, done):
        formula = formula_at(line, part.start()) if skip_formulas else None
        done = formula.end if formula else part.end()
        if part[0] == "|":
            bars.append(part.start())
    return bars


def _bounds(line: str, bars: list[int]) -> list[tuple[int, int]]:
    """Returns where each cell begins and ends. The bars at the ends of a row are optional."""
    last = len(line) - 1
    first_start = 1 if bars and bars[0] == 0 else 0
    last_end = last if bars and bars[-1] == last else len(line)
    inner = [at for at in bars if 0 < at < last]
    starts = [first_start, *(at + 1 for at in inner)]
    return list(zip(starts, [*inner, last_end], strict=True))
