"""Writes simple LaTeX in Unicode symbols, with brackets wherever the layout did the grouping."""

import re
from collections import deque
from typing import Literal, NamedTuple

from bot.markdown.latex_symbols import (
    ACCENTS,
    FUNCTIONS,
    NUMBER_SETS,
    OPERANDS,
    OPERATORS,
    SIGNS,
    SMALL,
    script,
)

MAX_DEPTH = 30

_TOKEN = re.compile(
    r"\\(?:begin|end)\{[a-zA-Z]++\*?\}|\\\\(?:\[[\d.]++[a-z]{2}\])?|\\operatorname\*|\\[a-zA-Z]++|\\."
    r"|[0-9]++(?:(?:\.|\{,\}|,(?=[0-9]{3}\b))[0-9]++)*+|\s++|.",
    re.DOTALL,
)
_SPACE = re.compile(r"\s+|~|\\(?:[,;:\s]|q?quad|enspace|space)")
_IGNORED = re.compile(r"\\(?:!|(?:display|text)style|(?:no)?limits|nonumber|notag)")
_SIZE = re.compile(r"\\(?:left|right|middle|[bB]igg?[lr]?)")
_WORDS = re.compile(r"\\(?:text(?:bf|it|rm|tt|sf|normal)?|mbox)")
_FONT = re.compile(r"\\(?:math(?:rm|bf|it|sf|tt|cal)|boldsymbol|bm|boxed)")
_LINES = re.compile(r"align(?:ed)?|gather(?:ed)?|equation|split|multline|eqnarray|displaymath")
_GRIDS = {"matrix": "[]", "bmatrix": "[]", "pmatrix": "()", "vmatrix": "||", "cases": "{}"}
_NEGATED = {"=": "≠", "∈": "∉", "≡": "≢", "⊂": "⊄", "⊆": "⊈"}
_SYMBOLS = OPERANDS | OPERATORS | SIGNS
_MARKS = rf"[{SMALL}\u0300-\u036f\u20d7'!]*+"
_BRACKETED = re.compile(r"\([^()]*+\)|\|[^|]*+\|")
_FACTOR = re.compile(rf"√?(?:[0-9][0-9.,]*+|[∂Δ]?[^\W\d_](?:_\w++)?|∞|□){_MARKS}")
_PRODUCT = re.compile(rf"[-−]?(?:[\w.√∂∞□$]{_MARKS})++")


class _NotSimple(Exception):
    pass


class _Atom(NamedTuple):
    """A part of a formula, already in symbols. Its kind decides the spaces and brackets around it."""

    kind: Literal["sign", "space", "number", "operand", "function", "words", "script", "root", "fraction"]
    text: str


def to_symbols(latex: str) -> str | None:
    """Returns the formula in symbols, or None if it has an unknown command or is not well formed."""
    try:
        return _join(_atoms(deque(_TOKEN.findall(latex)), "", 0)) or None
    except _NotSimple:
        return None


def _atoms(tokens: deque[str], end: str, depth: int) -> list[_Atom]:
    atoms = []
    while tokens and tokens[0] != end:
        atoms.append(_atom(tokens, depth))
    if end:
        _next(tokens)
    return [atom for atom in atoms if atom.text]


def _next(tokens: deque[str]) -> str:
    if not tokens:
        raise _NotSimple
    return tokens.popleft()


def _skip_space(tokens: deque[str]) -> str:
    """Drops a leading space, and returns the token that is then first."""
    if tokens and tokens[0].isspace():
        tokens.popleft()
    return tokens[0] if tokens else ""


def _atom(tokens: deque[str], depth: int) -> _Atom:
    token = _next(tokens)
    if depth > MAX_DEPTH or token in ("}", "$"):
        raise _NotSimple
    if token[0] in "0123456789":
        return _Atom("number", token.replace("{,}", ","))
    if token == "{":
        return _group(_atoms(tokens, "}", depth + 1))
    if token in ("^", "_"):
        # TeX would raise one character of `10^-12`, but its writer means all three.
        is_negative = len(tokens) > 1 and tokens[0] == "-" and tokens[1].isalnum()
        sign = tokens.popleft() if is_negative else ""
        if _skip_space(tokens) == "(":
            return _Atom("sign", token)
        return _Atom("script", script(token, sign + _argument(tokens, depth + 1)))
    if token.startswith("\\\\") or (token.isspace() and "\n" in token and not depth):
        return _Atom("space", "\n")
    if _SPACE.fullmatch(token):
        return _Atom("space", " ")
    if token == "&":
        return _Atom("sign", "\t")
    if token[0] != "\\":
        return _Atom("operand" if token.isalnum() else "sign", token)
    return _command(token, tokens, depth + 1)


def _argument(tokens: deque[str], depth: int) -> str:
    atom = _atom(tokens, depth)
    if not atom.text:
        raise _NotSimple
    return _join([atom])


def _group(atoms: list[_Atom]) -> _Atom:
    solid = [atom for atom in atoms if atom.kind != "space"]
    if len(solid) == 1:
        return solid[0]
    # A fraction at its edge still needs brackets against what stands outside.
    return _Atom("fraction" if any(a.kind == "fraction" for a in solid) else "operand", _join(atoms))


def _command(name: str, tokens: deque[str], depth: int) -> _Atom:
    def argument() -> str:
        return _command_argument(tokens, depth)

    if name in OPERANDS:
        if len(tokens) > 1 and tokens[0] == " " and tokens[1].isalpha():
            tokens.popleft()
        return _Atom("operand", OPERANDS[name])
    if name in OPERATORS:
        return _Atom("sign", f" {OPERATORS[name]} ")
    if name in SIGNS:
        return _Atom("sign", SIGNS[name])
    if name in FUNCTIONS or name.startswith("\\operatorname"):
        return _Atom("function", FUNCTIONS.get(name) or argument())
    if name in ("\\frac", "\\dfrac", "\\tfrac", "\\cfrac"):
        return _fraction(argument(), argument())
    if name == "\\sqrt":
        return _root(tokens, depth)
    if name in ("\\binom", "\\dbinom", "\\tbinom"):
        return _Atom("operand", f"C({argument()}, {argument()})")
    if name == "\\pmod":
        return _Atom("words", f" (mod {argument()})")
    if name == "\\mathbb":
        return _Atom("operand", "".join(NUMBER_SETS.get(letter, letter) for letter in argument()))
    if name == "\\not":
        relation = argument()
        if relation in _NEGATED:
            return _Atom("sign", f" {_NEGATED[relation]} ")
    if name in ACCENTS:
        under = argument()
        if len(under) == 1 or (name == "\\overline" and under.isalnum()):
            return _Atom("operand", "".join(character + ACCENTS[name] for character in under))
    if name.startswith("\\begin{"):
        return _environment(name, tokens, depth)
    return _styling(name, tokens, depth)


def _command_argument(tokens: deque[str], depth: int) -> str:
    first = _skip_space(tokens)
    if first.isdigit() and len(first) > 1:  # in \frac12, each digit is an argument
        tokens.popleft()
        tokens.extendleft([first[1:], first[0]])
    return _argument(tokens, depth)


def _fraction(above: str, below: str) -> _Atom:
    is_derivative = above.startswith("d") and re.fullmatch(rf"d\w{_MARKS}", below)
    if not is_derivative:
        below = _bracket(below, _FACTOR)
    return _Atom("fraction", f"{_bracket(above, _PRODUCT)}/{below}")


def _root(tokens: deque[str], depth: int) -> _Atom:
    index = "2"
    if _skip_space(tokens) == "[":
        tokens.popleft()
        index = _join(_atoms(tokens, "]", depth))
    sign = {"2": "√", "3": "∛", "4": "∜"}.get(index) or script("^", index) + "√"
    radicand = _command_argument(tokens, depth)
    is_bare = len(radicand) == 1 or radicand.replace(".", "").isdecimal()
    return _Atom("root", sign + radicand if is_bare else f"{sign}({radicand})")


def _styling(name: str, tokens: deque[str], depth: int) -> _Atom:
    """Reads a command that changes only the font or the size. Any other command is not simple."""
    if _FONT.fullmatch(name):
        _skip_space(tokens)
        return _atom(tokens, depth)
    if _WORDS.fullmatch(name) and _skip_space(tokens) == "{":
        tokens.popleft()
        words = []
        while (token := _next(tokens)) != "}":
            if token in ("{", "$"):
                raise _NotSimple
            words.append(_SYMBOLS.get(token) or _word(token))
        return _Atom("words", "".join(words))
    if _SIZE.fullmatch(name):
        if _skip_space(tokens) == ".":
            tokens.popleft()
    elif not _IGNORED.fullmatch(name):
        raise _NotSimple
    return _Atom("space", "")


def _word(token: str) -> str:
    if _SPACE.fullmatch(token):
        return " "
    if token[0] == "\\":
        raise _NotSimple
    return token.replace("{,}", ",")


def _environment(begin: str, tokens: deque[str], depth: int) -> _Atom:
    name = begin.removeprefix("\\begin{").rstrip("*}")
    atoms = _atoms(tokens, begin.replace("begin", "end", 1), depth)
    if _LINES.fullmatch(name):
        return _Atom("words", _join(atoms))
    if name not in _GRIDS:
        raise _NotSimple
    rows = [[cell.strip(" ,") for cell in row.split("\t")] for row in _spell(atoms).split("\n")]
    body = "; ".join(", ".join(row) for row in rows if any(row))
    return _Atom("operand", _GRIDS[name][0] + body + _GRIDS[name][1])


def _bracket(text: str, bare: re.Pattern[str]) -> str:
    """Puts a text in brackets, unless it matches `bare` and so reads as one thing without them."""
    outline = _BRACKETED.sub("□", _BRACKETED.sub("□", text))
    return text if bare.fullmatch(outline) else f"({text})"


def _join(atoms: list[_Atom]) -> str:
    lines = (" ".join(line.split()) for line in _spell(atoms).split("\n"))
    return "\n".join(filter(None, lines)).replace("( ", "(").replace(" )", ")")


def _spell(atoms: list[_Atom]) -> str:
    """Writes atoms one after another, with the spaces and brackets that keep their meaning."""
    edge = _Atom("sign", "=")
    solid = [edge, *(atom for atom in atoms if atom.text != " "), edge]
    out: list[str] = []
    place = 0
    needs_gap = False  # after `sin` or `x_b`, which would run into a letter
    for atom in atoms:
        if atom.text == " ":
            out.append(" ")
            continue
        place += 1
        before = solid[place - 1]
        after = solid[place + 1]
        text = atom.text
        if atom.kind == "fraction" and before.text.isdecimal() and re.fullmatch("[0-9]+/[0-9]+", text):
            while out.pop() == " ":
                pass
            text = f"{before.text} {text}"  # a mixed number
            if _binds_left(after):
                text = f"({text})"
        elif atom.kind in ("fraction", "root"):
            is_divided = atom.kind == "fraction" or text[0] not in "√∛∜"  # ⁿ√ after x would read as xⁿ
            if _binds_left(after) or (is_divided and _binds_right(before)):
                text = f"({text})"
        starts_word = text[0].isalnum() or text[0] == "√" or atom.kind == "function"
        follows_word = atom.kind == "function" and before.kind in ("operand", "number", "script")
        if atom.kind != "script" and ((needs_gap and starts_word) or follows_word):
            out.append(" ")
        out.append(text)
        needs_gap = atom.kind == "function" or (atom.kind == "script" and (needs_gap or text[0] in "^_"))
    return "".join(out)


def _binds_left(atom: _Atom) -> bool:
    """Whether it would seem to belong to the end of a fraction or root before it."""
    if atom.kind in ("sign", "space", "words"):
        return atom.text[0] in "([!/" or atom.text[0].isalnum()
    return True


def _binds_right(atom: _Atom) -> bool:
    """Whether it would seem to belong to the start of a fraction or root after it."""
    if atom.kind in ("sign", "space", "words"):
        return atom.text[-1] in ")]!/" or atom.text == " ÷ " or atom.text[-1].isalnum()
    return True
