"""Tells a formula in an answer from prices, shell variables and escaped brackets."""

import re
from typing import NamedTuple

# No formula holds its own opening mark, so a search that fails ends where the next one begins.
_DELIMITED = re.compile(
    r"""(?<!\$) \$\$ (?P<dollars> (?: [^$\\`] | \\. )++ ) \$\$ (?!\$)
    | (?<!\$) \$ (?P<dollar> (?: [^$\\`\n] | \\. )++ ) \$ (?!\$)
    | \\\( (?P<round> (?: [^\\`] | \\[^()] )++ ) \\\)
    | \\\[ (?P<square> (?: [^\\`] | \\[^\[\]] )++ ) \\\]
    | (?P<environment> \\begin\{ (?P<name> [a-zA-Z]++\*? ) \}
        (?: (?! \\(?:begin|end)\{ (?P=name) \} ) [^`] ){0,2000}+ \\end\{ (?P=name) \} )
    | (?P<boxed> \\boxed\{ (?: [^{}] | \{ (?: [^{}] | \{ [^{}]*+ \} )*+ \} )*+ \} )""",
    re.VERBOSE | re.DOTALL,
)
_TEX = re.compile(r"\\[a-zA-Z]|\\[%,;{]|[\^_]\{|^[\^_][0-9]|^\\\$")
_RELATION = re.compile(r"[=^<>+]|_[0-9a-z]\b")
_WORD = re.compile(r"\s[a-z]{2,}\b(?!\()|\b[a-zA-Z][a-z]++\s|^[a-z]{4,}$")
_NEVER = re.compile(r'["@#\u0400-\u052f\u0e00-\u1fff\u3000-\uffef]|\*\*|~~|://|[a-zA-Z]{2}_[a-zA-Z]{2}|</')
_UNFINISHED = re.compile(r"^[{)\]/,:?!.]|(?<!\^)[-–—+*/=<>:,(\[_|&~]$")
_CITATION = re.compile(r"[\d ,.–-]++|[^\W\d][\w .]*+")  # \[1\] and \[Note\] are escaped brackets
_NAME_GOES_ON = re.compile(r"(?!th\b)[A-Za-z0-9_{(]")


class Formula(NamedTuple):
    latex: str
    end: int
    display: bool


def formula_at(source: str, start: int) -> Formula | None:
    """Returns the formula that opens at `start`, if one does."""
    found = _DELIMITED.match(source, start)
    if not found or not found.lastgroup:
        return None
    kind = found.lastgroup
    inner = found[kind]
    if not inner.strip():
        return None
    if kind == "dollar":
        before = source[max(start - 2, 0) : start].rjust(2)
        is_formula = _is_dollar_formula(inner, before, source[found.end() : found.end() + 3])
    elif "\n\n" in inner and source[max(start - 4, 0) : start].rpartition("\n")[2].strip():
        return None  # "Price: $$" opens nothing that a later paragraph could close
    else:
        stands_alone = inner.lstrip(" ").startswith("\n") and inner.rstrip(" \t").endswith("\n")
        is_padded = kind != "dollars" and inner[0].isspace()
        is_citation = kind == "square" and _CITATION.fullmatch(inner)
        is_formula = (
            stands_alone or is_padded or bool(_TEX.search(inner)) or (_is_maths(inner) and not is_citation)
        )
    display = kind in ("dollars", "square", "environment")
    return Formula(inner.strip(), found.end(), display) if is_formula else None


def _is_dollar_formula(inner: str, before: str, after: str) -> bool:
    """Whether text between single dollars is a formula, judged with the characters on either side."""
    if inner[0].isspace() != inner[-1].isspace():  # $5 or $6
        return False
    if inner[0].isdigit() and after[:1].isdigit():  # $5\times3=$15
        return False
    if _TEX.search(inner):
        return True
    follows_amount = before[1].isascii() and before[1].isalnum()  # US$3, 4$
    follows_amount |= inner[0].isspace() and before[0].isdigit()  # 4 $ - 5 $
    follows_amount |= inner[0].isdigit() and before[0].isdigit() and before[1] in "-–/"  # $4-$5
    return not follows_amount and not _NAME_GOES_ON.match(after) and _is_maths(inner)


def _is_maths(inner: str) -> bool:
    """Whether text that has no command reads as a formula all the same."""
    text = inner.strip()
    if text in ("<", ">", "=", "+", "-"):
        return True
    is_unfinished = _UNFINISHED.search(text) and not (text.endswith("|") and text.count("|") % 2 == 0)
    is_prose = _WORD.search(text) and not _RELATION.search(text)
    return not (is_unfinished or is_prose or _NEVER.search(text))
