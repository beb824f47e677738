"""The real turns and requests with which each kind of model is tried."""

import io
import json
import random
import re
import wave
from base64 import b64encode
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from agent import Agent, answers
from agent.calls import failure
from agent.context import window
from agent.media.speech import speak
from agent.media.transcription import transcribe
from agent.model import ModelError
from agent.models import Models
from agent.tool import Arguments, Context, Tool, ToolError
from agent.tools.calculator import calculator
from agent.transcript import Call, Entry, Halt, Image, Question, Turn, Usage, last_turn
from bot.cli.advice import for_the_operator
from bot.cli.doctor import Finding, Level
from bot.settings import Settings
from bot.view.post import clip
from bot.wiring import upload_reader

MAX_STEPS = 3
HARMLESS = ("calculator", "draw_chart")  # all other tools are listed, and not run
CHART = {"Monday": 14, "Tuesday": 37, "Friday": 29}
CACHED_LINES = 450  # some 5,000 tokens; a provider may cache nothing under 4,096
SPOKEN = "Good morning, this is a test."
QUOTED_CHARS = 150


@dataclass
class Bench:
    """What the trials work with."""

    settings: Settings
    models: Models
    tools: Sequence[Tool]
    speech: bytes | None = None  # what the speech model said, for the transcriber to hear

    def agent(self, name: str, tools: Sequence[Tool]) -> Agent:
        listed = [tool if tool.name in HARMLESS else _disarmed(tool) for tool in tools]
        return Agent(
            self.models.get(name),
            listed,
            self.settings.system_prompt,
            MAX_STEPS,
            timezone=self.settings.timezone,
        )


class Trial(NamedTuple):
    check: str
    run: Callable[[str, Bench], Awaitable[Finding]]
    usual: Usage  # about what it takes


class Subject(NamedTuple):
    """A model, and the trials for the work that the settings give it."""

    name: str
    trials: Sequence[Trial]
    chats: bool = False


class Outcome(NamedTuple):
    check: str
    level: Level
    text: str


class GivenUp(Exception):
    """A trial cannot go on. The text says why."""


def subjects(settings: Settings, models: Models, chat_models: Sequence[str]) -> list[Subject]:
    found = [Subject(name, CHAT_TRIALS, chats=True) for name in chat_models]
    if settings.vision_model and settings.vision_model not in chat_models:
        found.append(Subject(settings.vision_model, [IMAGE]))
    others = [
        (settings.image_model, PICTURE),
        (settings.speech_model, SPEECH),
        (upload_reader(settings, models).transcribe_model, HEARING),
    ]
    return found + [Subject(name, [trial]) for name, trial in others if name]


async def outcome_of(trial: Trial, name: str, bench: Bench) -> Outcome:
    try:
        return Outcome(trial.check, *await trial.run(name, bench))
    except ModelError as error:
        return Outcome(trial.check, "FAIL", for_the_operator(error.halt))
    except GivenUp as error:
        return Outcome(trial.check, "FAIL", str(error))


async def _tool_call(name: str, bench: Bench) -> Finding:
    """All the bot's tools are listed, since a server may refuse any one's schema."""
    first = random.randrange(10_000, 100_000)
    second = random.randrange(1_000, 10_000)
    question = Question(f"Use the calculator to work out {first} * {second}.")
    turn = await _answered(bench.agent(name, bench.tools), [question])
    if not _successes(turn, "calculator"):
        return "FAIL", f"The calculator did not run. {_what_it_did(turn)} Try another PROTOCOL or model."
    if str(first * second) not in _digits(answers.whole(turn)):
        return "warn", f"It called the tool, but its answer lacks {first * second}: {_quoted_answer(turn)}"
    return "ok", "It called the calculator, and answered with the result."


async def _chart(name: str, bench: Bench) -> Finding:
    """Its arguments hold a list of objects, which some servers cannot fill."""
    figures = ", ".join(f"{day} {count}" for day, count in CHART.items())
    question = Question(f"Use draw_chart to draw a bar chart of the visitors: {figures}.")
    tools = [tool for tool in bench.tools if tool.name == "draw_chart"]
    turn = await _answered(bench.agent(name, tools), [question])
    drawn = _successes(turn, "draw_chart")
    if not drawn:
        return "FAIL", f"No chart was drawn. {_what_it_did(turn)}"
    given = re.findall(r"\d+", json.dumps(drawn[-1].arguments))
    if not all(str(count) in given for count in CHART.values()):
        return "FAIL", f"The chart lacks some of the figures. {_what_it_did(turn)}"
    return "ok", "It filled in the chart's arguments, and the chart was drawn."


async def _image(name: str, bench: Bench) -> Finding:
    number = str(random.randrange(1_000, 10_000))
    question = Question("Which number is written in this image?", images=(_showing(number),))
    turn = await _ended(bench.agent(name, ()), [question])
    describer = bench.settings.vision_model
    if turn.halt and turn.halt.reason == "no_vision" and name != describer:
        if describer:
            return "ok", f"It takes no images, so {describer} describes them."
        return "warn", "It takes no images. To have them described, set VISION_MODEL."
    _check_answered(turn)
    if number not in _digits(answers.whole(turn)):
        return "warn", f"It took an image of {number}, but may not have seen it: {_quoted_answer(turn)}"
    return "ok", "It read a number in an image."


async def _cache(name: str, bench: Bench) -> Finding:
    """Asks twice in one conversation, whose beginning the server should read only once."""
    if bench.models.locate(name)[0].bills_nothing:
        return "ok", "Not tried, since a local server bills nothing."
    agent = bench.agent(name, [calculator])
    notes = "The north gate of the garden is painted green every spring.\n" * CACHED_LINES
    if window.tokens(notes) > await agent.room() * 3 // 4:
        return "ok", "Not tried, since the context is too small for a request that providers cache."
    transcript: list[Entry] = [Question(f"{notes}In one word, what colour is the gate?")]
    await _answered(agent, transcript)
    transcript.append(Question("In one word, when is it painted?"))
    usage = (await _answered(agent, transcript)).steps[0].reply.usage
    if not usage.cached_tokens:
        return "warn", "The server reported no cached input for a follow-up, so each step may cost in full."
    return "ok", f"Of a follow-up's {usage.input_tokens:,} tokens, {usage.cached_tokens:,} were cached."


async def _picture(name: str, bench: Bench) -> Finding:
    (draw,) = (tool for tool in bench.tools if tool.name == "draw_picture")
    try:
        await draw.run({"prompt": "A red apple on a white table."}, Context())
    except ToolError as error:
        return "FAIL", failure(draw, error)
    return "ok", "It drew a picture."


async def _speech(name: str, bench: Bench) -> Finding:
    bench.speech = await speak(bench.models, name, SPOKEN)
    return "ok", "It spoke a sentence."


async def _hearing(name: str, bench: Bench) -> Finding:
    if not bench.speech:
        await transcribe(bench.models, name, _silence(), "wav", stated_seconds=1)
        return "ok", "It took a second of silence. With a SPEECH_MODEL, it would be given words."
    heard = await transcribe(bench.models, name, bench.speech, "mp3")
    if "morning" not in heard.lower():
        return "warn", f'It heard "{clip(heard, QUOTED_CHARS)}" for "{SPOKEN}"'
    return "ok", "It wrote down what the speech model said."


IMAGE = Trial("image", _image, Usage(500, 200))
CHAT_TRIALS = (
    Trial("tool call", _tool_call, Usage(4_000, 500)),
    Trial("chart", _chart, Usage(1_500, 500)),
    IMAGE,
    Trial("cache", _cache, Usage(12_000, 300)),
)
PICTURE = Trial("picture", _picture, Usage(10, 1_500))
SPEECH = Trial("speech", _speech, Usage(30, 45))
HEARING = Trial("transcription", _hearing, Usage(75, 10, audio_seconds=3))


async def _ended(agent: Agent, transcript: list[Entry]) -> Turn:
    async for _ in agent.run(transcript):
        pass
    return last_turn(transcript)


async def _answered(agent: Agent, transcript: list[Entry]) -> Turn:
    turn = await _ended(agent, transcript)
    _check_answered(turn)
    return turn


def _check_answered(turn: Turn) -> None:
    if not turn.answer:
        cause = for_the_operator(turn.halt or Halt("repeating"))  # only a repeated call can wait here
        raise GivenUp(f"{cause} {_what_it_did(turn)}" if turn.steps else cause)


def _disarmed(tool: Tool) -> Tool:
    async def refuse(arguments: Arguments, context: Context) -> str:
        raise ToolError("This tool is not run in a check.")

    return replace(tool, run=refuse, approval=False, writes=False, guarded=False)


def _successes(turn: Turn, tool: str) -> list[Call]:
    return [call for step in turn.steps for call, _ in step.successes if call.tool == tool]


def _what_it_did(turn: Turn) -> str:
    """Its last call and that call's result, or else its last words."""
    if not turn.tool_steps:
        return f'It wrote: "{clip(turn.steps[-1].reply.text, QUOTED_CHARS)}"'
    step = turn.tool_steps[-1]
    call = step.reply.calls[-1]
    arguments = clip(json.dumps(call.arguments, ensure_ascii=False), 2 * QUOTED_CHARS)
    result = step.results[call.id].text if call.id in step.results else ""
    return f'It called {call.tool} with {arguments}, which gave "{clip(result, QUOTED_CHARS)}".'


def _quoted_answer(turn: Turn) -> str:
    return f'"{clip(answers.whole(turn), QUOTED_CHARS)}"'


def _digits(text: str) -> str:
    """A model may group a number's digits in any way."""
    return "".join(filter(str.isdigit, text))


def _showing(text: str) -> Image:
    import PIL.Image
    from PIL import ImageDraw

    picture = PIL.Image.new("RGB", (320, 160), "white")
    ImageDraw.Draw(picture).text((160, 80), text, fill="black", anchor="mm", font_size=96)
    file = io.BytesIO()
    picture.save(file, "PNG")
    return Image("image/png", b64encode(file.getvalue()).decode())


def _silence() -> bytes:
    rate = 16_000
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(bytes(2 * rate))
    return file.getvalue()
