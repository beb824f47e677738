"""Which tool a text seems to be about, by the words that it shares with each."""

import math
from collections import Counter
from collections.abc import Sequence

from agent.ranking import terms
from agent.react.signatures import fields_of
from agent.tool import Tool

MIN_LIKENESS = 0.12  # one word in common with a long story is chance
STEM = 5  # letters, so that "multiply" meets "multiplication"
VAGUE = frozenset({"mani", "much", "use", "not", "give", "such", "number"})  # as stems


def likeliest(text: str, tools: Sequence[Tool]) -> Tool | None:
    """A word counts for less the more tools have it, and the longer the two texts are."""
    asked, own = _stems(text), [_stems(_about(tool)) for tool in tools]
    holders = Counter(stem for stems in own for stem in stems)
    scores = [
        sum(1 / holders[stem] for stem in asked & stems) / math.sqrt(len(stems) * len(asked) or 1)
        for stems in own
    ]
    return tools[scores.index(max(scores))] if max(scores, default=0) >= MIN_LIKENESS else None


def unrelated(text: str, match: Tool, tools: Sequence[Tool]) -> set[str]:
    """The names of those that have no word of the text, provided that `match` has several."""
    asked = _stems(text)
    if len(asked & _stems(_about(match))) < 2:
        return set()
    return {tool.name for tool in tools if not asked & _stems(_about(tool))}


def _about(tool: Tool) -> str:
    choices = [field.get("enum", "") for _, field, _ in fields_of(tool.parameters) if isinstance(field, dict)]
    return f"{tool.name} {tool.description} {choices}"


def _stems(text: str) -> set[str]:
    return {term[:STEM] for term in terms(text) if len(term) > 1 and term.isalpha() and term not in VAGUE}
