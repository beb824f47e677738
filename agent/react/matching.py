"""Which tool a text seems to be about, by the words that it shares with each."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from agent.react.prompt import fields_of
from agent.tool import Tool

MIN_LIKENESS = 0.12  # one word in common with a long story is chance
STEM = 5  # letters, so that the forms of a word match
COMMON = frozenset(
    re.findall(
        r"\w+",
        "the and for how many much what that this with are has have use its from any you not given such "
        "these give does can which when there number",
    )
)


def likeliest(text: str, tools: Sequence[Tool]) -> Tool | None:
    """A word counts for less the more tools have it, and the longer the two texts are."""
    asked, own = _stems(text), [_stems(_about(tool)) for tool in tools]
    holders = Counter(stem for stems in own for stem in stems)
    scores = [
        sum(1 / holders[stem] for stem in asked & stems) / math.sqrt(len(stems) * len(asked) or 1)
        for stems in own
    ]
    return tools[scores.index(max(scores))] if max(scores, default=0) >= MIN_LIKENESS else None


def _about(tool: Tool) -> str:
    choices = [field.get("enum", "") for _, field, _ in fields_of(tool.parameters) if isinstance(field, dict)]
    return f"{tool.name} {tool.description} {choices}"


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", text.lower())
    return {word[:STEM].removesuffix("s") for word in words if word not in COMMON}
