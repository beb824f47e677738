"""`thinkaloud chat` and `thinkaloud ask`: the agent with live steps, and no Telegram or Redis."""

import asyncio
import json
import re
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from agent import Agent, answers, summary
from agent.attachments import MAX_MEGABYTES, Upload, UploadReader, evened_out, share_of, with_materials
from agent.documents import BadFile
from agent.model import ModelError, explain
from agent.tools.document import Shelf, read_document
from agent.transcript import (
    Call,
    Entry,
    Event,
    Halt,
    Progress,
    Question,
    Reply,
    Result,
    Verdict,
    findings,
    last_turn,
)
from bot.settings import Settings
from bot.view.card import arguments, changes
from bot.view.post import clip
from bot.view.requests import why_held
from bot.wiring import equip, upload_reader

TOOL_SOURCES_SECONDS = 15
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def converse(settings: Settings, question: str | None, files: Sequence[Path] = ()) -> int:
    """The exit status. The prompt is read between runs of the loop, so Ctrl-C and line editing just work."""
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            models, toolbox = runner.run(stack.enter_async_context(equip(settings)))
            runner.run(toolbox.settled(TOOL_SOURCES_SECONDS))
            agent = Agent(
                models.get(settings.model_names[0]),
                toolbox.tools,
                settings.system_prompt,
                settings.max_steps,
                settings.window_tokens,
                settings.timezone,
                max_seconds=settings.max_run_seconds,
            )
            if question is not None:
                return 0 if _ask(runner, agent, upload_reader(settings, models), question, files) else 1
            transcript: list[Entry] = []
            _note(f"{agent.model.name}. /new starts afresh, Ctrl-C stops an answer, Ctrl-D leaves.")
            while (line := _read("> ")) is not None:
                if line in ("/new", "/reset"):
                    transcript.clear()
                elif line:
                    transcript.append(Question(line))
                    _answer(runner, replace(agent, tools=toolbox.tools), transcript)
                    runner.run(_summarise(agent, transcript))
            return 0
        finally:
            runner.run(stack.aclose())


def _ask(
    runner: asyncio.Runner, agent: Agent, intake: UploadReader, text: str, files: Sequence[Path]
) -> bool:
    materials, share = [], share_of(runner.run(agent.capacity()), text, len(files))
    for path in files:
        try:
            with path.open("rb") as file:
                upload = Upload(path.name, file.read((MAX_MEGABYTES << 20) + 1))
            materials.append(material := runner.run(intake.read(upload, share)))
        except (OSError, BadFile, ModelError) as error:
            _note(f"{path}: {getattr(error, 'strerror', None) or error}")
            return False
        if material.heard:
            _note(f"🎙 {clip(material.heard, 300)}")
    if documents := [material.document for material in materials if material.document]:
        agent = replace(
            agent, tools=[*agent.tools, read_document], env=SimpleNamespace(documents=Shelf(*documents))
        )
    transcript: list[Entry] = [question := with_materials(Question(text), evened_out(materials, share))]
    if question.images and intake.vision_model:
        runner.run(_follow(agent, transcript))
        if (halt := last_turn(transcript).halt) and halt.reason == "no_vision":
            try:
                transcript = [with_materials(question, [runner.run(intake.describe(question.images, text))])]
            except (BadFile, ModelError) as error:
                _note(str(error))
                return False
    return _answer(runner, agent, transcript)


def _answer(runner: asyncio.Runner, agent: Agent, transcript: list[Entry]) -> bool:
    try:
        runner.run(_follow(agent, transcript))
        while (turn := last_turn(transcript)).paused:
            call = turn.awaiting_verdict[0]
            if why := why_held(turn, agent):
                _note(why)
            transcript.append(Verdict(call.id, _approved(call)))
            runner.run(_follow(agent, transcript))
    except KeyboardInterrupt:
        transcript.append(Halt("stopped"))
    turn = last_turn(transcript)
    if text := answers.whole(turn):
        print(harmless(text) if sys.stdout.isatty() else text, flush=True)
    if turn.halt:
        _note(f"{explain(turn.halt)}\n{findings(turn) if turn.wrap_up else ''}".strip())
    elif turn.answer and (turn.wrap_up or turn.answer.cut_off):
        _note("This may be incomplete: the run reached a limit.")
    for line in changes(turn):
        _note(line)
    return turn.answer is not None


async def _follow(agent: Agent, transcript: list[Entry]) -> None:
    async with aclosing(agent.run(transcript)) as events:
        async for event in events:
            _show(event)


def _show(event: Event) -> None:
    match event:
        case Reply() if event.calls:
            if thought := (event.purpose != "answer" and event.text.strip()) or event.reasoning:
                _note(f"💭 {clip(thought, 300)}")
            for call in event.calls:
                _note(f"🔧 {call.tool}  {clip(arguments(call), 200)}")
        case Result() | Progress():
            _note(f"   ↳ {clip(event.text, 200)}")


async def _summarise(agent: Agent, transcript: list[Entry]) -> None:
    with suppress(ModelError):  # the next answer tries again
        if folded := await summary.fold(agent.model, transcript, await agent.room()):
            transcript.insert(folded.position, folded.summary)


def _approved(call: Call) -> bool:
    _note(f"{call.tool} needs your approval to run with {json.dumps(call.arguments, ensure_ascii=False)}")
    if not sys.stdin.isatty():
        _note("There is no terminal to ask, so it is denied.")
        return False
    return (_read("Approve? [y/N] ") or "").lower() in ("y", "yes")


def _read(prompt: str) -> str | None:
    with suppress(ImportError):
        import readline  # noqa: F401 (importing it gives `input` line editing)
    try:
        if sys.stdout.isatty():
            return input(prompt).strip()
        print(prompt, end="", file=sys.stderr, flush=True)
        return input().strip()
    except EOFError:
        return None


def harmless(text: str) -> str:
    """A model's or a page's text must not drive the terminal."""
    return CONTROL.sub("", text)


def _note(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)
