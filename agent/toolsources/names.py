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
    """Return the prefix of each source's tool names, or raise ValueError if two would be the same.

    A prefix has a double underscore only at its end, so none is the start of another.
    """
    owners: dict[str, str] = {}
    for source in sources:
        if source.prefix is not None:
            prefix = re.sub("_+", "_", _valid(source.prefix, MAX_PREFIX_CHARS)).rstrip("_") + "__"
            if owners.setdefault(prefix, source.name) != source.name:
                raise ValueError(f"{owners[prefix]} and {source.name} would share tool names: rename one.")
    return {name: prefix for prefix, name in owners.items()}


def named(tools: Sequence[Tool], prefix: str) -> list[tuple[str, Tool]]:
    """Pair each tool with its full name."""
    uses = Counter(_valid(prefix + tool.name, MAX_NAME_CHARS) for tool in tools)
    clashing = {name for name, count in uses.items() if count > 1}
    return [(_valid(prefix + tool.name, MAX_NAME_CHARS, clashing), tool) for tool in tools]


def _valid(name: str, limit: int, clashing: Collection[str] = ()) -> str:
    """Make a name that every provider takes. If that loses what told it from others, add a digest."""
    plain = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
    distinct = name.isascii() and plain.strip("_") and (plain == name or plain not in clashing)
    if distinct and len(plain) <= limit:
        return plain
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{plain[: limit - 7]}_{digest}"
