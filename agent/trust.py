"""Whose words a text holds. `agent.steering` draws the consequences."""

import re
from typing import Any, Literal, TypeAlias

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


def with_trust(stored: Any) -> Any:
    """Where a stored question names none, only a label in brackets shows that not all of it was typed."""
    unsaid = isinstance(stored, dict) and "trust" not in stored
    if unsaid and re.search(r"^\[", str(stored.get("text")), re.MULTILINE):
        return stored | {"typed": "", "trust": "outside"}
    return stored
