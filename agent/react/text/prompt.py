"""Turns a request with tools into one that is only text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent.context.window import EXAMPLE_BYTES
from agent.model import Aside, Message, Request
from agent.react.reading.parser import REMINDER
from agent.react.signatures import as_json, describe
from agent.react.text.examples import worked_examples
from agent.tool import Arguments
from agent.transcript import Question, Reply, Result

REMARK = "New message from the user: "  # or it would pass for the end of an Observation
MESSAGE_BYTES = 35  # the JSON around each message
# Ollama penalises recent words. The last example ends in "Final Answer", so naming "Action" evens the odds.
BEGINNING = '(The examples are over. The real conversation begins here. Write "Action:" only for a tool.)\n\n'


@dataclass(frozen=True)
class Dialect:
    """One way of writing replies down."""

    rules: str
    write: Callable[[Reply], str]
    reminder: str  # follows a repair message
    answer_now: str
    example_bytes: int  # for the tools' own examples


def _write_input(arguments: Arguments) -> str:
    """Write a call's input. One plain string goes bare, so a small model has no quotes or keys to botch."""
    match list(arguments.values()):
        case [str(text)] if re.fullmatch(r"[\w(][^\n=]*", text):
            return text
    return as_json(arguments)


def _write_text(reply: Reply) -> str:
    thought = reply.text if reply.calls else reply.reasoning
    lines = [f"Thought: {thought}"] if thought else []
    lines += [f"Action: {call.tool}\nAction Input: {_write_input(call.arguments)}" for call in reply.calls]
    if not reply.calls:
        lines.append(f"Final Answer: {reply.text}")
    return "\n".join(lines)


def _write_json(reply: Reply) -> str:
    def written(thought: str, action: str, given: Any) -> dict[str, Any]:
        return ({"thought": thought} if thought else {}) | {"action": action, "action_input": given}

    calls = [written(reply.text, call.tool, call.arguments) for call in reply.calls]
    objects = calls or [written(reply.reasoning, "Final Answer", reply.text)]
    return as_json(objects[0] if len(objects) == 1 else objects)


TEXT = Dialect(
    'Start with "Thought:". To use a tool, write "Action:" and "Action Input:" (JSON for several values), '
    'then wait for the Observation. Use no tool for what you know already. End with "Final Answer:".',
    _write_text,
    REMINDER,
    'Begin your reply with "Final Answer:".',
    EXAMPLE_BYTES,
)
JSON = Dialect(
    """Reply with one JSON object: "thought", then "action" (a tool's name) and "action_input". \
The result comes back as an Observation. To answer, use the action "Final Answer".""",
    _write_json,
    'Reply with one JSON object that has "thought", "action" and "action_input".',
    'Use the action "Final Answer".',
    1_500,  # the schema takes room too, and holds the model to the form
)


def as_text(request: Request, dialect: Dialect) -> Request:
    """Put the tools, rules and examples into the prompt. What changes least comes first, for caches."""

    def cost(turns: list[Message]) -> int:
        return sum(len(as_json(turn.text).encode()) + MESSAGE_BYTES for turn in flatten(turns, dialect.write))

    examples = flatten(worked_examples(request.tools, dialect.example_bytes, cost), dialect.write)
    messages = flatten(without_reasoning(request.messages), dialect.write)
    messages[0] = replace(messages[0], text=BEGINNING + messages[0].text)
    if not request.may_call:
        messages[-1] = replace(messages[-1], text=f"{messages[-1].text}\n{dialect.answer_now}")
    system = f"Tools:\n{describe(request.tools)}\n\n{dialect.rules}\n\n{request.system}"
    return Request(system, [*examples, *messages])


def reply_schema(request: Request) -> dict[str, Any]:
    """Return the JSON Schema that holds a reply to the JSON dialect."""
    names = [tool.name for tool in request.tools if request.may_call]
    properties = {
        "thought": {"type": "string"},
        "action": {"enum": [*names, "Final Answer"]},
        "action_input": {"type": ["object", "string"] if names else "string"},
    }
    return {"type": "object", "properties": properties, "required": list(properties)}


def without_reasoning(messages: Sequence[Message]) -> list[Message]:
    return [replace(m, reasoning="") if isinstance(m, Reply) else m for m in messages]


def flatten(messages: Sequence[Message], write: Callable[[Reply], str]) -> list[Question | Reply]:
    """Make each call part of the model's text, and each reply's results one message from the user."""
    flat: list[Question | Reply] = []
    for message in messages:
        if isinstance(message, Result):
            text = f"Observation: {message.text}"
            earlier = flat[-1]
            if isinstance(earlier, Question):
                flat[-1] = Question(f"{earlier.text}\n{text}", images=earlier.images + message.images)
            else:
                flat.append(Question(text, images=message.images))
        elif isinstance(message, Aside):
            flat.append(Question(REMARK + message.text))
        elif isinstance(message, Reply):
            flat.append(Reply(message.text if message.problem else write(message)))
        else:
            flat.append(message)
    return flat
