"""Pause for approval, save the run as JSON, and resume it in another process.

python examples/approval.py ask "Note that the tea is finished."
python examples/approval.py approve    # or: deny
"""

import asyncio
import sys
from pathlib import Path

from chosen_model import chosen_model

from agent import Agent, answers, tool
from agent.model import explain
from agent.transcript import Entry, Question, Verdict, dumps, last_turn, loads

SAVED = Path("run.json")


@tool(approval=True)
def write_note(text: str) -> str:
    """Add a line to the user's notes."""
    with Path("notes.txt").open("a", encoding="utf-8") as file:
        print(text, file=file)
    return "Noted."


def save(transcript: list[Entry]) -> None:
    draft = SAVED.with_suffix(".draft")
    draft.write_text(dumps(transcript), encoding="utf-8")
    draft.replace(SAVED)  # in one step, so that a crash leaves a whole file


async def carry_on(transcript: list[Entry]) -> None:
    async for event in Agent(chosen_model(), [write_note]).run(transcript):
        if isinstance(event, Entry):
            save(transcript)
    turn = last_turn(transcript)
    for call in turn.awaiting_verdict:
        print("Approve or deny:", call.tool, call.arguments)
    if turn.answer:
        print(answers.whole(turn))
    elif turn.halt:
        print(explain(turn.halt))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["ask", question]:
            asyncio.run(carry_on([Question(question)]))
        case ["approve" | "deny" as choice] if SAVED.exists():
            saved = loads(SAVED.read_bytes())
            verdicts = [Verdict(call.id, choice == "approve") for call in last_turn(saved).awaiting_verdict]
            asyncio.run(carry_on([*saved, *verdicts]))
        case _:
            sys.exit(__doc__)
