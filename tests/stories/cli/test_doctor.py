"""`thinkaloud doctor`. The world points every service that it tries at a fake."""

import re

import pytest

from bot.cli.doctor import examine, webhook_address
from bot.settings import load_settings
from tests.fakes.model import Fail, Rules
from tests.stories.admin_kit import own_tools, request_for
from tests.stories.cli.test_terminal import thinkaloud
from tests.stories.world import calls

CALL = calls("calculator", expression="1234*5678")


@pytest.fixture
def doctor(world, capsys):
    async def doctor(**settings):
        status = await examine(load_settings(**world.variables(**{"MODELS": ""} | settings)))
        return status, capsys.readouterr().out

    world.model.respond = lambda request: CALL
    return doctor


def lines(output, level):
    return [line[6:] for line in output.splitlines() if line.startswith(level)]


async def test_it_reports_each_part_and_leaves_a_running_bot_alone(world):
    world.model.models = {"first": Rules(), "second": Rules(tools=False)}
    world.model.script(
        CALL, 'Thought: I multiply.\nAction: calculator\nAction Input: {"expression": "2"}', "Hi."
    )
    await world.start(REDIS_URL="")
    before = len(world.telegram.calls)
    status, output, errors = await thinkaloud(world, "doctor", REDIS_URL="")
    assert (status, errors) == (0, "")
    assert [re.sub(r"\d[\d,]*", "N", line) for line in lines(output, "ok")] == [
        "The token is that of @thinkaloud_bot.",
        "No other webhook takes the messages.",
        "Redis answers, and shows no setting that loses data.",
        "first called a tool, with the native protocol.",
        "second called a tool, with the text protocol.",
        "Tools from built-in: N. Listed whole, they add N bytes to a request.",
        *(f"{x} has room for N tokens, so each request lists all these tools." for x in ("first", "second")),
        "run_python has full Python, and its sandbox passed its probes.",
        *(f"{name} works." for name in ("get_weather", "web_search", "wikipedia")),
    ]
    assert "/setprivacy" in lines(output, "warn")[0]
    made = {call.method for call in world.telegram.calls[before:]}
    assert made - {"setMyCommands", "deleteMyCommands"} == {"getMe", "getWebhookInfo"}
    question = world.member.say("Hello")
    await world.telegram.until(lambda: question.reply and question.reply.text == "Hi.")


@pytest.mark.parametrize(("mode", "level"), [("auto", "warn"), ("native", "FAIL")])
async def test_it_says_why_python_has_no_sandbox(world, doctor, monkeypatch, mode, level):
    async def fault(hidden):
        return "The kernel offers no Landlock."

    monkeypatch.setattr("bot.cli.doctor.sandbox_fault", fault)
    _, output = await doctor(PYTHON_SANDBOX=mode)
    assert "no Landlock." in "".join(lines(output, level))


async def test_each_fault_that_stops_the_bot_gets_a_line(world, doctor):
    world.model.script(Fail(401))
    status, output = await doctor(
        TELEGRAM_BOT_TOKEN="5:hush-1", REDIS_URL=f"unix://{world.folder}/none", FALLBACK_MODEL="second"
    )
    token, redis, model = lines(output, "FAIL")
    assert status == 1
    assert "@BotFather" in token
    assert "REDIS_URL" in redis
    assert model == "first refused the API key, so check it. Details: The server had an error"
    assert "hush" not in output


async def test_what_the_bot_can_do_without_is_a_warning(world, doctor):
    (world.folder / "tools").mkdir()
    (world.folder / "tools" / "broken.py").write_text("import nothing_of_the_kind")
    world.telegram.privacy, world.model.models = False, {"first": Rules()}
    world.telegram.updates.webhook_url = f"{world.web.url}/hush"
    world.model.script("It is 7006652.")
    await world.redis.config_set("appendfsync", "everysec")
    try:
        status, output = await doctor(
            MODELS="gone", TOOLS_DIR="tools", SEARXNG_URL=f"{world.web.url}/none", MAX_STEP=3
        )
    finally:
        await world.redis.config_set("appendfsync", "always")
    causes = (
        "MAX_STEPS?",
        "webhook",
        "appendfsync",
        "no tool",
        "gone",
        "nothing_of_the_kind",
        "SearXNG",
        "WIKIPEDIA_CONTACT",
    )
    assert all(cause in line for cause, line in zip(causes, lines(output, "warn"), strict=True))
    assert (status, "hush" in output) == (0, False)


async def test_with_no_bot_running_it_creates_no_data(world, doctor):
    status, output = await doctor(REDIS_URL="")
    assert (status, "own Redis starts" in output, list(world.folder.iterdir())) == (0, True, [])
    (world.folder / "data").touch()
    status, output = await doctor(REDIS_URL="")
    assert (status, "DATA_DIR" in lines(output, "FAIL")[0]) == (1, True)


async def test_it_tells_what_each_source_adds_and_when_tool_search_applies(world, doctor):
    for name, text in {"good": "---\ndescription: Do well.\n---\nSo.", "bare": "No front matter."}.items():
        (world.folder / "skills" / name).mkdir(parents=True)
        (world.folder / "skills" / name / "SKILL.md").write_text(text)
    _, output = await doctor(TOOLS_DIR=own_tools(world, 300), SKILLS_DIR="skills", CONTEXT_TOKENS=4096)
    sizes = dict(re.findall(r"ok +Tools from (\S+): \d+\. Listed whole, they add ([\d,]+) bytes", output))
    assert list(sizes) == ["built-in", "folder:many.py", "folder:rocket.py", "skills"]
    assert 30_000 < int(sizes["folder:many.py"].replace(",", "")) < 60_000
    assert "first has room for 3,600 tokens, so tool search applies" in output
    assert any("bare is left out" in line for line in lines(output, "warn"))


async def test_it_tries_added_models_and_counts_the_tools_that_a_chat_has(world, doctor):
    await world.start()
    await world.ask(world.admin, "/model openai:third")
    await world.redis.hset(f"{world.prefix}options:0", "added:groq:fourth", "fourth")
    count = len((await request_for(world, world.member)).tools)
    world.model.models = {"first": Rules()}
    status, output = await doctor()
    assert status == 0 and f"Tools from built-in: {count}." in output
    assert "does not know openai:third" in output and "groq:fourth was added with /model, but" in output


async def test_the_picture_and_speech_models_are_checked_without_being_paid(world, doctor):
    world.model.models = {"first": Rules(), "painter": Rules()}
    status, output = await doctor(IMAGE_MODEL="painter", SPEECH_MODEL="speeker")
    assert "ok    IMAGE_MODEL: the server lists painter. It has no known price" in output
    assert (status, "warn  SPEECH_MODEL: the server does not list speeker" in output) == (0, True)
    assert [request.model for request in world.model.requests] == ["first"]
    for setting in ("IMAGE_MODEL", "SPEECH_MODEL"):
        status, output = await doctor(GROQ_BASE_URL=world.model.url, GROQ_API_KEY="k", **{setting: "groq:m"})
        assert status == 1 and lines(output, "FAIL")[0].startswith(f"{setting}: groq has no")


@pytest.mark.parametrize(
    ("url", "refused"),
    [
        ("http://bot.example/in", True),
        ("https://bot.example:8080", True),
        ("https://bot.example:88/in", False),
    ],
)
async def test_a_webhook_address_that_telegram_would_refuse(world, doctor, url, refused):
    _, output = await doctor(WEBHOOK_URL=url)
    assert any("WEBHOOK_URL" in line for line in lines(output, "warn")) == refused
    at_telegram = load_settings(**world.variables(WEBHOOK_URL=url, TELEGRAM_API_URL=""))
    assert [level for level, _ in webhook_address(at_telegram)] == ["FAIL"] * refused
