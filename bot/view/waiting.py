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
    """Returns the buttons of any ending but a form, which `bot.view.forms` draws."""
    if not turn.paused:
        return ((Button(t("Continue"), f"continue:{run}"),),) if turn.may_continue else ()
    need = turn.waits[0]
    if isinstance(need, AnswerNeeded):
        numbered = _numbered(need)
        buttons = []
        for index, option in enumerate(need.options):
            label = str(index + 1) if numbered else option
            buttons.append(Button(label, f"choose:{run}:{pause}:{index}"))
        return grid(buttons, 4 if numbered else 1)
    return (
        (Button(t("Approve"), f"approve:{run}:{pause}"), Button(t("Deny"), f"refuse:{run}:{pause}")),
        (Button(t("Allow for the rest of this run"), f"allow:{run}:{pause}"),),
    )


def _numbered(need: AnswerNeeded) -> bool:
    """Whether the options are listed in the text, because one of them cannot be read on a button."""
    return not all(map(fits_a_button, need.options))


def fits_a_button(label: str) -> bool:
    return _columns(label) <= LABEL_COLUMNS and bool(Text(label))


def _columns(label: str) -> int:
    """Returns a label's width, in which East Asian characters and emoji count twice."""
    return sum(2 if character >= "\u2e80" else 1 for character in label)


def chosen(need: AnswerNeeded, answer: int | str) -> str:
    """Returns what to tell the model of a pressed button's index, or of a typed answer.

    A typed number becomes its option, since the model has not seen the numbers.
    """
    if isinstance(answer, int):
        return need.options[answer]
    numbers = {str(n): option for n, option in enumerate(need.options, 1)} if _numbered(need) else {}
    return numbers.get(answer.rstrip(".)"), answer)


def why_held(turn: Turn, agent: Agent, hints: Sequence[str] = ()) -> str:
    """Says why a call waits although its tool would not have asked, and how to be spared that."""
    need = turn.waits[0] if turn.paused else None
    if not isinstance(need, ApprovalNeeded):
        return ""
    call = _waiting_call(turn)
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
    """Writes as escapes all the characters that a screen would hide or reorder."""
    shown = "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
    return _BLANK.sub(lambda found: json.dumps(found[0])[1:-1], shown)


def request(turn: Turn, wording: Wording = as_given) -> Text:
    """Draws the question or the request for approval at which a turn has paused."""
    need = turn.waits[0]
    if isinstance(need, AnswerNeeded):
        listed = [f"{n}. {option}" for n, option in enumerate(need.options, 1)] if _numbered(need) else []
        hint = Text.styled(t("Choose below, or reply in your own words."), "italic")
        return Text.join("\n", [f"❓ {need.question}", *listed, hint])
    call = _waiting_call(turn)
    lines: list[Text | str] = ["⏸ " + t("May I run {tool} with this?", tool=call.tool)]
    # Each value has a block of its own, so none can pass for a name, or for the bot's words.
    for key, argument in wording(call).items():
        for name, value in _fields(_name(key), argument):
            lines.append(Text.styled(spelled_out(name), "code") + ":")
            lines.append(Text.styled(_value(value), "pre"))
    if not call.arguments:
        lines.append(t("(no arguments)"))
    return Text.join("\n", lines)


def _waiting_call(turn: Turn) -> Call:
    return next(call for call in turn.open_calls if call.id == turn.waits[0].call_id)


def _name(key: str) -> str:
    return key if key.isidentifier() else json.dumps(key, ensure_ascii=False)


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields a value with its name, or its parts with theirs if it holds a text of several lines."""
    if not (isinstance(value, dict | list) and "\\n" in json.dumps(value)):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(f"{name}.{_name(key)}", inner)
    else:
        for index, inner in enumerate(value):
            yield from _fields(f"{name}[{index}]", inner)


def _value(value: Any) -> str:
    """Words a value as JSON. A text goes without quotes, unless it is empty or would read as JSON."""
    bare = isinstance(value, str) and value != ""
    with suppress(TypeError, ValueError, RecursionError):
        json.loads(value)
        bare = "\n" in value
    shown = spelled_out(value if bare else json.dumps(value, ensure_ascii=False, indent=1))
    return _EDGES.sub(lambda found: found[0].replace("\n", "\\n").replace(" ", "\\u0020"), shown)
