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
    """Of a text made of such parts."""
    others = set(kinds) - {"model"}
    return "outside" if len(others) > 1 else others.pop() if others else "model"


def is_outside(trust: Trust) -> bool:
    return trust in ("outside", "reader")
