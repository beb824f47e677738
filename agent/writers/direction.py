"""Which way a text runs. Word does not find that out by itself: each paragraph and run must say."""

import re
from unicodedata import bidirectional

LETTERS = re.compile(r"[^\W\d_]+")
RIGHT_TO_LEFT = ("R", "AL")


def runs_leftward(text: str, *, otherwise: bool = False) -> bool:
    """By most of its words, since an Arabic sentence may well open with a Latin name."""
    ways = [bidirectional(word[0]) in RIGHT_TO_LEFT for word in LETTERS.findall(text)]
    leftward = sum(ways)
    return otherwise if 2 * leftward == len(ways) else 2 * leftward > len(ways)


def ways_of(text: str, leftward: bool) -> list[bool]:
    """For each character of a paragraph, whether it runs leftward. `leftward` is the paragraph's own way."""
    ways = [leftward] * len(text)
    if not leftward and text.isascii():
        return ways
    # Each character is L or R for a letter, N for a digit, M for a vowel sign, and otherwise a dot.
    classes = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "NSM": "M"}
    kinds = "".join(classes.get(bidirectional(character), ".") for character in text)
    for found in re.finditer("L(?:[^R]*[LN])?M*" if leftward else "R(?:[^L]*[RN])?M*", kinds):
        ways[found.start() : found.end()] = [not leftward] * len(found[0])
    return ways
