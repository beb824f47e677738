"""Tables that stand beside each other."""

from itertools import pairwise

from agent.documents.tables import header
from agent.documents.tables.grid import Sheet


def parts_of(sheet: Sheet, lines: list[int], columns: range) -> list[range]:
    """Divided at empty columns, except those that only space out one table."""
    used = [c for c in columns if any(sheet.at(row, c) != "" for row in lines)]
    edges = [b for a, b in pairwise(used) if b > a + 1]
    parts = [range(a, b) for a, b in pairwise([used[0], *edges, used[-1] + 1])]
    joined = parts[:1]
    for part in parts[1:]:
        if _are_apart(sheet, lines[:500], joined[-1], part):
            joined.append(part)
        else:
            joined[-1] = range(joined[-1].start, part.stop)
    return joined


def _are_apart(sheet: Sheet, lines: list[int], left: range, right: range) -> bool:
    """Each must have a header and labels of its own."""
    rows = {side: [row for row in lines if len(sheet.filled(row, side)) > 1] for side in (left, right)}
    if not all(len(own) > 1 and header.is_wording(sheet, own[0], side) for side, own in rows.items()):
        return False
    labels = {side: header.usual_kind(sheet, own[1:], side.start) for side, own in rows.items()}
    if sheet.at(rows[left][0], left.start) == sheet.at(rows[right][0], right.start) != "":
        return labels[left] == labels[right]
    # In a form, a column is empty because each row is merged across it.
    merged = any(sheet.merges.get((rows[left][1], c), (0, 0))[1] >= left.stop - 1 for c in left)
    if merged or labels[right] in ("number", ""):
        return False
    if rows[left] != rows[right]:
        return rows[right] == [row for row in lines if rows[right][0] <= row <= rows[right][-1]]
    counted = all(header.over_numbers(sheet, own[0], own[1:], side) for side, own in rows.items())
    return counted and labels[left] == labels[right]
