"""How a model gets to a tool that is not listed: it searches for it, or simply calls it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from agent import ranking
from agent.model import Request
from agent.react.markup import marked_calls
from agent.react.parser import parse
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


def find_tools(index: Index, source_bytes: int) -> Tool:
    """The next request lists what it finds, so its result has no schemas."""

    async def run(arguments: Arguments, context: Context) -> Output:
        if not (query := str(arguments.get("query") or "")[:QUERY_CHARS]):
            raise ToolError("Give a query: a few words in English for what the tool does.")
        names = [query] * (query in index.tools) + index.best(query, FOUND)
        if not names:
            return Output("No tool matches.", note=NOTHING)
        return Output("Found:" + _lines(list(dict.fromkeys(names))[:FOUND], index), note=SOME)

    name = FIND_TOOLS
    while name in index.tools:  # an operator's tool has it
        name += "_"
    description = f"{PURPOSE} Sources: {_sources(index, source_bytes)}."
    return Tool(name, description, PARAMETERS, run, repeatable=True, trust="model")


def is_finder(tool: Tool) -> bool:
    return tool.description.startswith(PURPOSE)


def no_such_tool(call: Call, index: Index) -> Result:
    nearest = _lines(index.best(call.tool[:QUERY_CHARS], FOUND), index)
    text = f"There is no tool called {call.tool}.{nearest and ' These come nearest:'}{nearest}"
    return refusal(call, "not_run", text)


def found_in(result: str, index: Index) -> list[str]:
    """The tools that either of those results gave."""
    names = (line.partition(": ")[0] for line in result.split("\n", FOUND + 1)[1 : FOUND + 1])
    return [name for name in names if name in index.tools]


def mentioned(text: str, index: Index) -> list[str]:
    words = dict.fromkeys(WORD.findall(text))
    return [name for word in words if (name := word.removeprefix("functions.")) in index.tools][
        :MAX_MENTIONED
    ]


def with_unlisted_calls(reply: Reply, request: Request, index: Index) -> Reply:
    """A protocol reads only calls of what is listed out of a text. The same reply if it has no others."""
    if reply.calls or not request.may_call:
        return reply
    listed = {tool.name for tool in request.tools}
    if not (more := [index.tools[name] for name in mentioned(reply.text, index) if name not in listed]):
        return reply
    wider = replace(request, tools=[*request.tools, *more])
    readings = [parse(reply.text, wider.tools)] if reply.problem else []
    for read in [*readings, marked_calls(reply.text, wider)]:
        if read and read.calls:
            return replace(reply, text=read.text, calls=read.calls, problem="", opaque=None)
    return reply


def _lines(names: Sequence[str], index: Index) -> str:
    texts = (" ".join(index.tools[name].description[: 9 * LINE_CHARS].split()) for name in names)
    return "".join(
        f"\n{name}: {ranking.snippet(t, '', LINE_CHARS)}" for name, t in zip(names, texts, strict=True)
    )


def _sources(index: Index, size: int) -> str:
    """The largest first. A model that does not see them denies that it has the ability."""
    counts = Counter(tool.source for tool in index.tools.values())
    text = ", ".join(f"{source} ({count})" for source, count in counts.most_common())
    return text if len(text) <= size else f"{text[:size].rpartition(', ')[0]} and more".lstrip()
