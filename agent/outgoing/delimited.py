"""Keeps the text in a CSV or TSV file from being read as a formula."""

import re

FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
HARMLESS = re.compile(r"-+|-[$€£¥₽₹]?[\d., ]+([eE][-+]?\d+)?\s?[%$€£¥₽₹]?")


def defused(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not HARMLESS.fullmatch(text) else text
