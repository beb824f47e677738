"""Rewrites a conversation into the form that the strictest gateways and chat templates accept."""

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
    """Return the request in a form that this model, with its known quirks, will accept."""
    tools = request.tools
    if not request.may_call and "tool_choice" in quirks:  # leaving them out is the only way to forbid calls
        tools = ()
    offered = () if "calls_as_text" in quirks else {tool.name for tool in tools}
    messages = _addressed_to(None if "opaque" in quirks else model, request.messages)
    system = request.system if request.system.strip() else ""
    if system and "system_role" in quirks:
        messages = [Question(system), *messages]
        system = ""
    strictly = not offered or "unknown_calls" in quirks
    retold = _with_other_calls_in_words(offered, messages, strictly)
    return replace(request, system=system, messages=_alternating(_with_images_apart(retold)), tools=tools)


def _addressed_to(model: str | None, messages: Sequence[Message]) -> list[Message]:
    """Drop the opaque data of every model but this one, and make all call ids valid and unique."""
    taken: set[str] = set()
    ids: dict[str, str] = {}
    sendable: list[Message] = []
    for message in messages:
        if isinstance(message, Reply) and (message.calls or message.opaque):
            opaque = message.opaque if message.model == model else None
            for call in message.calls:  # opaque data may refer to the ids that came with it
                ids[call.id] = call.id if opaque and call.id not in taken else unused_id(taken)
                taken.add(ids[call.id])
            calls = tuple(
                Call(ids[call.id], _legal_name(call.tool), call.arguments) for call in message.calls
            )
            message = replace(message, calls=calls, opaque=opaque)
        elif isinstance(message, Result):
            message = Result(ids[message.call_id], message.text, message.status, images=message.images)
        sendable.append(message)
    return sendable


def _legal_name(name: str) -> str:
    """Repair a tool's name, since a model can make up one that its own server refuses to be shown."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"


def _with_other_calls_in_words(
    offered: Collection[str], messages: Sequence[Message], strictly: bool
) -> Iterator[Message]:
    """Retell each step that used a tool which is not offered, so that the model does not imitate it.

    The call and its result become words on the user's side. In the turn under way such a call is the
    model's own slip, and it stays a call unless `strictly` is set.
    """
    questions = (at for at, message in enumerate(messages) if isinstance(message, Question))
    last_question = max(questions, default=0)
    retold: dict[str, Call] = {}
    for at, message in enumerate(messages):
        if isinstance(message, Result) and message.call_id in retold:
            call = retold[message.call_id]
            text = f"Result of {call.tool}({compact(call.arguments)}):\n{message.text}"
            yield Question(text, images=message.images)
        elif (
            isinstance(message, Reply)
            and (strictly or at < last_question)
            and any(call.tool not in offered for call in message.calls)
        ):
            retold |= {call.id: call for call in message.calls}
            yield Reply(message.text)
        else:
            yield message


def _with_images_apart(messages: Iterator[Message]) -> Iterator[Message]:
    """Put a step's images in a user's message after its results, as most servers take them only there."""
    for are_results, group in groupby(messages, lambda message: isinstance(message, Result)):
        neighbours = list(group)
        yield from neighbours
        images = images_in(neighbours) if are_results else ()
        if images:
            yield Question(IMAGES, images=tuple(images))


def _alternating(messages: Iterator[Message]) -> list[Message]:
    """Make the two sides alternate, with no blank text and no user's message straight after a result."""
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
