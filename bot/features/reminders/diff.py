"""Comparing two lists of lines, in time that grows with their length.

The standard library's `difflib` takes cubic time where lines repeat, and anyone can write a watched page.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Change(NamedTuple):
    """The indices of some old lines, and of the new ones in their place. Either may be empty."""

    old: range
    new: range


def changes(old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    """Yield the changes in order.

    All other lines are the same in both lists, but the result may not be the shortest possible.
    """
    old_at = new_at = 0
    for old_anchor, new_anchor in [*_anchors(old, new), (len(old), len(new))]:
        while old_at < old_anchor or new_at < new_anchor:
            change = _until_a_match(old, new, range(old_at, old_anchor), range(new_at, new_anchor))
            if change.old or change.new:
                yield change
            old_at = min(change.old.stop + 1, old_anchor)
            new_at = min(change.new.stop + 1, new_anchor)
        old_at += 1
        new_at += 1


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Pair the indices of lines that occur once in each list.

    Patience sorting finds the most such lines that have kept their order.
    """
    old_counts = Counter(old)
    new_counts = Counter(new)
    old_index = {line: index for index, line in enumerate(old) if old_counts[line] == new_counts[line] == 1}
    tops: list[int] = []  # for each length of a rising run of old indices, the least that ends one
    previous: dict[int, int] = {}
    new_index: dict[int, int] = {}
    for position, line in enumerate(new):
        index = old_index.get(line)
        if index is not None:
            length = bisect_left(tops, index)
            tops[length : length + 1] = [index]
            previous[index] = tops[length - 1] if length else -1
            new_index[index] = position
    anchors = []
    index = tops[-1] if tops else -1
    while index >= 0:
        anchors.append((index, new_index[index]))
        index = previous[index]
    return anchors[::-1]


def _until_a_match(old: Sequence[str], new: Sequence[str], old_part: range, new_part: range) -> Change:
    """Return what comes before the nearest line that both parts have, reading no further than that."""
    old_seen: dict[str, int] = {}
    new_seen: dict[str, int] = {}
    for step in range(max(len(old_part), len(new_part))):
        lines = []
        if step < len(old_part):
            lines.append(old[old_part[step]])
            old_seen.setdefault(lines[-1], step)
        if step < len(new_part):
            lines.append(new[new_part[step]])
            new_seen.setdefault(lines[-1], step)
        matches = [
            (old_seen[line], new_seen[line]) for line in lines if line in old_seen and line in new_seen
        ]
        if matches:
            old_steps, new_steps = min(matches, key=sum)
            return Change(old_part[:old_steps], new_part[:new_steps])
    return Change(old_part, new_part)
