"""Whose words a text holds. `agent.steering` draws the consequences."""

from typing import Literal, TypeAlias

# Only a reader's links may be opened unasked.
Trust: TypeAlias = Literal[
    "model",  # no outsider's: the model's own, or what was computed from them
    "unknown",  # nobody has said, or the model's own from another time
    "outside",  # other people's, and perhaps the model's among them
    "reader",  # other people's, where the model cannot write
]


def mixed(*kinds: Trust) -> Trust:
    """The trust of a text that is made of such parts."""
    others = set(kinds) - {"model"}
    if len(others) > 1:
        return "outside"
    return others.pop() if others else "model"


def is_outside(trust: Trust) -> bool:
    return trust in ("outside", "reader")
