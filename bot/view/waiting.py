"""What a run asks of a person when it pauses, and the buttons under its ending."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from agent import Agent
from agent.edits import present_try
from agent.transcript import AnswerNeeded, ApprovalNeeded, Call, Turn
from bot.language import t
from bot.markdown.text import Text
from bot.view.post import Button, Keyboard, grid

Wording = Callable[[Call], dict[str, Any]]  # gives a call's arguments as a person reads them

LABEL_COLUMNS = 30  # a phone cuts a longer label
# Letters and marks that draw nothing, but for the one that makes an emoji of a symbol.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0e\U000e0100-\U000e01ef]"
    r"|(?<![\u2100-\u2bff\U0001f000-\U0001faff])\ufe0f"
)
_EDGES = re.compile(r"\A[ \n]+|(?<![ \n])[ \n]+\Z")


def as_given(call: Call) -> dict[str, Any]:
    return call.arguments


def closing_buttons(turn: Turn, run: str, pause: int) -> Keyboard:
    if not turn.paused:
        return ((Button(t("Continue"), f"continue:{run}"),),) if turn.may_continue else ()
    if isinstance(need := turn.waits[0], AnswerNeeded):
        labels = [str(n + 1) if _numbered(need) else option for n, option in enumerate(need.options)]
        buttons = (Button(label, f"choose:{run}:{pause}:{n}") for n, label in enumerate(labels))
        return grid(buttons, 4 if _numbered(need) else 1)
    return (
        (Button(t("Approve"), f"approve:{run}:{pause}"), Button(t("Deny"), f"refuse:{run}:{pause}")),
        (Button(t("Allow for the rest of this run"), f"allow:{run}:{pause}"),),
    )


def _numbered(need: AnswerNeeded) -> bool:
    """Whether the options stand in the text, since one of them cannot be read on a button."""
    widths = (len(option) + sum(c >= "\u2e80" for c in option) for option in need.options)
    return max(widths) > LABEL_COLUMNS or not all(map(Text, need.options))


def chosen(need: AnswerNeeded, answer: int | str) -> str:
    """For a button's index or a typed text. The model has not seen the numbers."""
    if isinstance(answer, int):
        return need.options[answer]
    numbers = {str(n): option for n, option in enumerate(need.options, 1)} if _numbered(need) else {}
    return numbers.get(answer.rstrip(".)"), answer)


def why_held(turn: Turn, agent: Agent, hints: Sequence[str] = ()) -> str:
    """Why a call waits whose tool would not have asked by itself, and how to be spared that."""
    if not turn.paused or not isinstance(need := turn.waits[0], ApprovalNeeded):
        return ""
    call = _waiting(turn)
    if need.again:
        said = [t("I have already run this tool for your question. Approve only if you want that again.")]
    elif need.held:
        said = _why_outside_text_holds(turn, hints)
    else:
        return ""
    if any(tool.name == call.tool and tool.writes is None for tool in agent.tools):
        said.append(t("If this tool only reads, the bot's operator can declare it with writes=False."))
    return " ".join(said)


def _why_outside_text_holds(turn: Turn, hints: Sequence[str]) -> list[str]:
    said = [
        t("I have read text that you did not write, and it may have put me up to this."),
        t("/new clears such text from the conversation."),
        *hints,
    ]
    if any(result.trust == "unknown" for step in present_try(turn) for result in step.results.values()):
        said.append(t('If a tool returns nobody else\'s words, the operator can give it trust="model".'))
    return said


def spelled_out(text: str) -> str:
    """With all that a screen would hide or reorder in plain sight."""
    shown = "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
    return _BLANK.sub(lambda found: json.dumps(found[0])[1:-1], shown)


def request(turn: Turn, wording: Wording = as_given) -> Text:
    if isinstance(need := turn.waits[0], AnswerNeeded):
        listed = [f"{n}. {option}" for n, option in enumerate(need.options, 1)] if _numbered(need) else []
        hint = Text.styled(t("Choose below, or reply in your own words."), "italic")
        return Text.join("\n", [f"❓ {need.question}", *listed, hint])
    call = _waiting(turn)
    lines: list[Text | str] = ["⏸ " + t("May I run {tool} with this?", tool=call.tool)]
    # Each value has a block of its own, so none can pass for a name, or for the bot's words.
    for name, value in (field for key, v in wording(call).items() for field in _fields(_name(key), v)):
        lines += [Text.styled(spelled_out(name), "code") + ":", Text.styled(_value(value), "pre")]
    return Text.join("\n", lines if call.arguments else [*lines, t("(no arguments)")])


def _waiting(turn: Turn) -> Call:
    return next(call for call in turn.open_calls if call.id == turn.waits[0].call_id)


def _name(key: str) -> str:
    return key if key.isidentifier() else json.dumps(key, ensure_ascii=False)


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A list or a record is taken apart if it holds a text of several lines."""
    if not (isinstance(value, dict | list) and "\\n" in json.dumps(value)):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(f"{name}.{_name(key)}", inner)
    else:
        for index, inner in enumerate(value):
            yield from _fields(f"{name}[{index}]", inner)


def _value(value: Any) -> str:
    """A text stands as it is, unless it would then read as a number or the like, or as nothing."""
    bare = isinstance(value, str) and value != ""
    with suppress(TypeError, ValueError, RecursionError):
        json.loads(value)
        bare = "\n" in value
    shown = spelled_out(value if bare else json.dumps(value, ensure_ascii=False, indent=1))
    return _EDGES.sub(lambda found: found[0].replace("\n", "\\n").replace(" ", "\\u0020"), shown)
