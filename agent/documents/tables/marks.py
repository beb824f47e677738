"""What a reader sees of a row beyond its values."""

from collections import defaultdict

from agent.documents.tables.grid import STRUCK, Block, Sheet, text_of


def by_row(sheet: Sheet, names: dict[int, str], rows: list[int]) -> dict[int, str]:
    """Such as "hidden; red text in Cost". A colour on a whole column or every other row is decoration."""
    filled = {c: [row for row in rows if sheet.at(row, c) != ""] for c in names if sheet.marks}
    stripes = [set(rows[0::2]), set(rows[1::2])]
    where: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for c, own in filled.items():
        marked = defaultdict(set)
        for row in own:
            for mark in sheet.marks.get((row, c), ()):
                marked[mark].add(row)
        for mark, having in marked.items():
            striped = len(having) > 2 and any(having == stripe.intersection(own) for stripe in stripes)
            for row in having if mark == STRUCK or not (striped or len(having) == len(own)) else ():
                where[row][mark].append(names[c])
    texts = {row: ["hidden"] for row in sheet.hidden_rows.intersection(rows)}
    for row, marks in where.items():
        width = sum(sheet.at(row, c) != "" for c in names)
        for mark, columns in marks.items():
            texts.setdefault(row, []).append(
                mark if len(columns) == width else f"{mark} in {', '.join(columns)}"
            )
    return {row: "; ".join(marks) for row, marks in texts.items()}


def notes(sheet: Sheet, block: Block) -> list[str]:
    """A sentence on its comments and links, if it has any."""
    rows = {*block.above, *block.head, *block.body, *block.below}
    places = [(row, c) for row, c in sheet.notes if row in rows and c in block.columns]
    first = "; ".join(text_of(sheet.at(*place))[:30] + sheet.notes[place][:150] for place in places[:3])
    return (
        [f"{len(places)} cells have a comment or link, in the text only, such as: {first}."] if places else []
    )
