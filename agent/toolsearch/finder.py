"""How a model gets to a tool that is not listed: it searches for it, or it simply calls it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from agent import ranking
from agent.model import Request
from agent.react.reading.markup import marked_calls
from agent.react.reading.parser import parse
from agent.results import refusal
from agent.tool import Arguments, Context, Output, Tool, ToolError
from agent.toolsearch import FIND_TOOLS
from agent.toolsearch.index import Index
from agent.transcript import Call, Reply, Result

PURPOSE = "Find more tools by keywords in English. Try it before you say that you cannot do something."
PARAMETERS = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
SOME = "[You can now call these. If none fits, search again with other words, in English.]"
NOTHING = "[Search again with other words, in English.]"
FOUND = 5
QUERY_CHARS = 1_000
LINE_CHARS = 100
MAX_MENTIONED = 20
WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*", re.ASCII)


class Finder(Tool):
    """The tool that searches for tools."""


def find_tools(index: Index, source_bytes: int) -> Finder:
    """Make the tool. Its result holds no schemas, because the next request lists what it has found."""

    async def run(arguments: Arguments, context: Context) -> Output:
        query = _query(arguments)
        if not query:
            raise ToolError("Give a query: a few words in English for what the tool does.")
        names = _search(query, index)
        if not names:
            return Output("No tool matches.", note=NOTHING)
        return Output("Found:" + _lines(names, index), note=SOME)

    description = f"{PURPOSE} Sources: {_sources(index, source_bytes)}."
    return Finder(_finder_name(index), description, PARAMETERS, run, repeatable=True, trust="model")


def _finder_name(index: Index) -> str:
    name = FIND_TOOLS
    while name in index.tools:  # an operator's tool has it
        name += "_"
    return name


def _query(arguments: Arguments) -> str:
    return str(arguments.get("query") or "")[:QUERY_CHARS]


def _search(query: str, index: Index) -> list[str]:
    """Return the names of the best matches. A tool that has the query as its name comes first."""
    names = index.best(query, FOUND)
    if query in index.tools:
        names.insert(0, query)
    return list(dict.fromkeys(names))[:FOUND]


def _nearest(call: Call, index: Index) -> list[str]:
    return index.best(call.tool[:QUERY_CHARS], FOUND)


def no_such_tool(call: Call, index: Index) -> Result:
    """Refuse a call of a tool that does not exist, and suggest those that come nearest."""
    text = f"There is no tool called {call.tool}."
    if nearest := _nearest(call, index):
        text += f" These come nearest:{_lines(nearest, index)}"
    return refusal(call, "not_run", text)


def found_by(call: Call, result: Result, index: Index) -> list[str]:
    """Return the tools that a search or `no_such_tool` gave for this call, by searching again."""
    if call.tool == _finder_name(index):
        return _search(_query(call.arguments), index) if result.status == "ok" else []
    return _nearest(call, index) if result.status == "not_run" else []


def mentioned(text: str, index: Index) -> list[str]:
    """Return the names of tools that stand in the text."""
    words = (word.removeprefix("functions.") for word in dict.fromkeys(WORD.findall(text)))
    return [word for word in words if word in index.tools][:MAX_MENTIONED]


def with_unlisted_calls(reply: Reply, request: Request, index: Index) -> Reply:
    """Read the calls of unlisted tools in a reply's text, which its protocol has passed over.

    If there are none, the same reply is returned.
    """
    if reply.calls or not request.may_call:
        return reply
    listed = {tool.name for tool in request.tools}
    unlisted = [index.tools[name] for name in mentioned(reply.text, index) if name not in listed]
    if not unlisted:
        return reply
    wider = replace(request, tools=[*request.tools, *unlisted])
    readings = [parse(reply.text, wider.tools)] if reply.problem else []
    for read in [*readings, marked_calls(reply.text, wider)]:
        if read and read.calls:
            return replace(reply, text=read.text, calls=read.calls, problem="", opaque=None)
    return reply


def _lines(names: Sequence[str], index: Index) -> str:
    """Describe each tool in a line, with a line break before each."""
    lines = []
    for name in names:
        description = " ".join(index.tools[name].description[: 9 * LINE_CHARS].split())
        lines.append(f"\n{name}: {ranking.snippet(description, '', LINE_CHARS)}")
    return "".join(lines)


def _sources(index: Index, size: int) -> str:
    """List the sources, the largest first. A model that does not see them denies that it has the ability."""
    counts = Counter(tool.source for tool in index.tools.values())
    text = ", ".join(f"{source} ({count})" for source, count in counts.most_common())
    return text if len(text) <= size else f"{text[:size].rpartition(', ')[0]} and more".lstrip()
