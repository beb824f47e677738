"""Values as a model writes them. The writers' processes import this, so it stays light."""

import re

# What json and ast raise for a text that spells no value.
FAULTS = (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError)
FENCED = re.compile(r"(`{3,}+)(?:[\w+-]*[ \t]*\n|json(?= ?[{\[]))?(.*?)\1", re.DOTALL)


def unfenced(text: str) -> str:
    if fenced := FENCED.match(text) or re.fullmatch(r"(`)([^`]*)`", text):
        return fenced[2].strip()
    return text
