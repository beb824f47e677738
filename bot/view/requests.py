"""What a run asks of a person when it pauses, and the buttons under its ending."""

import json

from agent import Agent
from agent.transcript import Turn
from bot.language import t
from bot.view.post import Button, Keyboard
from bot.view.text import Text


def closing_buttons(turn: Turn, run: str, pause: int) -> Keyboard:
    if turn.paused:
        return ((Button(t("Approve"), f"approve:{run}:{pause}"), Button(t("Deny"), f"refuse:{run}:{pause}")),)
    return ((Button(t("Continue"), f"continue:{run}"),),) if turn.may_continue else ()


def why_held(turn: Turn, agent: Agent) -> str:
    """Why a call waits whose tool would not have asked by itself, and how to be spared that."""
    if not turn.paused or (call := turn.awaiting_verdict[0]).id not in turn.steps[-1].held:
        return ""
    said = [
        t("I have read text that you did not write, and it may have put me up to this."),
        t("/new clears such text from the conversation."),
    ]
    if agent.instructions_trust != "model":
        said.append(t("Saved facts hold some too: see /memory."))
    if any(tool.name == call.tool and tool.writes is None for tool in agent.tools):
        said.append(t("If this tool only reads, the bot's operator can declare it with writes=False."))
    return " ".join(said)


def spelled_out(text: str) -> str:
    """With all that a screen would hide or reorder in plain sight."""
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def request(turn: Turn) -> Text:
    call = turn.awaiting_verdict[0]
    shown = spelled_out(json.dumps(call.arguments, ensure_ascii=False, indent=1))
    return Text("⏸ " + t("May I run {tool} with this?", tool=call.tool) + "\n") + Text.styled(shown, "pre")
