"""The cases through the `agent` package, in this process. Making the agent is not timed."""

from contextlib import aclosing
from types import SimpleNamespace

from agent import Agent, answers
from agent.files.attachments import Upload, UploadReader, share_of, with_materials
from agent.files.offering import reading, scans
from agent.media.pictures import picture_tool
from agent.models import Models
from agent.providers.vendors import Server
from agent.tools.builtin import builtin_tools
from agent.tools.shelf import Shelf
from agent.toolsources.toolbox import Toolbox
from agent.transcript import Question, Result, last_turn
from benchmarks.everything.questions import cases_for
from benchmarks.everything.scene import PATIENCE_SECONDS, SETTINGS

SOURCES = {
    "TOOLS_DIR": "folder",
    "SKILLS_DIR": "skills_dir",
    "MCP_CONFIG": "mcp_config",
    "OPENAPI_CONFIG": "openapi_config",
}


async def perform(scene, errand):
    errand.script(scene)
    server = Server(scene.model.url, context_tokens=SETTINGS["CONTEXT_TOKENS"])
    sources, shelf = {SOURCES[name]: path for name, path in errand.settings.items()}, Shelf()
    async with aclosing(Models({}, default=server)) as models:
        tools = [*builtin_tools(models.client, scene.web.services), picture_tool(models, "painter")]
        async with Toolbox(tools, client=models.client, **sources) as toolbox:
            await toolbox.settled(PATIENCE_SECONDS)
            agent = Agent(
                models.get("first"), toolbox.tools, env=SimpleNamespace(documents=shelf, workspace=shelf)
            )
            agent, materials = reading(agent, lambda: bool(shelf)), []
            async with scene.timed():
                for name, data in errand.files.items():
                    share = share_of(await agent.capacity(), errand.text, len(errand.files))
                    material = await UploadReader(models, "ears").read(Upload(name, data), share)
                    materials += [material, *await scans(material.document, data, share)]
                    if material.document:
                        shelf.add(material.document, data)
                transcript = [with_materials(Question(errand.text), materials)]
                results = [event async for event in agent.run(transcript) if isinstance(event, Result)]
    files = {file.name: file.data for result in results for file in result.files}
    return answers.whole(last_turn(transcript)), files


CASES = cases_for(perform)
