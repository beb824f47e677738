"""Arithmetic as people type it, rewritten in Python's syntax. What could mean two things is refused."""

import re

from agent.tool import ToolError

SYMBOLS = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)} | str.maketrans(  # the full-width forms
    {"×": "*", "·": "*", "⋅": "*", "÷": "/", "−": "-", "–": "-", "π": "pi"}
)
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
CURRENCY = re.compile("[$€£¥₹₽₩￥]")
NUMBER = r"(?<![\w.])(\d+\.?\d*|\.\d+)"
THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(,\d{3})+(?!,?\d)")
# Within a call that takes several arguments, any comma may part two of them.
COMMA_IN_CALL = re.compile(r"\b(min|max|sum|mean|gcd|lcm|comb|perm|pow|log|round) ?\(.*\d,\d{3}(?!\d)")
REWRITES = [
    (r"^= ?| ?= ?\??$|\bmath\.", ""),
    (r"\^", "**"),
    (r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda match: f"**({match[0].translate(SUPERSCRIPTS)})"),
    (r"(?<=[\d)%])(?<!\b0)x(?=[\d(])| x ", "*"),
    (NUMBER + r" ?%(?= ?($|[*/),]|of\b)| [+-] )", r"percent(\1)"),
    (r"\bof\b", "@"),
    (NUMBER + "!", r"factorial(\1)"),
    (r"(\b(?:sin|cos|tan) ?\()(-?[\d.]+) ?(?:°|deg|degrees)\)", r"\1radians(\2))"),
    ("√ ?" + NUMBER, r"sqrt(\1)"),
    ("√", "sqrt"),
]


def to_python(expression: str) -> str:
    text = expression.translate(SYMBOLS).lower()
    if len(set(CURRENCY.findall(text))) > 1:
        raise ToolError("The amounts are in different currencies. Convert them to one first.")
    text = CURRENCY.sub(" ", text).strip()
    if "\n" in text:
        raise ToolError("Give one expression, on one line.")
    text = " ".join(text.split())
    if COMMA_IN_CALL.search(text):
        raise ToolError("A comma is ambiguous. Drop thousands commas, and put a space between arguments.")
    text = THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    if re.search(r"\S%[ +-]", text):
        raise ToolError("That % is ambiguous. Write 15% of 80 for a percentage, or 15 % 4 for a remainder.")
    if "#" in text or not text.isascii():
        raise SyntaxError
    return re.sub(r"\bmod\b", " % ", text)
