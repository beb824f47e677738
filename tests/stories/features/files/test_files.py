"""Files after their question: in pages, of each person, scanned, and made by tools."""

import asyncio
import io
import json
import random

import openpyxl
import pytest

from bot.features.files import file_store, library
from bot.store.database import Database
from tests.fakes import papers, samples
from tests.fakes.model import Rules
from tests.stories.features.sending.test_tool_files import offer  # noqa: F401 (a fixture)
from tests.stories.files_kit import file_keys, images, result_of, start, upload
from tests.stories.world import calls

PRICES = samples.csv([["item", "cost"], ["Tea", 4], ["Jam", 6]])
TOTAL = "sum(row['cost'] for row in rows(''))"


def long_text(lines):
    words, pick = [f"word{n}x" for n in range(2000)], random.Random(1).choices
    prose = [" ".join(pick(words, k=12)) for _ in range(lines)]
    return "\n".join([*prose, "The boiler codes are kept in the cellar."]).encode()


@pytest.fixture
def traffic(monkeypatch):
    """The characters of each call to Redis, both ways."""
    sizes, real = [], Database.attempt

    async def measured(self, *commands, **options):
        replies = await real(self, *commands, **options)
        sizes.append((str(commands[0][:2]), len(str(commands)) + len(str(replies))))
        return replies

    monkeypatch.setattr(Database, "attempt", measured)
    return sizes


async def test_a_long_file_is_written_in_pieces_and_a_page_or_a_search_costs_little(world, traffic):
    await start(world, CONTEXT_TOKENS=4096)
    await upload(world, "long.txt", long_text(10_000))
    assert max(size for _, size in traffic) < 1.2 * file_store.PIECE_CHARS
    for arguments, expected, most in (
        ({"page": 200}, "page 200 of", 5_000),
        ({"search": "boiler code"}, "cellar", 40_000),
    ):
        traffic.clear()
        assert expected in await result_of(world, "read_document", **arguments)
        assert 0 < sum(size for command, size in traffic if "'file:" in command) < most


@pytest.mark.parametrize("piece", [7, len("item,cost\nTea,4\nJam,6\n")])
async def test_a_part_of_any_length_comes_back_whole(world, monkeypatch, piece):
    monkeypatch.setattr(file_store, "PIECE_CHARS", piece)
    await start(world)
    await upload(world, "prices.csv", PRICES)
    assert "]\nitem,cost\nTea,4\nJam,6\n\n[" in await result_of(world, "read_document")
    assert await result_of(world, "run_python", code=TOTAL) == "10"


@pytest.mark.parametrize("then", ["restart", "stop"])
async def test_a_write_that_is_cut_short_is_done_again_or_leaves_nothing(world, monkeypatch, then):
    real, written, stalled = Database.attempt, [], asyncio.Event()

    async def slow(self, *commands, **options):
        if commands and commands[0][0] == "fill_file":
            written.append(commands)
            if len(written) == 2:
                stalled.set()
            if 2 <= len(written) < 20:
                await asyncio.sleep(0.1)  # a slow link
        return await real(self, *commands, **options)

    monkeypatch.setattr(Database, "attempt", slow)
    monkeypatch.setattr(file_store, "PIECE_CHARS", 4000)
    await start(world, CONTEXT_TOKENS=4096)
    world.member.send("document", long_text(1000), name="long.txt")
    await stalled.wait()
    if then == "stop":
        await world.ask(world.member, "/stop")
        assert not await file_keys(world) and "bot:0:files" not in (await world.stored())["space"]
    else:
        await world.restart()
        await world.idle()
        assert "cellar" in await result_of(world, "read_document", search="boiler")
        stored, (key,) = await world.stored(), await file_keys(world)
        assert int(stored["space"]["bot:0:files"]) == sum(len(k) + len(v) for k, v in stored[key].items())


async def test_a_members_uploads_and_new_leave_the_files_of_others(world, monkeypatch):
    monkeypatch.setattr(file_store, "MAX_DOCUMENTS", 3)
    monkeypatch.setattr(file_store, "MAX_A_CONVERSATION", 4)
    group, bob, cy = world.group(), world.telegram.person("Bob"), world.telegram.person("Cy")
    await start(world)

    async def listed():
        return [line.split()[1] for line in (await world.ask(bob, "/files", group)).text.splitlines()[:-1]]

    await upload(world, "bob.csv", PRICES, bob, group)
    for number in range(4):
        await upload(world, f"mel{number}.txt", b"Hello", chat=group)
    assert await listed() == ["bob.csv", "mel1.txt", "mel2.txt", "mel3.txt"]
    await upload(world, "cy.txt", b"Hello", cy, group)
    assert await listed() == ["bob.csv", "mel2.txt", "mel3.txt", "cy.txt"]
    await world.ask(world.member, "/new", group)
    assert await listed() == ["bob.csv", "cy.txt"]
    assert await result_of(world, "run_python", bob, group, code=TOTAL) == "10"
    await world.press(world.admin, await world.ask(world.admin, f"/forget {bob.id}"), "Delete")
    assert await listed() == ["cy.txt"] and "Jam" not in str(await world.stored())


async def test_a_file_of_format_1_is_searched_beside_new_ones_and_goes_with_new(world):
    await world.redis.set(f"{world.prefix}format", 1)
    key, document = f"{world.member.id}:0", {"name": "old.txt", "pages": ["One", "A heron"], "tables": []}
    await world.redis.set(f"{world.prefix}document:{key}:old.txt", json.dumps(document))
    await world.redis.zadd(f"{world.prefix}documents:{key}", {"old.txt": 9e12})
    await start(world)
    await upload(world, "new.txt", b"Another heron")
    found = await result_of(world, "read_document", search="herons")
    assert "[old.txt, page 2]" in found and "[new.txt, page 1]" in found
    await world.ask(world.member, "/new")
    assert not [key for key in await world.stored() if key.startswith(("document", "file"))]


async def test_a_short_scan_goes_with_its_question_and_a_long_one_is_looked_at(world):
    await start(world)
    await upload(world, "short.pdf", samples.pdf("", ""))
    assert images(world.model.requests[-1]) == 2
    await world.ask(world.member, "/new")
    await upload(world, "long.pdf", samples.pdf(*[""] * 9))
    first = world.model.requests[-1]
    assert images(first) == 0 and "read_document(name='long.pdf', page=1)" in first.last
    stored = await world.stored()
    assert not any("source" in stored[key] for key in await file_keys(world))
    await world.restart()
    await result_of(world, "read_document", page=9)
    assert images(world.model.requests[-1]) == 1


async def test_a_model_that_cannot_see_is_told_what_a_scan_shows_or_keeps_the_text(world):
    world.model.models = {"first": Rules(images=False), "eyes": Rules()}
    await start(world)
    assert (await upload(world, "mixed.pdf", samples.pdf("Cover", ""))).text == "Fine."
    await world.restart(VISION_MODEL="eyes")
    world.model.respond = lambda request: "An invoice for 480." if request.model == "eyes" else "Fine."
    assert "An invoice for 480." in await result_of(world, "read_document", page=2)
    assert (await upload(world, "short.pdf", samples.pdf(""))).text == "Fine."
    assert "An invoice for 480." in world.model.requests[-1].last


@pytest.mark.parametrize(("language", "told"), [("en", "I guessed"), ("ru", "кодировка"), ("zh", "编码")])
async def test_the_person_is_told_of_a_guessed_encoding(world, language, told):
    await start(world)
    await world.ask(world.member, f"/settings language {language}")
    text = "Встреча перенесена на пятницу, в три часа дня."
    heading = (await upload(world, "note.txt", text.encode("cp1251"))).text.splitlines()[0]
    assert all(word in heading for word in (told, "note.txt", "1251"))
    assert text in world.model.requests[0].last
    assert (await upload(world, "plain.txt", text.encode())).text == "Fine."


async def test_a_tools_file_is_read_in_the_next_step_and_the_newer_one_wins(world, offer, monkeypatch):  # noqa: F811
    parsed, real = [], library.read_file
    monkeypatch.setattr(library, "read_file", lambda name, data: parsed.append(name) or real(name, data))
    await start(world, ADMIN_USER_IDS=world.member.id)
    world.model.script(offer({"prices.csv": PRICES}), calls("read_document", name="prices.csv"))
    await world.ask(world.member, "Fetch the prices")
    assert ["read_document" in request.tools for request in world.model.requests] == [False, True, True]
    assert "Jam,6" in world.model.requests[-1].last
    doubled = "send_file('prices.csv', [row | {'cost': 2 * row['cost']} for row in rows('prices.csv')])"
    await result_of(world, "run_python", code=doubled)
    assert parsed == ["prices.csv"]
    assert (await world.ask(world.member, "/files")).text.count("prices.csv") == 1
    await world.restart()
    assert [await result_of(world, "run_python", code=TOTAL) for _ in range(2)] == ["20"] * 2
    assert len(parsed) == 2


async def test_a_file_for_the_asker_alone_is_not_kept_for_the_group(world, offer):  # noqa: F811
    group = world.group()
    await start(world)
    world.model.script(offer({"salaries.csv": PRICES}))
    await world.ask(world.admin, "/tools on fetch", group)
    await world.ask(world.admin, "Fetch", group)
    assert world.admin.chat.last.file.name == "salaries.csv" and not await file_keys(world)


async def test_a_csv_with_decimal_commas_comes_back_as_a_clean_sheet_and_a_chart(world):
    await start(world)
    code = """
clean = [{"City": r["Stadt"].strip().title(), "Sales": r["Umsatz"]} for r in rows("") if r["Umsatz"]]
send_file("clean.xlsx", clean)
draw_chart("bar", [r["City"] for r in clean], {"Sales": [r["Sales"] for r in clean]})
"""
    world.model.script(calls("run_python", code=code))
    await upload(world, "umsatz.csv", "Stadt;Umsatz\nköln ;1.234,50\nBONN;99,25\nUlm;\n".encode())
    sheet, chart = (message for message in world.member.chat.shown if message.file)
    rows = list(openpyxl.load_workbook(io.BytesIO(sheet.file.data)).active.values)
    assert rows == [("City", "Sales"), ("Köln", 1234.5), ("Bonn", 99.25)]
    assert (sheet.file.name, chart.kind) == ("clean.xlsx", "photo")
    assert await result_of(world, "run_python", code="sum(r['Sales'] for r in rows(''))") == "1333.75"


@pytest.mark.parametrize(
    ("name", "data", "total"),
    [
        (
            "bank.csv",
            b"Account,Everyday\n\nDate,Text,cost\n2026-01-02,Pay,+2500.00\n2026-01-03,Rent,-900.00",
            1600,
        ),
        ("note.csv", b"item,cost\nTea,40\nJam,60\nTotal,100\nPrices include tax,", 100),
        ("records.json", json.dumps([{"id": n, "cost": 3} for n in range(1500)]).encode(), 4500),
        ("web.xls", b"<table><tr><th>item<th>cost<tr><td>Tea<td>4<tr><td>Jam<td>6</table>", 10),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_untidy_table_adds_up(world, name, data, total):
    await start(world)
    await upload(world, name, data)
    assert float(await result_of(world, "run_python", code=TOTAL)) == total


async def test_a_czech_statement_is_summed_and_its_raw_rows_are_there(world):
    await start(world)
    lines = [
        "Výpis z běžného účtu",
        "",
        "Datum;Příjemce;Částka",
        "02.03.2026;Pekařství U Nováků;-124,50 Kč",
        "03.03.2026;Výplata mzdy za únor;32 000,00 Kč",
        "05.03.2026;Nájemné za březen;-9 000,00 Kč",
        "Celkem;;22 875,50 Kč",
    ]
    await upload(world, "výpis.csv", "\r\n".join(lines).encode("cp1250"))
    question = world.model.requests[-1].last
    assert "assumed to be Windows-1250" in question and '"32 000,00 Kč"' in question
    assert await result_of(world, "run_python", code="sum(r['Částka'] for r in rows(''))") == "22875.5"
    raw = await result_of(world, "run_python", code="rows('', raw=True)")
    assert raw == str([line.split(";") if line else [] for line in lines])


async def test_other_formats_reach_the_model_as_their_reader_sees_them(world):
    await start(world)
    await upload(world, "book.epub", papers.epub("<p>Add 10<sup>6</sup> cells.</p>"))
    assert "Add 10⁶ cells." in world.model.requests[-1].last
