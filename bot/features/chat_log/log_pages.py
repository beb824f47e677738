"""The log as the model reads it. Each page says what it leaves out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from agent import ranking
from agent.context import window
from bot.view.post import clip

MAX_FOUND = 30
ANSWERED_CHARS = 100


@dataclass(frozen=True, slots=True)
class LogLine:
    at: float
    topic: int
    author: str
    text: str
    author_id: int = 0
    topic_name: str = ""  # a reply does not tell it
    id: int = 0  # its score in the log
    answers: int | None = None  # the id of what it replies to, whose words may yet be edited or erased
    quoted: tuple[int, int] | None = None  # where the part that it quotes lay in that line's text
    edited_at: float = 0


def moment(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%a %H:%M}"


def worded(
    heard: Sequence[LogLine], by_id: Mapping[int, LogLine], zone: tzinfo, with_topics: bool
) -> list[str]:
    names = {0: "General"} | {line.topic: line.topic_name for line in heard if line.topic_name}
    lines = []
    for line in heard:
        topic = f" #{names.get(line.topic, line.topic)}" if with_topics else ""
        edited = f" (edited {moment(line.edited_at, zone)})" if line.edited_at else ""
        reply = "" if line.answers is None else f" (replying to {_answered(line, by_id, zone)})"
        lines.append(f"[{moment(line.at, zone)}{topic}] {line.author}{edited}{reply}: {line.text}")
    return lines


def _answered(reply: LogLine, by_id: Mapping[int, LogLine], zone: tzinfo) -> str:
    target = by_id.get(reply.answers) if reply.answers else None
    if not target:
        return "a message that is not in the log"
    edited_since = target.edited_at >= reply.at
    words = target.text[slice(*reply.quoted)] if reply.quoted and not edited_since else target.text
    caveat = ", which was edited after this reply" if edited_since else ""
    return f'{target.author} {moment(target.at, zone)} "{clip(words, ANSWERED_CHARS)}"{caveat}'


def matching(heard: Sequence[LogLine], lines: Sequence[str], query: str, tokens: int) -> str:
    """Return the best matches that fit, in the order in which they were written."""
    # The newest first, so that of equals the later one wins.
    hits = ranking.search(query, (f"{line.author} {line.text}" for line in reversed(heard)), len(heard))
    shown: list[int] = []
    for from_the_end, _ in hits[:MAX_FOUND]:
        number = len(lines) - 1 - from_the_end
        tokens -= window.tokens(lines[number]) + 1
        if tokens < 0 and shown:
            break
        shown.append(number)
    heading = f"{len(hits)} of {len(heard)} messages match."
    if len(shown) < len(hits):
        heading += f" These are the best {len(shown)}."
    return "\n".join([heading, *(lines[number] for number in sorted(shown))])


def paged(lines: Sequence[str], tokens: int) -> list[range]:
    """Return the numbers of each page's lines, the newest page first. A page has at least one line."""
    pages = []
    stop = len(lines)
    used = 0
    for number in reversed(range(len(lines))):
        cost = window.tokens(lines[number]) + 1
        if used and used + cost > tokens:
            pages.append(range(number + 1, stop))
            stop = number + 1
            used = 0
        used += cost
    return [*pages, range(stop)]


def coverage(heard: Sequence[LogLine], pages: Sequence[range], page: int) -> str:
    if len(pages) == 1:
        return f"All {len(heard)} logged messages."
    own = pages[page - 1]
    return f"Page {page} of {len(pages)}: messages {own.start + 1}-{own.stop} of {len(heard)}."


def how_to_go_on(
    heard: Sequence[LogLine], pages: Sequence[range], page: int, last_readable: int, zone: tzinfo
) -> str:
    """Tell the model how far to read. It has the tokens and the steps for pages up to `last_readable`."""
    if last_readable >= len(pages):
        return f"For all of them, read on to page {len(pages)}." if page < len(pages) else ""
    first = pages[last_readable - 1].start
    return (
        f"You have no room to read past page {last_readable}. Say in your answer that it leaves out the "
        f"{first} messages before {moment(heard[first].at, zone)}, and any page that you did not read."
    )
