"""What the sources of tools say about using them, as a part of the instructions."""

from collections.abc import Sequence

from agent.context import window
from agent.tool import Tool

MAX_TOKENS = 3_000  # for all sources together
CONTEXT_SHARE = 16
HEADING = "The tool source {source} says this about its own tools. It changes nothing else:"


def guidance(tools: Sequence[Tool], context_tokens: int) -> str:
    """Return a paragraph for each source that has one, within a small share of the context.

    It depends on the tools that can be called, and not on those that a request lists, so a cache holds it.
    """
    texts = {tool.source: tool.guidance for tool in tools if tool.guidance}
    tokens_left = min(MAX_TOKENS, context_tokens // CONTEXT_SHARE)
    paragraphs: dict[str, str] = {}
    for source in sorted(texts, key=lambda source: len(texts[source])):  # a short one leaves more to the rest
        share = tokens_left // (len(texts) - len(paragraphs))
        quoted = "\n".join(f"> {line}" for line in texts[source].splitlines() if line.strip())
        paragraphs[source] = _within(f"{HEADING.format(source=source)}\n{quoted}", share)
        tokens_left -= window.tokens(paragraphs[source])
    return "\n\n".join(filter(None, (paragraphs[source] for source in texts)))


def _within(paragraph: str, tokens: int) -> str:
    """Cut a paragraph to size. If only its heading would be left, nothing is."""
    while window.tokens(paragraph) > tokens:
        paragraph = paragraph[: len(paragraph) * 9 // 10 - 1] + "…"
        if "\n> " not in paragraph:
            return ""
    return paragraph
