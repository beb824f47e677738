"""Tables that stand beside each other."""

from collections import Counter
from itertools import pairwise

from agent.documents.tables import header
from agent.documents.tables.grid import Sheet
from agent.documents.tables.values import is_number


def parts_of(sheet: Sheet, lines: list[int], columns: range) -> list[range]:
    """Divided at empty columns, except those that only space out one table."""
    covered = _covered(sheet, lines) if sheet.merges else set()
    used = [c for c in columns if c in covered or any(sheet.at(row, c) != "" for row in lines)]
    edges = [b for a, b in pairwise(used) if b > a + 1]
    parts = [range(a, b) for a, b in pairwise([used[0], *edges, used[-1] + 1])]
    if len(parts) == 1:
        return _repeated(sheet, lines, parts[0])
    joined = parts[:1]
    for part in parts[1:]:
        if _are_apart(sheet, lines[:500], joined[-1], part):
            joined.append(part)
        else:
            joined[-1] = range(joined[-1].start, part.stop)
    return joined


def _covered(sheet: Sheet, lines: list[int]) -> set[int]:
    """The columns that are empty only because row after row is merged across them, as in a form."""
    rows, counts = set(lines), Counter[int]()
    for (top, left), (_, right) in sheet.merges.items():
        if top in rows and len(sheet.rows[top]) - sheet.rows[top].count("") > 1:  # no title
            counts.update(range(left + 1, min(right + 1, len(sheet.rows[top]))))
    return {c for c, count in counts.items() if count > 1}


def _repeated(sheet: Sheet, lines: list[int], columns: range) -> list[range]:
    """Divided where the whole header begins again, over labels of its own."""
    wide = [row for row in lines[:10] if len(sheet.filled(row, columns)) == len(columns)]
    names = [sheet.at(wide[0], c) for c in columns] if len(wide) > 1 else []
    if names and names.count(names[0]) > 1 and (size := names.index(names[0], 1)) > 1:
        labelled = not is_number(sheet.at(wide[1], columns.start + size))
        if labelled and names == names[:size] * (len(names) // size):
            return [range(c, c + size) for c in columns[::size]]
    return [columns]


def _are_apart(sheet: Sheet, lines: list[int], *sides: range) -> bool:
    left, right = ([row for row in lines if len(sheet.filled(row, side)) > 1] for side in sides)
    if not left or not right:
        return False
    if sheet.at(left[0], sides[0].start) == sheet.at(right[0], sides[1].start) != "":
        return True
    labelled = not any(is_number(sheet.at(row, sides[1].start)) for row in right[1:])
    counted = [
        any(not header.is_wording(sheet, row, side) for row in rows)
        for rows, side in zip((left, right), sides, strict=True)
    ]
    if left == right:
        return labelled and all(counted)
    unbroken = right[-1] - right[0] < len(right)
    return (labelled and all(counted)) or (
        unbroken and len(right) > 1 and (counted[0] or left[0] != right[0] or right[-1] > left[-1])
    )
