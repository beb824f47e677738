"""A tool's form in a terminal. What is a button in a chat is typed here as /1, /2 and so on."""

import sys
from collections.abc import Callable
from datetime import tzinfo

from agent.tools.forms import answered, options
from agent.transcript import FormFilled, FormNeeded
from bot.view import forms


def filled(
    need: FormNeeded, note: Callable[[str], None], read: Callable[[str], str | None], timezone: tzinfo | None
) -> FormFilled:
    """Asks for the form's present step. `read` gives None at the end of the input."""
    note(forms.question(need).text)
    if not sys.stdin.isatty():
        note("There is no terminal to ask, so it is declined.")
        return need.declined()
    offered = {f"/{number}": option for number, option in enumerate(options(need.form, need.draft), 1)}
    note("   ".join(f"{key} {forms.label(need, option)}" for key, option in offered.items()))
    typed = ""
    while typed == "":
        line = read("Your answer, or one of those with its slash: ")
        if line is None:
            return need.declined()
        typed = line
    return answered(need, offered.get(typed, typed), timezone)
