"""`thinkaloud chat` and `thinkaloud ask`: the agent with live steps, and no Telegram or Redis."""

import asyncio
import json
import re
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from agent import Agent, answers, summary
from agent.documents import BadFile
from agent.files.attachments import (
    MAX_MEGABYTES,
    Material,
    Upload,
    UploadReader,
    evened_out,
    share_of,
    with_materials,
)
from agent.files.offering import reading, scans
from agent.model import ModelError, explain
from agent.tools.file_names import distinct
from agent.tools.shelf import Shelf
from agent.tools.workspace import code_opens_files
from agent.transcript import (
    AnswerNeeded,
    Call,
    Entry,
    Event,
    File,
    FormNeeded,
    Halt,
    Progress,
    Question,
    Reply,
    Restart,
    Result,
    Turn,
    Verdict,
    findings,
    last_opening,
    last_turn,
)
from bot.cli import terminal_forms
from bot.settings import Settings
from bot.view.card import arguments, changes, outcome
from bot.view.notices import assumed_encoding
from bot.view.post import clip
from bot.view.waiting import why_held
from bot.wiring import equip, upload_reader

TOOL_SOURCES_SECONDS = 15
NO_ANSWER = "(The user gave no answer.)"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def converse(settings: Settings, question: str | None, files: Sequence[Path] = ()) -> int:
    """Answers one question, or with none holds a conversation. Returns the exit status.

    Input is read while the event loop is not running, so Ctrl-C and line editing work as usual.
    """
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
            session = Session(runner, agent, upload_reader(settings, models))
            if question is not None:
                return 0 if session.ask(question, files) else 1
            _note(f"{agent.model.name}. /new starts afresh, Ctrl-C stops an answer, Ctrl-D leaves.")
            while (line := _read("> ")) is not None:
                if line in ("/new", "/reset"):
                    session = Session(runner, agent, session.reader)
                elif line:
                    session.agent = replace(agent, tools=toolbox.tools)
                    session.ask(line)
                    runner.run(_summarise(agent, session.transcript))
            return 0
        finally:
            runner.run(stack.aclose())


@dataclass
class Session:
    """One conversation, with the files that were given to it and those that its tools made."""

    runner: asyncio.Runner
    agent: Agent
    reader: UploadReader
    transcript: list[Entry] = field(default_factory=list)
    shelf: Shelf = field(default_factory=Shelf)

    def ask(self, text: str, files: Sequence[Path] = ()) -> bool:
        """Shows the run of one question, and returns whether it was answered."""
        question = Question(text)
        if files:
            capacity = self.runner.run(self._agent().capacity())
            share = share_of(capacity, text, len(files))
            materials = []
            for path, name in zip(files, distinct(path.name for path in files), strict=True):
                try:
                    materials += self.runner.run(self._open(path, name, share))
                except (OSError, BadFile, ModelError) as error:
                    _note(f"{path}: {getattr(error, 'strerror', None) or error}")
                    return False
            question = with_materials(question, evened_out(materials, share * len(files) // len(materials)))
        self.transcript.append(question)
        try:
            self.runner.run(self._follow())
            while (turn := last_turn(self.transcript)).paused:
                self.transcript.append(_settled(turn, self._agent()))
                self.runner.run(self._follow())
        except KeyboardInterrupt:
            self.transcript.append(Halt("stopped"))
        except (BadFile, ModelError) as error:
            _note(str(error))
            return False
        return _conclude(last_turn(self.transcript))

    def _agent(self) -> Agent:
        agent = replace(self.agent, env=SimpleNamespace(documents=self.shelf, workspace=self.shelf))
        return reading(agent, self.shelf.has_documents)

    async def _open(self, path: Path, name: str, share: int) -> list[Material]:
        with path.open("rb") as file:
            data = file.read((MAX_MEGABYTES << 20) + 1)
        for_code = await code_opens_files(self.agent.tools)
        material = await self.reader.read(Upload(name, data), share, for_code=for_code)
        if material.heard:
            _note(f"🎙 {clip(material.heard, 300)}")
        if material.document:
            self.shelf.add(material.document, data)
        elif material.in_folder:
            self.shelf.add(File(name, data))
        if material.encoding:
            _note(assumed_encoding(name, material.encoding))
        return [material, *await scans(material.document, data, share)]

    async def _follow(self) -> None:
        async with aclosing(self._agent().run(self.transcript)) as events:
            async for event in events:
                _show(event)
                if isinstance(event, Result):
                    for file in event.files:
                        _save(file)
                        self.shelf.add_made(file)
        turn = last_turn(self.transcript)
        cannot_see = turn.halt is not None and turn.halt.reason == "no_vision"
        if cannot_see and turn.question.images and self.reader.vision_model:
            # Only the question changes, so the steps that were taken are not taken again.
            told = await self.reader.describe(turn.question.images, turn.question.own_words)
            self.transcript.pop()
            self.transcript[last_opening(self.transcript)] = with_materials(turn.question, [told])
            await self._follow()


def _conclude(turn: Turn) -> bool:
    if text := answers.whole(turn):
        print(harmless(text) if sys.stdout.isatty() else text, flush=True)
    if turn.halt:
        found = findings(turn) if turn.wrap_up else ""
        _note(f"{explain(turn.halt)}\n{found}".strip())
    elif turn.answer and (turn.wrap_up or turn.answer.cut_off):
        _note("This may be incomplete: the run reached a limit.")
    if turn.answer and turn.all_calls_failed:
        _note("No tool gave a result, so this answer is the model's word alone.")
    for line in changes(turn):
        _note(line)
    return turn.answer is not None


def _save(file: File) -> None:
    """Saves a file under a name that is free. It is created exclusively, so no link is followed."""
    plain = Path(file.name)
    for number in count(1):
        path = plain.with_stem(f"{plain.stem}-{number}") if number > 1 else plain
        try:
            with path.open("xb") as target:
                target.write(file.data)
        except FileExistsError:
            continue
        except OSError as error:
            _note(f"⚠️ {path} could not be saved: {error.strerror}")
        else:
            _note(f"📎 Saved {path.absolute()}")
        return


def _settled(turn: Turn, agent: Agent) -> Entry:
    """The entry that ends a paused turn's first wait."""
    wait = turn.waits[0]
    if isinstance(wait, AnswerNeeded):
        return wait.answered(_chosen(wait))
    if isinstance(wait, FormNeeded):
        return terminal_forms.filled(wait, _note, _read, agent.timezone)
    if why := why_held(turn, agent):
        _note(why)
    return Verdict(wait.call_id, _approved(turn.awaiting_verdict[0]))


def _chosen(wait: AnswerNeeded) -> str:
    options = {str(number): option for number, option in enumerate(wait.options, 1)}
    _note("\n".join([f"❓ {wait.question}", *(f"{n}. {option}" for n, option in options.items())]))
    if not sys.stdin.isatty():
        _note("There is no terminal to ask, so it is left open.")
        return NO_ANSWER
    typed = _read("A number, or your own answer: ") or NO_ANSWER
    return typed if typed in wait.options else options.get(typed, typed)


def _show(event: Event) -> None:
    match event:
        case Reply() if event.calls:
            said = "" if event.purpose == "answer" else event.text.strip()
            thought = said or event.reasoning
            if thought:
                _note(f"💭 {clip(thought, 300)}")
            for call in event.calls:
                _note(f"🔧 {call.tool}  {clip(arguments(call), 200)}")
        case Result():
            _note(f"   ↳ {clip(outcome(event), 200)}")
        case Restart(cause=Halt() as cause):
            _note(f"⚠️ {explain(cause)}")
        case Progress():
            _note(f"   ↳ {clip(event.text, 200)}")


async def _summarise(agent: Agent, transcript: list[Entry]) -> None:
    with suppress(ModelError):  # the next answer tries again
        if folded := await summary.fold(agent.model, transcript, await agent.room(), agent):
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
