from types import SimpleNamespace

import pytest

from agent import Context, ToolError
from agent.documents import Document
from agent.tools.document import Shelf, read_document

BOOK = Document("Book.pdf", tuple(f"The fee in section {n} is due." for n in range(1, 201)))


async def read(*documents, **arguments):
    return await read_document.run(arguments, Context(env=SimpleNamespace(documents=Shelf(*documents))))


async def test_a_page_of_the_named_or_the_newest_file():
    page = "[Book.pdf, page 80 of 200.]\nThe fee in section 80 is due."
    other = Document("notes.txt", ("Hi",))
    assert await read(other, BOOK, page=80) == await read(BOOK, other, name="book", page=80) == page


async def test_a_long_page_is_read_in_full():
    document = Document("a.pdf", ("word " * 2000,))
    heads, texts = zip(*[(await read(document, part=n)).split("\n") for n in (1, 2, 3)], strict=True)
    assert "".join(texts) == document.pages[0]
    assert "part=2" in heads[0] and "part=" not in heads[2]


@pytest.mark.parametrize("query", ["section 18", "SECTION  18", "when is the fee of 18 due?"])
async def test_search_puts_the_best_page_first(query):
    assert (await read(BOOK, search=query)).startswith("Page 18: …The fee in section 18 is due.")


@pytest.mark.parametrize(
    ("query", "page"),
    [("违约金", 2), ("违约金是多少", 2), ("猫", 3), ("office", 4), ("ДОГОВОР", 5), ("c++ (", 6)],
)
async def test_search_in_any_script(query, page):
    pages = (
        "合同期限是三年。",
        "乙方应付违\n约金五万元。",
        "一只猫",
        "The oﬃce",
        "По договору",
        "In C++ (new)",
    )
    assert (await read(Document("a", pages), search=query)).startswith(f"Page {page}:")


async def test_search_is_short_however_much_matches():
    assert "195 more pages" in (found := await read(BOOK, search="fee")) and len(found) < 500
    assert "Nothing matches" in await read(BOOK, search="zebra")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"page": 0}, "1 to 200"),
        ({"page": 201}, "1 to 200"),
        ({"part": 2}, "no part 2"),
        ({"name": "x"}, "Book"),
    ],
)
async def test_mistakes_are_explained(arguments, message):
    with pytest.raises(ToolError, match=message):
        await read(BOOK, **arguments)


async def test_without_documents():
    with pytest.raises(ToolError, match="No file is kept"):
        await read_document.run({}, Context())


@pytest.mark.parametrize(("room", "calls"), [(3000, 60), (40_000, 8), (180_000, 2)])
async def test_a_larger_context_reads_more_pages_at_once(room, calls):
    document = Document("a.pdf", tuple(f"<{n}> " + "word " * 680 for n in range(60)))
    context, texts, page = Context(env=SimpleNamespace(documents=Shelf(document)), room=room), [], 1
    while page <= 60:
        texts.append(await read_document.run({"page": page}, context))
        page += texts[-1].count("<")
        assert room < 4000 or (f"page={page}." in texts[-1]) == (page <= 60)
    assert len(texts) == calls
    assert all("".join(texts).count(page) == 1 for page in document.pages)
