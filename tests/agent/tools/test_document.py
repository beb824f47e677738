import itertools
import json
import random
from types import SimpleNamespace

import pytest

from agent import Agent, Context, File, ToolError
from agent.context.window import tokens
from agent.documents import Document, page_index
from agent.documents.page_search import CITE, search
from agent.documents.parts import Opened, pack
from agent.documents.reader import parse
from agent.testing import ScriptedModel, calling
from agent.tools.document import read_document, table
from agent.tools.shelf import Shelf
from tests.fakes import samples

BOOK = Document("Book.pdf", tuple(f"The fee in section {n} is due." for n in range(1, 201)))


async def read(*documents, **arguments):
    """As the model reads it."""
    output = await read_document.run(arguments, Context(env=SimpleNamespace(documents=Shelf(*documents))))
    return f"{output.text}\n{output.note}"


async def test_a_page_of_the_named_or_the_newest_file():
    page = f"[Book.pdf, page 80 of 200]\n{BOOK.pages[79]}\n[For more, call again with page=81. {CITE}]"
    other = Document("notes.txt", ("Hi",))
    assert await read(other, BOOK, page=80) == await read(BOOK, other, name="book", page=80) == page


async def test_a_long_page_is_read_in_full():
    document = Document("a.pdf", ("word " * 2000,))
    _, texts, notes = zip(*[(await read(document, part=n)).split("\n") for n in (1, 2, 3)], strict=True)
    assert "".join(texts) == document.pages[0]
    assert "part=2" in notes[0] and "part=" not in notes[2]


@pytest.mark.parametrize("query", ["section 18", "SECTION  18", "when is the fee of 18 due?"])
async def test_search_puts_the_best_page_first(query):
    assert (await read(BOOK, search=query)).startswith("[Book.pdf, page 18]\nThe fee in section 18 is due.")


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
    assert (await read(Document("a", pages), search=query)).startswith(f"[a, page {page}]")


async def test_search_is_short_however_much_matches():
    long = Document("a.txt", ("The fee is due. " * 200,) * 100)
    assert "next best pages" in (found := await read(long, search="fee")) and tokens(found) < 1_400
    assert "Nothing matches" in (found := await read(BOOK, search="zebra")) and BOOK.pages[0] in found


@pytest.mark.parametrize("name", ["", "the staff handbook"])
async def test_search_covers_all_files_and_gives_the_words_around_the_match(name):
    rule = "Parental leave\n" + "Tell your manager early. " * 20 + "It lasts 19 weeks. "
    handbook = Document("rules.txt", (samples.PROSE * 40, samples.PROSE * 15 + rule + samples.PROSE * 15))
    found = await read(handbook, BOOK, search="How long is parental leave?", name=name)
    assert found.startswith("[rules.txt, page 2]") and "19 weeks" in found and CITE in found
    assert "rules.txt" not in await read(handbook, BOOK, search="leave fee", name="book")


@pytest.mark.parametrize("pages", [60, 600])  # indexed in a thread, and in a child
async def test_a_stored_index_ranks_as_the_text_does_and_few_parts_are_fetched(pages):
    words, pick = [f"w{n}x" for n in range(3000)], random.Random(1).choices
    document = Document("a", tuple(" ".join(pick(words, k=100)) for _ in range(pages)))
    parts, fetched = await pack(document), []

    async def fetch(names):
        fetched.extend(names)
        return [parts[name] for name in names]

    stored, whole = await Opened.by(fetch, None), await Opened.in_memory(document)
    for query in (" ".join(pick(words, k=3)) for _ in range(5)):
        fetched.clear()
        assert await search({"a": stored}, query, 1200) == await search({"a": whole}, query, 1200)
        assert sum(name.startswith("page") for name in fetched) <= 5


async def test_pages_that_there_was_no_time_to_index_are_named(monkeypatch):
    monkeypatch.setattr(page_index, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    parts = await pack(Document("a", (samples.PROSE * 10,) * 49 + ("heron",)))

    async def fetch(names):
        return [parts[name] for name in names]

    assert "pages from 30 on" in (await search({"a": await Opened.by(fetch, None)}, "heron", 1200)).text


async def test_a_file_is_read_when_asked_for_and_one_that_cannot_be_spoils_no_search():
    files = (File("a.txt", b"old heron"), File("a.txt", b"new heron"), File("b.bin", b"%PDF-1.7"))
    found = await read(*files, search="heron")
    assert "[a.txt, page 1]\nnew heron" in found and "[older-a.txt, page 1]\nold heron" in found
    assert "Not searched: b.bin" in found
    with pytest.raises(ToolError, match=r"b\.bin cannot be read"):
        await read(*files)


@pytest.mark.parametrize(("room", "shown"), [(3000, 1), (100_000, 4)])
async def test_scanned_pages_come_as_images_a_few_at_a_time(room, shown):
    shelf, source = Shelf(), samples.pdf("Cover", *[""] * 6)
    shelf.add(parse("scan.pdf", source), source)
    context = Context(env=SimpleNamespace(documents=shelf), room=room)
    output = await read_document.run({"page": 2}, context)
    assert len(output.images) == shown and f"page={2 + shown}." in output.note
    assert "6 scanned pages, from page 2" in (await read_document.run({"search": "total"}, context)).text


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
        output = await read_document.run({"page": page}, context)
        texts.append(output.text)
        page += texts[-1].count("<")
        assert room < 4000 or (f"page={page}." in output.note) == (page <= 60)
    assert len(texts) == calls
    assert all("".join(texts).count(page) == 1 for page in document.pages)


async def test_with_no_name_rows_is_the_newest_table_whatever_came_after_it():
    old, new = (parse(name, samples.csv([["n"], [n], [n]])) for n, name in enumerate(("old.csv", "new.csv")))
    book = parse("book.xlsx", samples.xlsx(In=[["n"], [5]], Out=[["cost"], [7]]))

    async def rows(*files, sheet=""):
        return json.loads(await table(Context(env=SimpleNamespace(documents=Shelf(*files))), "", sheet))

    assert await rows(old, new, BOOK, File("b.bin", bytes(99))) == [["n"], [1], [1]]
    assert await rows(book, new, sheet="Out") == [["cost"], [7]]
    with pytest.raises(ToolError, match=r"(?s)rows\('book.xlsx', sheet='In'\).*'cost'"):
        await rows(old, book, BOOK)
    with pytest.raises(ToolError, match="no table among"):
        await rows(BOOK)


@pytest.mark.parametrize("context", [1100, 1500, 2000, 4096])
async def test_a_match_at_the_end_of_a_page_reaches_a_small_model(context):
    page = "Staff keep their desks tidy and report faults. " * 70 + "Parental leave is 23 weeks."
    model = ScriptedModel(calling("read_document", search="parental leave"), "Done.", context=context)
    env = SimpleNamespace(documents=Shelf(Document("handbook.txt", (page,))))
    await Agent(model, [read_document], env=env).ask("How long is parental leave?")
    assert "23 weeks" in model.requests[-1].messages[-1].text


async def test_a_shelf_indexes_a_file_once_and_its_successor_anew(monkeypatch):
    indexed, of = [], page_index.of
    monkeypatch.setattr(page_index, "of", lambda pages: indexed.append(len(pages)) or of(pages))
    context = Context(env=SimpleNamespace(documents=(shelf := Shelf(BOOK))))
    for number in (7, 8):
        assert f"section {number} " in (await read_document.run({"search": str(number)}, context)).text
    shelf.add(Document(BOOK.name, ("No fee at all.",)))
    assert "No fee" in (await read_document.run({"search": "fee"}, context)).text
    assert indexed == [200, 1]
