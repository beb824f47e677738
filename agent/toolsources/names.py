"""Names for the operator's tools that every provider takes, and that stay the same from start to start."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence

from agent.tool import Tool
from agent.toolsources.source import Source

MAX_NAME_CHARS = 56
MAX_PREFIX_CHARS = 20


def prefixes(sources: Sequence[Source]) -> dict[str, str]:
    """None holds a double underscore before its end, so none is the start of another."""
    owners: dict[str, str] = {}
    for source in sources:
        if source.prefix is not None:
            prefix = re.sub("_+", "_", _valid(source.prefix, MAX_PREFIX_CHARS)).rstrip("_") + "__"
            if owners.setdefault(prefix, source.name) != source.name:
                raise ValueError(f"{owners[prefix]} and {source.name} would share tool names: rename one.")
    return {name: prefix for prefix, name in owners.items()}


def named(tools: Sequence[Tool], prefix: str) -> list[tuple[str, Tool]]:
    uses = Counter(_valid(prefix + tool.name, MAX_NAME_CHARS) for tool in tools)
    clashing = {name for name, count in uses.items() if count > 1}
    return [(_valid(prefix + tool.name, MAX_NAME_CHARS, clashing), tool) for tool in tools]


def _valid(name: str, limit: int, clashing: Collection[str] = ()) -> str:
    """A name that every provider takes. Where that loses what told it apart, a digest makes up for it."""
    plain = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
    distinct = name.isascii() and plain.strip("_") and (plain == name or plain not in clashing)
    if distinct and len(plain) <= limit:
        return plain
    return f"{plain[: limit - 7]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
