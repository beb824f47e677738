import random
from typing import Literal

from agent import tool


@tool(writes=False)
def roll_die(sides: Literal[4, 6, 8, 10, 12, 20] = 6) -> int:
    """Roll one die and give the number that comes up."""
    return random.randint(1, sides)
