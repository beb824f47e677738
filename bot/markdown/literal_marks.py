"""Finds the lines whose opening `-`, `*`, `>` or `#` may be meant as itself, and so must stay."""

import re
from itertools import groupby

_NEARBY = 4  # lines, enough to pass the heading between pros and cons
_MARKED = re.compile(r"([ \t]*+)([-+*])[ \t]++(?=\S)")
_TOTAL = re.compile(r"\s*+(?:=(?!>)|[-_─]{2,}+\s*+$)")
_AMOUNT = re.compile(r"\s*+[-+(]?[$€£¥₽]? ?\d++(?![.)] )")
_WORD = re.compile(r"[^\W\d_]{3}|[\u0e00-\uffef]")
_CRON = re.compile(r"\s*+\*(?: ++[\d*][\d*/,-]*+){4}(?!\S)")
_COMPARISON = re.compile(r"[ \t]*+> (?:[-+−]?[$€£¥₽]?\d++(?![.)] )|= )")
# "# of items", "# install it first", "# = number"
_NUMBER_SIGN = re.compile(r" {0,3}# ++(?:[a-z]++ ++[a-z]|of |[-=:–—] )")
_LONE_STAR = re.compile(r"(?<![*\s])\*(?![*\w])")
_OPENING_STAR = re.compile(r"(?<![*\w])\*[^*\s]")


def literal_lines(lines: list[str]) -> set[int]:
    """Returns the numbers of the lines whose first mark is not Markdown."""
    literal: set[int] = set()
    for kind, group in groupby(range(len(lines)), lambda number: _kind(lines[number])):
        numbers = list(group)
        first = numbers[0]
        end = numbers[-1] + 1
        above = lines[first - 1] if first else ""
        below = [*lines[end : end + 2], "", ""]
        if kind == "#":
            literal.update(number for number in numbers if _NUMBER_SIGN.match(lines[number]))
        elif kind == ">" and _is_comparison(above, lines[first:end]):
            literal.update(numbers)
        elif kind == "-":
            if _is_sum(above, lines[first:end], below):
                literal.update(numbers)
                if above.strip() and not _kind(above):  # the sum's first term
                    literal.add(first - 1)
                if _TOTAL.match(below[0]):
                    literal.add(end)
            elif _has_both_signs(lines[max(first - _NEARBY, 0) : end + _NEARBY]):
                literal.update(numbers)
            literal.update(number for number in numbers if _CRON.match(lines[number]))
    return literal | _lone_marked_line(lines, "-") | _lone_marked_line(lines, "*")


def _kind(line: str) -> str:
    """Returns the line's opening # or >, or "-" for any bullet, or else ""."""
    first = line.lstrip()[:1]
    if first in ("#", ">"):
        return first
    return "-" if _MARKED.match(line) else ""


def _is_sum(above: str, marked: list[str], below: list[str]) -> bool:
    """Whether these lines go on with a calculation."""
    terms = [line.lstrip()[1:].strip() for line in marked]
    above = above.strip()
    if not above or above.endswith((":", "：", "*", "`", "~", "$$", "|", "\\]")) or _kind(above) == "#":
        return below[0].lstrip().startswith("= ")
    if _TOTAL.match(below[0]):
        has_figures = all(re.search(r"\d", line) for line in [above, *terms, below[1]])
        if has_figures or below[0].lstrip().startswith("= "):
            return True
    if not all(_AMOUNT.match(term) or not _WORD.search(term) for term in terms):
        return False
    if re.match(r"\d+[.)] ", above):
        return False
    is_term = "=" in above or not _WORD.search(above) or above[-1].isdigit()
    return is_term or bool(_AMOUNT.match(above))


def _is_comparison(above: str, marked: list[str]) -> bool:
    is_formula = re.search(r"[\w)]$", above) and not any(map(_WORD.search, [above, *marked]))
    return bool(is_formula) or all(map(_COMPARISON.match, marked))


def _has_both_signs(marked: list[str]) -> bool:
    """Whether lines at one indentation open with + and with -, as in pros and cons or a diff."""
    marks = {found.groups() for line in marked if (found := _MARKED.match(line))}
    return any((indent, "-") in marks for indent, mark in marks if mark == "+")


def _lone_marked_line(lines: list[str], mark: str) -> set[int]:
    """Finds the only line with this mark, if it is a signed amount or a footnote to a starred word."""
    marked = [number for number, line in enumerate(lines) if line.lstrip().startswith(mark + " ")]
    if len(marked) != 1:
        return set()
    above = lines[: marked[0]] if mark == "*" else []
    is_cited = any(_LONE_STAR.search(line) and not _OPENING_STAR.search(line) for line in above)
    return set(marked) if is_cited or _AMOUNT.match(lines[marked[0]], 1) else set()
