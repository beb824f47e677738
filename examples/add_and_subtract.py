"""Two tools of your own in the text protocol, where `Action Input: 1,2,3,4` arrives as a list of numbers."""

import asyncio

from chosen_model import chosen_model

from agent import Agent, Example, Use, tool

# A small model learns a tool from its worked example more than from its description.
ADDING = Example("7+8+9=?", [Use("This is about a sum.", "add", {"numbers": [7, 8, 9]}, "24")], "24")
SUBTRACTING = Example(
    "5+7+8-2-9=?",
    [
        Use("This has + and -, so first I add.", "add", {"numbers": [5, 7, 8]}, "20"),
        Use("Next I subtract 2 and 9.", "subtract", {"numbers": [20, 2, 9]}, "9"),
    ],
    "9",
)


@tool(repeatable=True, examples=[ADDING])
def add(numbers: list[float]) -> str:
    """Add numbers. Input: the numbers, separated by commas, such as 7,8,9."""
    return f"{sum(numbers):.15g}"


@tool(repeatable=True, examples=[SUBTRACTING])
def subtract(numbers: list[float]) -> str:
    """Subtract the other numbers from the first. Input: the numbers, separated by commas, such as 20,8,9."""
    return f"{numbers[0] - sum(numbers[1:]):.15g}"


if __name__ == "__main__":
    print(asyncio.run(Agent(chosen_model("text"), [add, subtract]).ask("1+2+3+4-5-6=?")))
