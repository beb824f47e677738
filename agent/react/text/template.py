"""An operator's own prompt, in the style of LangChain Hub's ReAct templates."""

import re

from agent.context.images import images_in
from agent.context.window import present_start
from agent.model import Request
from agent.react.signatures import describe
from agent.react.text.prompt import TEXT, flatten, without_reasoning
from agent.transcript import Question, Reply

REQUIRED = ("tools", "input", "agent_scratchpad")
OPENS_THOUGHT = re.compile(r"Thought: ?\{agent_scratchpad\}")
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(tools|tool_names|input|agent_scratchpad|chat_history)\}")


def check_template(text: str) -> None:
    """Raise ValueError if the template lacks a placeholder that it needs."""
    found = PLACEHOLDER.findall(text)
    if missing := [f"{{{name}}}" for name in REQUIRED if name not in found]:
        raise ValueError(
            f"The prompt template lacks {' and '.join(missing)}. It needs {{tools}}, {{input}} and "
            "{agent_scratchpad}, and may have {tool_names} and {chat_history}."
        )


def fill(template: str, request: Request) -> Request:
    """Make the template the last message. Earlier turns precede it, unless it has a place for them."""
    messages = without_reasoning(request.messages)
    start = present_start(messages)
    earlier = flatten(messages[:start], TEXT.write)
    question, *steps = flatten(messages[start:], TEXT.write)
    scratchpad = "".join(f"{step.text}\n" for step in steps)
    if not request.may_call:
        scratchpad += f"{TEXT.answer_now}\n"
    if scratchpad and OPENS_THOUGHT.search(template):
        scratchpad = f"{scratchpad.removeprefix('Thought:')}Thought:"
    values = {
        "tools": describe(request.tools),
        "tool_names": ", ".join(tool.name for tool in request.tools),
        "input": question.text,
        "agent_scratchpad": scratchpad,
        "chat_history": "\n".join(f"{'AI' if isinstance(m, Reply) else 'Human'}: {m.text}" for m in earlier),
    }
    # In one pass, so that braces in what is filled in stay text.
    text = PLACEHOLDER.sub(lambda found: values[found[1]] if found[1] else found[0][0], template)
    inline = "chat_history" in PLACEHOLDER.findall(template)
    last = Question(text, images=tuple(images_in(messages if inline else messages[start:])))
    return Request(request.system, [last] if inline else [*earlier, last])
