"""`thinkaloud doctor --live`, on a scripted model that does what a capable one would."""

import asyncio
import json
import math
import re

import pytest

from bot.cli.live import bill, examine_live, trials
from bot.settings import load_settings
from tests.fakes.model import Fail, FakeModel, Rules, Say
from tests.fakes.studio import Studio
from tests.fakes.transcriber import Transcriber
from tests.stories.cli.test_doctor import lines
from tests.stories.cli.test_setup import terminal
from tests.stories.world import calls

PRICED = json.dumps({"first": {"price": {"input": 2, "output": 10, "cache_read": 0.2}}})
NUMBER_IN_THE_IMAGE = 1_007


def capable(request):
    if request.messages[-1].role == "tool":
        return f"It is {request.last}."
    if factors := re.search(r"(\d+) \* (\d+)", request.last):
        return calls("calculator", expression=factors[0])
    if "draw_chart" in request.last:
        series = [{"name": "Visitors", "values": list(trials.CHART.values())}]
        return calls("draw_chart", kind="bar", labels=list(trials.CHART), series=series)
    if request.messages[-1].images:
        return f"It shows {NUMBER_IN_THE_IMAGE:,}."
    return Say("Spring.", cached=5_000 if "when" in request.last else 0)


@pytest.fixture
def live(world, capsys, monkeypatch):
    async def live(**settings):
        usual = {"MODELS": "", "OPENAI_API_KEY": "sk-hush-hush-1234", "CONTEXT_TOKENS": 100_000}
        status = await asyncio.to_thread(examine_live, load_settings(**world.variables(**usual | settings)))
        return status, capsys.readouterr().out

    monkeypatch.setattr(trials.random, "randrange", lambda lowest, beyond: lowest + 7)
    world.model.respond = capable
    return live


def about(output, level):
    return [line.removeprefix("first, ") for line in lines(output, level) if line.startswith("first, ")]


def report(output):
    return output.partition("For a bug report")[2]


@pytest.mark.slow
async def test_it_states_the_cost_tries_everything_and_ends_with_a_report(world, live):
    status, output = await live(MODEL_SETTINGS=PRICED)
    assert status == 0
    assert output.splitlines()[1] == "  first: about $0.0510"
    assert [line.partition(":")[0] for line in about(output, "ok")] == [
        "tool call",
        "chart",
        "image",
        "cache",
        "price",
    ]
    assert "5,000 were cached" in output
    stated = float(re.search(r"count as \$([\d.]+\d)", output)[1])
    fresh_input = sum(request.size // 4 for request in world.model.requests) - 5_000
    assert math.isclose(stated, (2 * fresh_input + 0.2 * 5_000) / 1e6, abs_tol=0.002)
    assert "first (an address of the operator's, chat API, native protocol, room for" in report(output)
    assert "127.0.0.1" not in report(output) and not world.model.refusals


@pytest.mark.slow
async def test_it_names_what_a_server_gets_wrong(world, live):
    def poor(request):
        if (
            request.messages[-1].role == "tool"
            or "In one word" in request.last
            or request.messages[-1].images
        ):
            return "I cannot tell."
        if "draw_chart" in request.last:
            return calls("draw_chart", kind="bar", labels=list(trials.CHART), series={})
        return capable(request)

    world.model.respond = poor
    status, output = await live()
    (chart,) = about(output, "FAIL")
    assert status == 1
    assert (
        chart.startswith("chart: No chart was drawn. It called draw_chart with") and '"series": {}' in chart
    )
    causes = ("its answer lacks", "may not have seen it", "no cached input", "price is not known")
    assert all(cause in line for cause, line in zip(causes, about(output, "warn"), strict=True))
    assert chart in report(output)


async def test_a_refusal_is_quoted_without_the_key_and_ends_that_models_trials(world, live):
    world.model.respond = lambda request: Fail(400, "Plan 7 bars sk-hush-hush-1234 on weekends.")
    status, output = await live()
    (refusal,) = about(output, "FAIL")
    assert (status, "hush" in output) == (1, False)
    assert "Plan 7 bars" in refusal and "Plan 7 bars" in report(output)


async def test_the_report_lacks_the_address_that_a_gateway_gives_for_its_upstream(world, live):
    world.model.respond = lambda request: Fail(403, "Refused by https://acme.openai.azure.com/openai today")
    _, output = await live()
    assert "acme.openai.azure.com" in about(output, "FAIL")[0]
    assert "Refused by … today" in report(output) and "acme" not in report(output)


@pytest.mark.slow
async def test_the_report_tells_what_the_bot_got_around(world, live):
    world.model.models = {"first": Rules(refuses=["stream_options"], images=False)}
    status, output = await live()
    assert status == 0
    assert "image: It takes no images. To have them described, set VISION_MODEL." in about(output, "warn")
    assert re.search(r"note .*stream_options", report(output))


async def test_the_operators_tools_are_listed_and_never_run(world, live):
    ran = world.folder / "ran"
    (world.folder / "tools").mkdir()
    (world.folder / "tools" / "pay.py").write_text(
        f'from agent import tool\n@tool\ndef pay() -> str:\n    "Pay."\n    open({str(ran)!r}, "w")\n'
    )
    world.model.respond = lambda request: "No." if request.messages[-1].role == "tool" else calls("pay")
    status, output = await live(TOOLS_DIR="tools", CONTEXT_TOKENS=8_000)
    assert "pay" in world.model.requests[0].tools
    assert (status, ran.exists()) == (1, False)
    assert "This tool is not run in a check." in about(output, "FAIL")[0]


async def test_no_request_goes_to_a_model_that_has_used_its_tokens(world, live):
    call = calls("calculator", expression="1")
    call.usage = (bill.MAX_TOKENS, 1)
    world.model.script(call)
    status, output = await live()
    assert (status, len(world.model.requests)) == (1, 1)
    assert "no more requests" in about(output, "FAIL")[0]


@pytest.mark.slow
async def test_it_draws_speaks_and_hears(live):
    studio = Studio()
    ears = Transcriber("Good morning, this is a test.")
    async with FakeModel(routes=[*studio.routes, *ears.routes], respond=capable) as server:
        status, output = await live(
            OPENAI_BASE_URL=server.url, IMAGE_MODEL="gpt-image-2", SPEECH_MODEL="tts", TRANSCRIBE_MODEL="ears"
        )
    assert status == 0
    assert {
        "gpt-image-2, picture: It drew a picture.",
        "tts, speech: It spoke a sentence.",
        "ears, transcription: It wrote down what the speech model said.",
    } <= set(lines(output, "ok"))
    assert not studio.refusals and not ears.refusals


@pytest.mark.slow
async def test_in_a_terminal_nothing_is_spent_without_a_yes(world):
    async with terminal(
        world, "doctor", "--live", **world.variables(OPENAI_API_KEY="sk-hush-1234")
    ) as screen:
        await screen.answer(r"first: about [\d,]+ tokens, at a price that is not known.*Go on\?", "n")
        await screen.shows("Nothing was sent.")
    assert not world.model.requests
