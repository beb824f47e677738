"""The names by which a model knows a conversation's files."""

from collections.abc import Container
from itertools import chain, count


def free_name(name: str, taken: Container[str], prefix: str = "older") -> str:
    """The name itself, or with the prefix if a newer file has it, or if it is that of the folder `work`."""
    numbered = (f"{prefix}{number}-{name}" for number in count(2))
    names = chain([name, f"{prefix}-{name}"], numbered)
    return next(each for each in names if each not in taken and each != "work")
