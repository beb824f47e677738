import sys

import pytest

from agent import Agent
from agent.form import Draft, Form, FormField
from agent.testing import ScriptedModel, calling
from agent.transcript import FormNeeded, Question, last_turn
from bot.cli import terminal

FORM = Form("desk", "How many?\x1b[2J", (FormField("count", "integer", "Count", required=True, maximum=5),))


@pytest.mark.parametrize(
    ("is_a_terminal", "lines", "draft"),
    [
        (True, ["", "9", "2", "/2"], Draft({"count": 2}, 1, reviewed=True, outcome="accepted")),
        (True, ["2", None], Draft(outcome="declined")),
        (False, [], Draft(outcome="declined")),
    ],
)
def test_a_form_is_filled_in_line_by_line(monkeypatch, capsys, is_a_terminal, lines, draft):
    typed = iter(lines)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: is_a_terminal)
    monkeypatch.setattr(terminal, "_read", lambda prompt: next(typed))
    transcript = [Question("Go"), calling("desk__book"), FormNeeded("call_1", FORM)]
    while (turn := last_turn(transcript)).paused:
        transcript.append(terminal._settled(turn, Agent(ScriptedModel())))
    assert transcript[-1].draft == draft
    shown = capsys.readouterr().err
    assert "The server desk asks" in shown and "\x1b" not in shown
    assert ("That number is too large." in shown) == ("9" in lines)
