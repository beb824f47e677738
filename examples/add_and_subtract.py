"""Two tools of your own in the text protocol, where `Action Input: 1,2,3,4` arrives as a list of numbers."""

import asyncio

from chosen_model import chosen_model

from agent import Agent, tool


@tool(repeatable=True)
def add(numbers: list[float]) -> str:
    """Add numbers. Input: the numbers, separated by commas, such as 7,8,9."""
    return f"{sum(numbers):.15g}"


@tool(repeatable=True)
def subtract(numbers: list[float]) -> str:
    """Subtract the other numbers from the first. Input: the numbers, separated by commas, such as 20,8,9."""
    return f"{numbers[0] - sum(numbers[1:]):.15g}"


if __name__ == "__main__":
    print(asyncio.run(Agent(chosen_model("text"), [add, subtract]).ask("1+2+3+4-5-6=?")))
