"""Ranks tools by the terms that their names, descriptions and parameters share with a query."""

import heapq
import re
import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from agent import ranking
from agent.text.wordforms import stem
from agent.tool import Tool, in_thread
from agent.toolsearch.budget import cost

# What a term counts for in each part of a tool. benchmarks/tool_search.py chooses them.
WEIGHTS = {"name": 2.0, "description": 0.5, "parameter": 0.5, "note": 0.3, "value": 0.5}
USUAL_TERMS = {"name": 5, "description": 15, "parameter": 10, "note": 40, "value": 10}
# The word that APIs use, and the words that people use for the same.
SYNONYMS = {
    "create": "add make new post send start",
    "update": "change edit modify rename",
    "delete": "remove",
    "directory": "folder",
    "repo": "repository",
    "org": "organization organisation",
}
PATH = re.compile(r"(?<![^\s\"'`(])(?:~|\.\.?|[A-Za-z]:)?[/\\][^\s\"'`]+")
CROWDING = 0.95  # what each further tool of one source counts for
PLAIN_SHARE = 0.25  # of a query's words
MAX_CANDIDATES = 200
COURTESIES = "hello hi hey please thanks thank want like need привет пожалуйста спасибо"
MAX_PART_CHARS = 20_000
MAX_DEPTH = 8
REMEMBERED_TOOLS = 3_000  # or twice the longest list


@dataclass(frozen=True, slots=True)
class Digest:
    """What the ranking needs of one tool: the weighted counts of its terms, and its size in a request."""

    counts: Mapping[str, float]
    cost: int
    parameters: object  # kept alive, since its id is in the key


# The cache is by tool, since each chat may permit other ones. It holds no tool, so that old ones are freed.
_digests: OrderedDict[tuple[str, str, str, int], Digest] = OrderedDict()
_digesting = threading.Lock()


class Index:
    def __init__(self, tools: Sequence[Tool], digests: Sequence[Digest]) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self.costs = {tool.name: known.cost for tool, known in zip(tools, digests, strict=True)}
        self._documents = [(known.counts, 1) for known in digests]

    @classmethod
    async def of(cls, tools: Sequence[Tool]) -> Self:
        """Index the tools. One that has not been seen before is read in a thread."""
        digests = list(filter(None, (_digests.get(_key(tool)) for tool in tools)))
        if len(digests) < len(tools):
            digests = await in_thread(_digest_all, tools)
        return cls(tools, digests)

    def best(self, query: str, limit: int) -> list[str]:
        """Return the names of the best matches, the best first."""
        terms = _telling_terms(query)
        asked = set(terms)
        terms += [stem(word) for word, said in SYNONYMS.items() if asked.intersection(ranking.terms(said))]
        tools = list(self.tools.values())
        better_in_source: Counter[str] = Counter()
        scores = {}
        for number, score in ranking.rank(terms, self._documents, MAX_CANDIDATES + limit):
            # Among a thousand tools some match by chance, and would crowd out a small source's right one.
            tool = tools[number]
            scores[tool.name] = score * CROWDING ** better_in_source[tool.source]
            better_in_source[tool.source] += 1
        return heapq.nlargest(limit, scores, key=scores.__getitem__)

    def plain_match(self, query: str) -> str:
        """Return the best match's name if it has too many of the query's words for chance, or else ""."""
        asked = set(_telling_terms(query))
        for name in self.best(query, 1):
            counts, _ = self._documents[list(self.tools).index(name)]
            if len(asked.intersection(counts)) >= max(2, PLAIN_SHARE * len(asked)):
                return name
        return ""


def _telling_terms(query: str) -> list[str]:
    """Return a query's terms without courtesies, figures and paths, which say nothing of the tool."""
    courtesies = ranking.terms(COURTESIES)
    terms = ranking.terms(PATH.sub(_kind_of_path, query))
    return [term for term in terms if not term.isdigit() and term not in courtesies]


def _kind_of_path(path: re.Match[str]) -> str:
    return "file" if re.search(r"\w\.\w{1,5}\W*$", path[0]) else "path"


def digest(tool: Tool, weights: Mapping[str, float] = WEIGHTS) -> Digest:
    """Count a tool's terms. Each part is weighed by its own length (BM25F), so no schema drowns a name."""
    source = tool.source.partition(":")[2]
    parts = defaultdict(list, name=[tool.name], description=[tool.description], note=[source])
    for part, text in _schema_parts(tool.parameters, 0):
        parts[part].append(text)
    counts: dict[str, float] = {}
    for part, texts in parts.items():
        terms = ranking.terms(" ".join(texts)[:MAX_PART_CHARS])
        weight = weights[part] / (1 - ranking.B + ranking.B * len(terms) / USUAL_TERMS[part])
        for term in terms:
            counts[term] = counts.get(term, 0) + weight
    return Digest(counts, cost(tool), tool.parameters)


def _key(tool: Tool) -> tuple[str, str, str, int]:
    return tool.name, tool.description, tool.source, id(tool.parameters)


def _digest_all(tools: Sequence[Tool]) -> list[Digest]:
    with _digesting:  # turns that start together wait for one reading
        digests = [_digests.get(_key(tool)) or digest(tool) for tool in tools]
        for tool, known in zip(tools, digests, strict=True):
            _digests[_key(tool)] = known
            _digests.move_to_end(_key(tool))
        while len(_digests) > max(REMEMBERED_TOOLS, 2 * len(tools)):
            _digests.popitem(last=False)
        return digests


def _schema_parts(schema: Any, depth: int) -> Iterator[tuple[str, str]]:
    """Yield each text in a schema, after the key of WEIGHTS that it counts under."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return
    for key, value in schema.items():
        several = value if isinstance(value, list) else [value]
        if key in ("description", "enum", "const"):
            part = "note" if key == "description" else "value"
            yield from ((part, text) for text in several if isinstance(text, str))
        elif key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            for name, field in value.items():
                yield "parameter", str(name)
                yield from _schema_parts(field, depth + 1)
        elif key in ("items", "anyOf", "oneOf", "allOf"):
            for option in several:
                yield from _schema_parts(option, depth + 1)
