"""Marks laid over a converted text, for binary formats, which cannot be amended before they are converted."""

import re
from typing import NamedTuple

from agent.documents.text_styles import SIGNS, aside

CONTEXT = 16  # the characters on each side by which a place is known


class Span(NamedTuple):
    start: int
    end: int
    before: str
    after: str = ""
    replaces: bool = False  # `before` takes the place of what it covers


def overlaid(text: str, source: str, spans: list[Span]) -> str:
    """Each span of the source is found in the text by the words around it, whatever the spacing."""
    if not spans:
        return text
    places = [found.start() for found in re.finditer(rf"[^\s{SIGNS}]", text)]
    dense, edits, missed, cursor = "".join(text[n] for n in places), [], [], 0
    for start, end, before, after, replaces in sorted(span for span in spans if span.before or span.after):
        for line in re.finditer("[^\r\x07\x0b\x0c]+|^$", source[start:end]):
            a, b = start + line.start(), start + line.end()
            left = re.split("[\r\x07\x0b\x0c]", source[max(0, a - 200) : a])[-1]
            right = re.split("[\r\x07\x0b\x0c]", source[b : b + 200])[0]
            lead, own, rest = (re.sub("[\0-\x20\\s]", "", words) for words in (left, line[0], right))
            if not own and end != start:
                continue
            lead, rest = lead[-CONTEXT:], rest[:CONTEXT]
            for head, tail in ((lead, rest), (lead, ""), ("", rest)):
                enough = (head or tail or not (lead or rest)) and head + own + tail
                if enough and (found := dense.find(head + own + tail, max(0, cursor - CONTEXT))) >= 0:
                    cursor = found + len(head)
                    at = places[cursor] if own or tail else places[cursor - 1] + 1
                    if not own and head:  # it keeps the space that it had before it
                        at = places[cursor - 1] + 1
                        at += left.rstrip("\0")[-1].isspace() and text[at : at + 1] == " "
                        before = " " * (text[at - 1] != " ") + before
                    stop = places[cursor + len(own) - 1] + 1 if own else at
                    edits += [(at, stop if replaces else at, before), (stop, stop, after)]
                    cursor += len(own)
                    break
            else:
                shown = f"{left[-40:]}{before}{line[0] * (not replaces)}{after}{right[:40]}"
                missed.append(aside("In the original", re.sub("[\0-\x1f]", "", shown)))
    pieces, done = [], 0
    for at, stop, words in sorted(edits, key=lambda edit: edit[0]):
        pieces += [text[done:at], words]
        done = max(done, stop)
    return "".join([*pieces, text[done:], *missed])
