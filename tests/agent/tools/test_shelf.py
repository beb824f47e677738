import pytest

from agent import File, ToolError
from agent.documents import Document
from agent.tools.file_names import distinct
from agent.tools.shelf import Shelf
from agent.tools.workspace import MAX_WORK_FILES, MAX_WORK_MEGABYTES


async def contents(shelf):
    return {path: await shelf.read(path) for path in await shelf.listing()}


async def test_a_changed_file_takes_the_name_and_the_original_stays():
    shelf = Shelf(File("lease.txt", b"sent"))
    assert (await shelf.listing())["lease.txt"].becomes == "older-lease.txt"
    shelf.add_made(File("lease.txt", b"first edit"))
    shelf.add_made(File("lease.txt", b"second edit"))
    assert await contents(shelf) == {"older-lease.txt": b"sent", "lease.txt": b"second edit"}
    assert await (await shelf.open("older-lease.txt")).pages([1]) == ["sent"]
    assert shelf.made == [File("lease.txt", b"second edit")]


async def test_names_are_safe_in_a_folder():
    shelf = Shelf(File("../../a:b.csv", b"1"), File("work", b"2"))
    assert await contents(shelf) == {"a_b.csv": b"1", "_work": b"2"}


def test_names_that_become_the_same_are_told_apart():
    assert distinct(["a:b.csv", "3-a_b.csv", "a?b.csv"]) == ["a_b.csv", "3-a_b.csv", "4-a_b.csv"]


async def test_a_document_without_its_source_says_so():
    shelf = Shelf(Document("notes.txt", ("text",)))
    assert not (await shelf.listing())["notes.txt"].kept
    with pytest.raises(ToolError, match=r"The original of 'notes\.txt' is not kept"):
        await shelf.read("notes.txt")


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        ({f"work/{n}": b"" for n in range(MAX_WORK_FILES)}, "100 files"),
        ({"work/big": bytes(MAX_WORK_MEGABYTES << 20)}, "20 MB"),
        ({"work/../up": b""}, "no plain path"),
        ({"work/\udcff": b""}, "no plain path"),
        ({"elsewhere": b""}, "no plain path"),
    ],
)
async def test_work_changes_whole_or_not_at_all(changed, why):
    shelf = Shelf()
    await shelf.save_work({"work/a": b"1", "work/in/b": b"2", "work/c": b"3"}, [])
    await shelf.save_work({"work/a": b"4"}, ["work/c"])
    with pytest.raises(ToolError, match=why):
        await shelf.save_work(changed, ["work/a"])
    assert await contents(shelf) == {"work/a": b"4", "work/in/b": b"2"}
