"""The installed command, as someone at a terminal meets it."""

import asyncio
import os
import pty
import re
import signal
from pathlib import Path

import pytest

from bot.errors import SetupError
from tests.fakes import samples
from tests.fakes.model import Fail, Rules
from tests.stories.faults import give_tools
from tests.stories.questions.test_approvals import paid  # noqa: F401 (a fixture)
from tests.stories.world import THINKALOUD, calls, eventually


async def thinkaloud(world, *arguments, stdin=asyncio.subprocess.PIPE, typed=None, **settings):
    process = await asyncio.create_subprocess_exec(
        THINKALOUD,
        *arguments,
        env={"PATH": os.environ["PATH"], **world.variables(**settings)},
        stdin=stdin,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, errors = await process.communicate(typed and typed.encode())
    return process.returncode, output.decode(), errors.decode()


async def test_ask_prints_the_answer_alone_and_the_steps_beside_it(world):
    world.model.script(calls("calculator", "I \x1b[2Jmultiply.", expression="6*7"), "It is 42.")
    assert await thinkaloud(world, "ask", "What is", "6*7?", TELEGRAM_BOT_TOKEN="") == (
        0,
        "It is 42.\n",
        "💭 I [2Jmultiply.\n🔧 calculator  6*7\n   ↳ 42\n",
    )


async def test_ask_prints_an_answer_that_was_written_before_a_last_call(world):
    world.model.script(calls("calculator", "1. Boil.\n2. Steep.\n3. Pour.", expression="6*7"), "42 kcal.")
    assert (await thinkaloud(world, "ask", "Tea?"))[1] == "1. Boil.\n2. Steep.\n3. Pour.\n\n42 kcal.\n"


async def test_ask_fails_with_one_sentence(world):
    world.model.script(Fail(401))
    sentence = (
        "first refused the API key, so the operator needs to check it. Details: The server had an error\n"
    )
    assert await thinkaloud(world, "ask", "Hi") == (1, "", sentence)


async def test_ask_says_why_the_fallback_model_answers(world):
    world.model.script(Fail(401), "Hello.")
    status, output, errors = await thinkaloud(world, "ask", "Hi", FALLBACK_MODEL="second")
    assert (status, output) == (0, "Hello.\n") and errors.startswith("⚠️ first refused the API key")


async def test_chat_keeps_a_history_until_new_and_asks_for_approval(world, paid):  # noqa: F811
    world.model.script("Hello.", calls("pay", to="Bo"), "Paid.", calls("pay", to="Cy"), "Not paid.")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"I am Ada\nPay Bo\ny\n/new\nPay Cy\n\n\x04")
    status, output, errors = await thinkaloud(world, "chat", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (status, output, paid()) == (0, "Hello.\nPaid.\nNot paid.\n", ["Bo"])
    assert 'pay needs your approval to run with {"to": "Bo"}' in errors
    assert ["I am Ada" in request.text for request in world.model.requests] == [True] * 3 + [False] * 2


async def test_a_token_that_telegram_refuses_gets_one_line_without_the_token(world):
    status, _, errors = await thinkaloud(world, TELEGRAM_BOT_TOKEN="5:Wrong-Token_1")
    assert (status, errors.count("\n")) == (1, 1)
    assert errors.startswith("thinkaloud: TELEGRAM_BOT_TOKEN was refused.")
    assert "Wrong-Token" not in errors


async def test_with_its_own_redis_the_bot_keeps_history_and_logs_no_secret(world):
    settings = {"REDIS_URL": "", "LOG_LEVEL": "debug", "LOG_PROMPTS": "1", "OPENAI_API_KEY": "sk-secret-123"}
    world.telegram.fail("getUpdates", times=1, code=502)
    world.model.respond = lambda request: "Noted."
    for text in ("My word is quince.", "Which word?"):
        process = await world.spawn(**settings)
        question = world.member.say(text)
        await world.telegram.until(lambda q=question: q.reply and q.reply.text == "Noted.", 30)
        await eventually(lambda p=process: "quince" in p.output)
        assert await process.end(signal.SIGTERM) == 0
        assert not any(s in process.output for s in ("sk-secret", "AAFakeToken", "Traceback"))
    assert "quince" in world.model.requests[-1].text


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("TELEGRAM_BOT_TOKEN", "", "@BotFather"),
        ("TELEGRAM_BOT_TOKEN", "half-a-secret", "whole token"),
        ("MODEL", "anthropic:claude", "ANTHROPIC_API_KEY"),
        ("ADMIN_USER_IDS", "@ada", "@ada is not a numeric id"),
        ("MAX_STEPS", "many", "integer"),
        ("PROTOCOL", "xml", "'native'"),
        ("OPENAI_BASE_URL", "localhost:11434", "http://"),
        ("TIMEZONE", "Mars/Olympus", "timezone"),
        ("SERVERS", "{half-a-secret", "JSON"),
        ("REDIS_URL", "half-a-secret", "redis://"),
        ("REDIS_URL", "redis://:half-a-secret@127.0.0.1:1", "check the server"),
        ("PROMPT_TEMPLATE_FILE", "missing.txt", "No such file"),
    ],
)
async def test_a_bad_setting_gets_one_line_that_names_it(world, name, value, advice):
    with pytest.raises(SetupError) as raised:
        await world.start(**{name: value})
    line = str(raised.value)
    assert name in line
    assert advice in line
    assert "\n" not in line
    assert "half-a-secret" not in line


async def test_ask_takes_files(world):
    world.model.models = {"first": Rules(images=False), "eyes": Rules()}
    (world.folder / "sales.CSV").write_bytes(samples.csv(samples.sales(5000), ";", "utf-16"))
    (world.folder / "photo.png").write_bytes(samples.png())
    code = "sum(row['order'] for row in rows('sales.CSV'))"
    world.model.script("A red square.", calls("run_python", code=code), "Done.")
    files = ("--file", "sales.CSV", "--file", "photo.png")
    status, output, errors = await thinkaloud(world, "ask", *files, "Sum it", VISION_MODEL="eyes")
    assert (status, output) == (0, "Done.\n")
    assert "↳ 12502500" in errors
    assert "A red square." in world.model.requests[-1].text
    missing = await thinkaloud(world, "ask", "--file", "missing.pdf", "Well?")
    assert missing == (1, "", "missing.pdf: No such file or directory\n")


async def test_a_tools_files_are_saved_beside_what_is_there_and_read_in_the_next_question(world):
    (world.folder / "list.csv").write_text("mine")
    (world.folder / "list-2.csv").symlink_to(world.folder / "elsewhere")
    made = calls("send_file", name="list.csv", content="item,cost\nTea,4\nJam,6")
    total = calls("run_python", code="sum(row['cost'] for row in rows(''))")
    world.model.script(made, "Sent.", total, calls("read_document"), "Ten.", "Hi.")
    status, _, errors = await thinkaloud(world, "chat", typed="A list\nAdd it up\n/new\nHello\n")
    assert status == 0 and f"Saved {world.folder / 'list-3.csv'}" in errors and "↳ 10" in errors
    assert (world.folder / "list.csv").read_text() == "mine" and not (world.folder / "elsewhere").exists()
    assert "Jam,6" in (world.folder / "list-3.csv").read_text("utf-8-sig")
    assert "Jam,6" in world.model.requests[-2].last
    assert ["read_document" in r.tools for r in world.model.requests] == [False, *[True] * 4, False]


async def test_ask_shows_scans_and_names_a_guessed_encoding(world):
    (world.folder / "scan.pdf").write_bytes(samples.pdf("Cover", ""))
    (world.folder / "note.txt").write_bytes("Встреча перенесена на пятницу, в три часа дня.".encode("cp1251"))
    world.model.script(calls("read_document", name="scan.pdf", page=2), "Seen.")
    status, _, errors = await thinkaloud(world, "ask", "--file", "scan.pdf", "--file", "note.txt", "Read")
    assert status == 0 and re.search("note.txt is in the encoding .*1251", errors)
    assert [sum(m.images for m in request.messages) for request in world.model.requests] == [0, 1]


async def test_falling_back_to_the_vision_model_repeats_no_step(world):
    effects = give_tools(world)
    (world.folder / "photo.png").write_bytes(samples.png())
    refusal = Fail(400, "This model does not support image input.")
    world.model.script(calls("look_up", item="tea"), refusal, "A red square.", "Done.")
    result = await thinkaloud(world, "ask", "--file", "photo.png", "Price?", VISION_MODEL="eyes")
    assert result[:2] == (0, "Done.\n") and effects() == ["look_up tea"]
    assert all(text in world.model.requests[-1].text for text in ("A red square.", "price of tea"))


async def test_a_tools_question_is_put_to_the_person_if_there_is_one(world):
    (folder := world.folder / "tools").mkdir()
    (folder / "pick.py").write_text(
        "from agent.tool import Output, tool\n@tool(repeatable=True)\ndef pick() -> Output:\n"
        "    'Ask.'\n    return Output('Which?', options=('Tea', 'Jam'))\n"
    )
    world.model.script(calls("pick"), "Jam it is.", calls("pick"), "No idea.")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"2\n")
    _, output, errors = await thinkaloud(world, "ask", "Shop", stdin=terminal, TOOLS_DIR=folder)
    os.close(keyboard)
    os.close(terminal)
    assert (output, world.model.requests[1].last) == ("Jam it is.\n", "Jam") and "2. Jam" in errors
    assert (await thinkaloud(world, "ask", "Shop", TOOLS_DIR=folder))[:2] == (0, "No idea.\n")
    assert "no answer" in world.model.requests[3].last


async def test_the_version_is_the_changelogs_newest(world):
    newest = re.search(r"## (\d\S+)", (Path(__file__).parents[3] / "CHANGELOG.md").read_text("utf-8"))[1]
    assert await thinkaloud(world, "--version") == (0, f"thinkaloud {newest}\n", "")


async def test_ask_says_when_every_call_failed(world):
    world.model.script(calls("calculator", expression="1/0"), "It is 7.")
    _, answer, notes = await thinkaloud(world, "ask", "What is the total?")
    assert answer == "It is 7.\n" and "No tool gave a result" in notes
