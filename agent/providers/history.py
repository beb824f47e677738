"""A conversation in the form that the strictest gateways and chat templates take."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from agent.context.images import images_in
from agent.model import Message, Request
from agent.providers.wires.wire import compact, unused_id
from agent.transcript import Call, Question, Reply, Result

NOTHING = "(empty)"
IMAGES = "[These images are part of the tool results above. The user did not send them.]"
BRIDGE = "I have the results."


def acceptable(request: Request, model: str, quirks: Collection[str]) -> Request:
    tools = request.tools if request.may_call or "tool_choice" not in quirks else ()
    offered = () if "calls_as_text" in quirks else {tool.name for tool in tools}
    messages = _addressed_to(None if "opaque" in quirks else model, request.messages)
    system = request.system if request.system.strip() else ""
    if system and "system_role" in quirks:
        system, messages = "", [Question(system), *messages]
    told = _with_calls_to(offered, messages, strictly=not offered or "unknown_calls" in quirks)
    return replace(request, system=system, messages=_in_turns(_with_images_apart(told)), tools=tools)


def _addressed_to(model: str | None, messages: Sequence[Message]) -> list[Message]:
    """The messages with no opaque data but that of `model`, and with call ids valid and unique throughout."""
    taken: set[str] = set()
    ids: dict[str, str] = {}
    sendable: list[Message] = []
    for message in messages:
        if isinstance(message, Reply) and (message.calls or message.opaque):
            opaque = message.opaque if message.model == model else None
            for call in message.calls:  # opaque data may refer to the ids that came with it
                ids[call.id] = call.id if opaque and call.id not in taken else unused_id(taken)
                taken.add(ids[call.id])
            calls = tuple(Call(ids[call.id], _legal(call.tool), call.arguments) for call in message.calls)
            message = replace(message, calls=calls, opaque=opaque)
        elif isinstance(message, Result):
            message = Result(ids[message.call_id], message.text, message.status, images=message.images)
        sendable.append(message)
    return sendable


def _legal(name: str) -> str:
    """A model can make up a name that its own server refuses to be shown."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"


def _with_calls_to(
    offered: Collection[str], messages: Sequence[Message], strictly: bool
) -> Iterator[Message]:
    """A step that used any other tool is told in words, on the user's side, so that it is not imitated.

    A slip in the turn under way stays a call, unless `strictly`.
    """
    asked = max((at for at, message in enumerate(messages) if isinstance(message, Question)), default=0)
    told: dict[str, Call] = {}
    for at, message in enumerate(messages):
        if isinstance(message, Result) and (call := told.get(message.call_id)):
            text = f"Result of {call.tool}({compact(call.arguments)}):\n{message.text}"
            yield Question(text, images=message.images)
        elif (
            isinstance(message, Reply)
            and (strictly or at < asked)
            and any(call.tool not in offered for call in message.calls)
        ):
            told |= {call.id: call for call in message.calls}
            yield Reply(message.text)
        else:
            yield message


def _with_images_apart(messages: Iterator[Message]) -> Iterator[Message]:
    """Most servers take images only from the user, so a step's follow its last result."""
    for are_results, run in groupby(messages, lambda message: isinstance(message, Result)):
        yield from (said := list(run))
        if are_results and (images := images_in(said)):
            yield Question(IMAGES, images=tuple(images))


def _in_turns(messages: Iterator[Message]) -> list[Message]:
    """The sides alternate, the user never speaks straight after a tool, and no text is blank."""
    turns: list[Message] = []
    for message in messages:
        last = turns[-1] if turns else None
        if isinstance(message, Reply):
            # White space at the end is refused by some, but a signature may cover it.
            text = message.text if message.opaque and message.text.strip() else message.text.rstrip()
            if not (text or message.calls):
                continue
            if isinstance(last, Reply):
                text = f"{turns.pop().text}\n\n{text}".rstrip()
        else:
            text = message.text if message.text.strip() else NOTHING
        if isinstance(message, Question) and isinstance(last, Question):
            turns[-1] = Question(f"{last.text}\n\n{text}", images=(*last.images, *message.images))
            continue
        if isinstance(message, Question) and isinstance(last, Result):
            turns.append(Reply(BRIDGE))
        turns.append(message if text == message.text else replace(message, text=text))
    return turns
