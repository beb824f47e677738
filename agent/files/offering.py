"""What the bot, the terminal and the library all do with files that are read or made."""

import json
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace

from agent.context.window import IMAGE_TOKENS
from agent.documents import Document
from agent.documents.reader import render_pages
from agent.files.attachments import Material
from agent.hooks import hook_model
from agent.loop import Agent
from agent.model import Request
from agent.tool import Arguments, Context, Output, Tool, output_of
from agent.tools.document import MAX_SCANS, read_document
from agent.tools.shelf import Shelf


def with_files(agent: Agent, shelf: Shelf) -> Agent:
    """The agent with the shelf's files within its tools' reach. The files that they make join the shelf."""

    async def named(request: Request) -> Request | None:
        names = [name for name, file in (await shelf.listing()).items() if not file.made]
        line = f"The user's files: {json.dumps(names, ensure_ascii=False)}."
        return replace(request, system=f"{request.system}\n{line}") if names else None

    agent = reading(agent, shelf.has_documents)
    tools = [_using(shelf, tool) for tool in agent.tools]
    return replace(agent, tools=tools, model=hook_model(agent.model, before=named))


def _using(shelf: Shelf, tool: Tool) -> Tool:
    """The application's own tools keep the application's `env`."""

    async def run(arguments: Arguments, context: Context) -> str | Output:
        if tool.name in (read_document.name, "run_python"):
            switched_off = getattr(context.env, "switched_off", ())
            env = SimpleNamespace(documents=shelf, workspace=shelf, switched_off=switched_off)
            context = replace(context, env=env)
        output = output_of(await tool.run(arguments, context))
        for file in output.files:
            shelf.add_made(file)
        return output

    return replace(tool, run=run)


def reading(agent: Agent, has_files: Callable[[], bool]) -> Agent:
    """The agent with `read_document`. It is listed only once there is a file, which any tool may bring."""

    def listed(request: Request) -> Request | None:
        others = [tool for tool in request.tools if tool.name != read_document.name]
        return None if has_files() else replace(request, tools=others)

    if has_files():
        return replace(agent, tools=[*agent.tools, read_document])
    if not agent.tools:
        return agent
    return replace(agent, tools=[*agent.tools, read_document], model=hook_model(agent.model, before=listed))


async def scans(document: Document | None, source: bytes, room: int) -> list[Material]:
    """A short scan goes with its question. Of any other, the model is told how to look. Raises BadFile.

    A file that has text as well must stay of use to a model that cannot see.
    """
    if not document or not document.scanned:
        return []
    numbers = document.scanned
    only_scans = len({*numbers, *document.textless}) == len(document.pages)
    if only_scans and len(numbers) <= min(MAX_SCANS, max(1, room // IMAGE_TOKENS)):
        text = f"[The attached images are the scanned pages of {document.name!r}.]"
        return [Material(text, tuple(await render_pages(source, numbers)))]
    call = f"read_document(name={document.name!r}, page={numbers[0]})"
    return [Material(f"[To see a scanned page, call {call}. Look before you answer.]")]
