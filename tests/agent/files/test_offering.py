from agent import Agent, Context, File, tool
from agent.files.offering import with_files
from agent.testing import ScriptedModel, calling
from agent.tools.shelf import Shelf


@tool(writes=False, guarded=False)
def report(context: Context) -> File:
    """Write the report."""
    return File("report.txt", context.env.encode())


async def test_an_agent_reads_the_shelfs_files_and_those_that_its_tools_make():
    model = ScriptedModel(
        calling("read_document", name="notes.txt"),
        calling("report"),
        calling("read_document", name="report.txt"),
        "Done.",
    )
    shelf = Shelf(File("notes.txt", b"A heron"))
    agent = with_files(Agent(model, [report], env="The application's own"), shelf)
    shelf.add(File("late.bin", bytes(9)))
    await agent.ask("Report")
    assert model.requests[0].system.endswith("""The user's files: ["notes.txt", "late.bin"].""")
    assert "A heron" in model.requests[1].messages[-1].text
    assert "The application's own" in model.requests[3].messages[-1].text
    assert shelf.made == [File("report.txt", b"The application's own")]
