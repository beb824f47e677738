"""What the model is told of tools beside their own descriptions."""

from dataclasses import replace

from agent import Agent, tool
from agent.context import window
from agent.testing import ScriptedModel, calling
from agent.toolsearch.guidance import guidance
from agent.toolsearch.shorten import shortened


@tool(writes=False)
def look(filters: dict[str, object]) -> str:
    """Look."""
    return "seen"


def of(source, said, count=1):
    return [replace(look, name=f"{source}_{n}", source=source, guidance=said) for n in range(count)]


def test_each_source_speaks_once_and_a_long_one_leaves_room_for_the_others():
    tools = [*of("long", "Word upon word. " * 500, 3), *of("short", "Log in first.\n\nThen look.", 2), look]
    said = guidance(tools, 4_096)
    assert window.tokens(said) <= 4_096 // 16 + 1
    assert said.count("The tool source") == 2
    assert "> Word upon word." in said
    assert said.endswith("\n> Log in first.\n> Then look.")
    assert guidance([tool for n in range(500) for tool in of(f"s{n}", "Hello.")], 4_096).count("\n> ") < 20


async def test_the_instructions_stay_the_same_whichever_tools_are_listed():
    tools = [*of("many", "Log in first.", 300), *of("more", "Be brief.", 300)]
    model = ScriptedModel(calling("more_299", filters={}), "Done.", context=16_000)
    await Agent(model, tools, "Be kind.").ask("Go")
    first, second = model.requests
    assert first.tools != second.tools
    assert first.system == second.system
    assert first.system.startswith("Be kind.\n\nThe tool source many")


def test_a_shortened_tool_still_takes_any_key_in_an_object():
    assert shortened(look, 300, "").parameters["properties"]["filters"]["additionalProperties"] is True
