"""Decides what a reply in the text protocol means: calls, an answer, or a problem for the model to mend."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from agent.react.reading.arguments import BadArguments, leading_value, read_arguments
from agent.react.reading.markup import OPENS_A_CALL, WrittenCall, json_thought, leading_calls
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
    """Read a whole reply. If it has a problem, `reminder` follows the description of that."""
    return _parse_scanned(_scan(text), text, tools, reminder)


def _parse_scanned(scanner: Scanner, text: str, tools: Sequence[Tool], reminder: str) -> Reply:
    if scanner.wrapped and "<" in scanner.sections[1].label and text.rstrip()[-1] not in "`~>":
        return Reply(text.strip())  # words follow the fence, so it held a sample
    try:
        return _read(scanner.sections, text.strip(), tools, scanner.done)
    except BadArguments as fault:
        return Reply(text, problem=f"{fault} {reminder}")


def written_calls(text: str, tools: Sequence[Tool]) -> Reply | None:
    """Return the calls in this protocol's forms or in JSON, unless they only illustrate an answer."""
    scanner = _scan(text)
    reply = _parse_scanned(scanner, text, tools, "")
    sample_run = scanner.done and not scanner.certain
    words_follow_fence = scanner.wrapped and not text.rstrip().endswith("```")
    if not reply.calls or sample_run or words_follow_fence:
        return None
    return reply


def _scan(text: str) -> Scanner:
    scanner = Scanner()
    scanner.feed(text)
    scanner.finish()
    last = scanner.sections[-1]
    if scanner.wrapped and last.text.count("```") % 2:  # it holds the end of the fence around the reply
        last.characters = list(last.text.rpartition("```")[0])
    return scanner


def _read(sections: list[Section], whole: str, tools: Sequence[Tool], ran_on: bool) -> Reply:
    """`ran_on` says that the model went on to play another part, such as a tool's, which was cut off."""
    plain, *labelled = sections
    thought = "\n".join(section.text for section in labelled if section.kind == "thought") or plain.text
    if labelled and labelled[-1].kind == "answer" and labelled[-1].text:
        return Reply(labelled[-1].text, reasoning=thought)
    if labelled and not ran_on and all("<" in each.label and TALK.match(each.text) for each in labelled):
        return Reply(whole)

    written = _labelled_calls(labelled)
    if not labelled and plain.text:
        opening = OPENS_A_CALL.search(plain.text)
        start = opening.start() if opening and "```" not in plain.text[: opening.start()] else 0
        written = leading_calls(plain.text[start:], alone=True)
        if start and not all(_find_tool(call.name, tools) and call.given for call in written):
            return Reply(whole)
        if written:
            thought = plain.text[:start].strip() or json_thought(plain.text)
        elif re.match(r"""\{\s*["']([Tt]hought|action)["']""", unfenced(plain.text)):
            raise BadArguments("Your reply is not one valid JSON object with an action.")

    names_an_action = any(_find_tool(call.name, tools) or _is_finishing(call) for call in written)
    if plain.text and not names_an_action and _may_be_prose(labelled, thought, tools, ran_on):
        if not labelled and written and "action_input" in plain.text:
            raise _no_such_tool(tools)
        if not any(NOT_PROSE.match(section.text) for section in labelled):
            return Reply(whole)

    if written and _is_finishing(written[0]):
        answer = _answer(written[0].given, as_written=bool(labelled) and "action_input" not in whole)
        if answer:
            return Reply(answer, reasoning=thought)
    calls = [_call(call, tools) for call in written if not NO_ACTION.fullmatch(call.name)]
    if calls:
        return Reply(thought, tuple(Call(f"call_{n}", *call) for n, call in enumerate(calls, 1)))
    if ran_on:
        raise BadArguments("Only a tool gives an Observation.")
    raise BadArguments("Your reply has no action and no answer.")


def _may_be_prose(labelled: list[Section], thought: str, tools: Sequence[Tool], ran_on: bool) -> bool:
    """Whether the labels may be part of an answer, which can have a line such as "Action: call a plumber".

    A "Thought:" belongs to the protocol only if it is about a tool, or if it leads to a result.
    """
    about_a_tool = any(_normalized(tool.name) in _normalized(thought) for tool in tools if len(tool.name) > 4)
    kinds = ("action",) if ran_on or about_a_tool else ("action", "thought")
    return all(section.kind in kinds and "<" not in section.label for section in labelled)


def _is_finishing(call: WrittenCall) -> bool:
    """Whether the answer is written as an action."""
    return _normalized(call.name) in FINISHING


def _labelled_calls(labelled: list[Section]) -> list[WrittenCall]:
    written: list[WrittenCall] = []
    for section, following in zip_longest(labelled, labelled[1:]):
        if section.kind == "action":
            given = following.text if following and following.kind == "input" else None
            written += _calls_in_action(section.text, given)
    return written


def _calls_in_action(action: str, given: str | None) -> list[WrittenCall]:
    """Read the text after "Action:". `given` is the text after "Action Input:", if there is such a label."""
    if found := leading_calls(action, alone=False):
        return found
    name, rest = NAME.findall(action)[0]
    if given is not None:
        return [WrittenCall(name, given)]
    rest = rest.strip()
    if brackets := re.fullmatch(r"\((.*)\)[`*]*|\[(.*)\][`*]*", rest, re.DOTALL):
        return [WrittenCall(name, brackets[1] or brackets[2] or "", bracketed=True)]
    if rest.startswith(("{", "```", ":")):
        return [WrittenCall(name, rest.removeprefix(":"))]
    return [WrittenCall(name, None)]


def _answer(given: Any, as_written: bool) -> str:
    """Return the answer in a finishing action's input. One `as_written` may still be in quotes or JSON."""
    if as_written and isinstance(given, str):
        value, rest = leading_value(re.sub(r'^answer ?= ?(?=")', "", given))
        wrapper = isinstance(value, str) or (isinstance(value, dict) and list(value) == ["answer"])
        if wrapper and not rest:
            given = value
    if isinstance(given, dict) and len(given) == 1:
        (given,) = given.values()
    return str(given).removeprefix("Final Answer:").strip() if isinstance(given, str | int | float) else ""


def _call(written: WrittenCall, tools: Sequence[Tool]) -> tuple[str, Arguments]:
    tool = _find_tool(written.name, tools)
    if not tool:
        raise _no_such_tool(tools)
    return tool.name, read_arguments(written.given, tool, written.bracketed)


def _find_tool(name: str, tools: Sequence[Tool]) -> Tool | None:
    """Return the tool of that name, or else the only one whose name differs in case and punctuation."""
    matches = [tool for tool in tools if tool.name == name.strip()]
    if not matches:
        normalized = _normalized(name)
        matches = [tool for tool in tools if _normalized(tool.name) == normalized]
    return matches[0] if len(matches) == 1 else None


def _normalized(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _no_such_tool(tools: Sequence[Tool]) -> BadArguments:
    names = ", ".join(tool.name for tool in tools) if len(tools) <= LISTED_TOOLS else "those listed above"
    return BadArguments(f"That action is not a tool. The tools are {names}.")
