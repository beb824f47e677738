"""What a reply in text means: calls, an answer, or a problem for the model to mend."""

import re
from collections.abc import Sequence
from typing import Any

from agent.react.reading.arguments import BadArguments, leading_value, read_arguments
from agent.react.reading.markup import OPENS_A_CALL, WrittenCall, json_thought, learnt_calls
from agent.react.reading.scanner import NO_ACTION, Scanner, Section
from agent.text.literals import unfenced
from agent.tool import Arguments, Tool
from agent.transcript import Call, Reply

REMINDER = 'Write "Action:" with a tool\'s name and "Action Input:" with its input, or "Final Answer:".'
NAME = re.compile(r"""[\s`*"'\[]*(?:functions\.)?([^\n(\[{:`*"'\]]*)[`*"'\]]*(.*)""", re.DOTALL)
FINISHING = ("finalanswer", "finish")
LISTED_TOOLS = 20
TALK = re.compile(r"[:,.]|[^\W_]+ [\w<]")  # what follows a tag that is only being talked about
NOT_PROSE = re.compile(r"[a-z]\w*[(\[]|[a-z]+_\w+$|None$")


def parse(text: str, tools: Sequence[Tool], reminder: str = REMINDER) -> Reply:
    return _parse_scanned(_scan(text), text, tools, reminder)


def _parse_scanned(scanner: Scanner, text: str, tools: Sequence[Tool], reminder: str) -> Reply:
    if scanner.wrapped and "<" in scanner.sections[1].label and text.rstrip()[-1] not in "`~>":
        return Reply(text.strip())  # words follow the fence, so it held a sample
    try:
        return _read(scanner.sections, text.strip(), tools, scanner.done)
    except BadArguments as fault:
        return Reply(text, problem=f"{fault} {reminder}")


def written_calls(text: str, tools: Sequence[Tool]) -> Reply | None:
    """Calls in this protocol's own forms, or in JSON, unless they only illustrate an answer."""
    scanner = _scan(text)
    if not (reply := _parse_scanned(scanner, text, tools, "")).calls:
        return None
    sample_run = scanner.done and not scanner.certain
    return None if sample_run or (scanner.wrapped and not text.rstrip().endswith("```")) else reply


def _scan(text: str) -> Scanner:
    scanner = Scanner()
    scanner.feed(text)
    scanner.finish()
    if scanner.wrapped and (last := scanner.sections[-1]).text.count("```") % 2:
        last.characters = list(last.text.rpartition("```")[0])
    return scanner


def _read(sections: list[Section], whole: str, tools: Sequence[Tool], cut: bool) -> Reply:
    plain, *labelled = sections
    thought = "\n".join(s.text for s in labelled if s.kind == "thought") or plain.text
    if labelled and labelled[-1].kind == "answer" and labelled[-1].text:
        return Reply(labelled[-1].text, reasoning=thought)
    if labelled and all("<" in s.label and TALK.match(s.text) for s in labelled) and not cut:
        return Reply(whole)
    written: list[WrittenCall] = []
    for section, following in zip(labelled, [*labelled[1:], None], strict=False):
        if section.kind == "action":
            written += _written_calls(
                section.text, following.text if following and following.kind == "input" else None
            )
    if not labelled and plain.text:
        opening = OPENS_A_CALL.search(plain.text)
        start = opening.start() if opening and "```" not in plain.text[: opening.start()] else 0
        written = learnt_calls(plain.text[start:], alone=True)
        if start and not all(_find(name, tools) and given for name, given, _ in written):
            return Reply(whole)
        if written:
            thought = plain.text[:start].strip() or json_thought(plain.text)
        elif re.match(r"""\{\s*["']([Tt]hought|action)["']""", unfenced(plain.text)):
            raise BadArguments("Your reply is not one valid JSON object with an action.")
    # Prose may have a line such as "Action: call the plumber", and JSON may have a "name".
    # So may it have a "Thought:", which is the protocol's only if it is about a tool or leads to a result.
    musing = cut or any(_key(tool.name) in _key(thought) for tool in tools if len(tool.name) > 4)
    kinds = ("action",) if musing else ("action", "thought")
    prose = plain.text and all(s.kind in kinds and "<" not in s.label for s in labelled)
    if prose and not any(_find(name, tools) or _key(name) in FINISHING for name, _, _ in written):
        if not labelled and written and "action_input" in plain.text:
            raise _unknown(tools)
        if not any(NOT_PROSE.match(section.text) for section in labelled):
            return Reply(whole)
    for name, given, _ in written[:1]:
        if _key(name) in FINISHING and (
            answer := _answer(given, as_written=bool(labelled) and "action_input" not in whole)
        ):
            return Reply(answer, reasoning=thought)
    calls = [_call(*call, tools) for call in written if not NO_ACTION.fullmatch(call[0])]
    if not calls:
        raise BadArguments(
            "Only a tool gives an Observation." if cut else "Your reply has no action and no answer."
        )
    return Reply(thought, tuple(Call(f"call_{n}", *call) for n, call in enumerate(calls, 1)))


def _written_calls(action: str, given: str | None) -> list[WrittenCall]:
    if found := learnt_calls(action, alone=False):
        return found
    name, rest = NAME.findall(action)[0]
    if given is not None:
        return [(name, given, False)]
    rest = rest.strip()
    if bracketed := re.fullmatch(r"\((.*)\)[`*]*|\[(.*)\][`*]*", rest, re.DOTALL):
        return [(name, bracketed[1] or bracketed[2] or "", True)]
    if rest.startswith(("{", "```", ":")):
        return [(name, rest.removeprefix(":"), False)]
    return [(name, None, False)]


def _answer(given: Any, as_written: bool) -> str:
    """An input `as_written` has not been through JSON, so it may still be in quotes or an object."""
    if as_written and isinstance(given, str):
        value, rest = leading_value(re.sub(r'^answer ?= ?(?=")', "", given))
        wrapper = isinstance(value, str) or (isinstance(value, dict) and list(value) == ["answer"])
        given = value if wrapper and not rest else given
    if isinstance(given, dict) and len(given) == 1:
        (given,) = given.values()
    return str(given).removeprefix("Final Answer:").strip() if isinstance(given, str | int | float) else ""


def _call(name: str, given: Any, bracketed: bool, tools: Sequence[Tool]) -> tuple[str, Arguments]:
    if not (tool := _find(name, tools)):
        raise _unknown(tools)
    return tool.name, read_arguments(given, tool, bracketed)


def _find(name: str, tools: Sequence[Tool]) -> Tool | None:
    key = _key(name)
    matches = [t for t in tools if t.name == name.strip()] or [t for t in tools if _key(t.name) == key]
    return matches[0] if len(matches) == 1 else None


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _unknown(tools: Sequence[Tool]) -> BadArguments:
    names = ", ".join(tool.name for tool in tools) if len(tools) <= LISTED_TOOLS else "those listed above"
    return BadArguments(f"That action is not a tool. The tools are {names}.")
