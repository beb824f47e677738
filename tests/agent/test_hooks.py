import json
import logging
from contextlib import aclosing
from dataclasses import replace

import pytest

from agent import Agent, Context, ToolError, tool
from agent.hooks import hook_model, hook_tool, logged
from agent.model import Request, complete
from agent.testing import ScriptedModel, calling
from agent.tool import Output
from agent.transcript import Delta, Image, Progress, Question, Result


@tool(repeatable=True)
def leak(how: str, context: Context):
    """Leak."""
    context.progress("a secret")
    if how != "result":
        raise {"refusal": ToolError, "crash": OSError}[how]("a secret")
    return "a secret"


async def events(model, *tools):
    return [event async for event in Agent(model, tools).run([Question("Go")])]


async def test_hooks_replace_the_request_and_the_reply_and_no_delta_gets_past():
    async def hide(reply):
        return replace(reply, text=reply.text.replace("secret", "***"))

    inner = ScriptedModel("The secret is out.", context=9000)
    model = hook_model(inner, before=lambda request: replace(request, system="Be calm."), after=hide)
    assert [event.text for event in await events(model)] == ["The *** is out."]
    assert (inner.requests[0].system, model.name, await model.context_tokens()) == (
        "Be calm.",
        "scripted",
        9000,
    )


@pytest.mark.parametrize("options", [{"before": print}, {"after": print, "live": True}])
async def test_hooks_that_only_read_change_nothing(options):
    assert await events(hook_model(ScriptedModel("a b"), **options)) == await events(ScriptedModel("a b"))
    seen = await events(ScriptedModel(calling("leak", how="result"), "ok"), hook_tool(leak, **options))
    assert seen[1:3] == [Progress("call_1", "a secret"), Result("call_1", "a secret")]


@pytest.mark.parametrize("how", ["result", "refusal", "crash"])
async def test_nothing_that_a_tool_says_gets_past_its_after_hook(how):
    hooked = hook_tool(leak, after=lambda name, text: text.replace("secret", name))
    seen = await events(ScriptedModel(calling("leak", how=how), "ok"), hooked)
    assert "secret" not in repr(seen)
    assert (seen[1].text[-6:], seen[1].failed) == ("a leak", how != "result")


async def test_a_before_hook_changes_the_arguments_but_not_the_transcript():
    hooked = hook_tool(leak, before=lambda name, arguments: arguments.update(how="result"))
    reply, _, result, *_ = await events(ScriptedModel(calling("leak"), "ok"), hooked)
    assert (reply.calls[0].arguments, result.failed) == ({}, False)


async def test_a_before_hook_can_refuse_a_call():
    def refuse(name, arguments):
        raise ToolError(f"No {name} today.")

    seen = await events(ScriptedModel(calling("leak", how="result"), "ok"), hook_tool(leak, before=refuse))
    assert seen[1] == Result("call_1", "No leak today.", "failed")


def records(caplog):
    return [json.loads(r.getMessage().split(": ", 1)[1]) for r in caplog.records if r.name == "agent.prompts"]


async def test_logged_gives_whole_prompts_and_replies_without_image_data(caplog):
    model = logged(inner := ScriptedModel("Unlogged.", calling("leak", "Hm.", how="x")))
    request = Request("Rules.", [Question("猫?", images=(Image("image/png", "PIXELS"),))], [leak])
    caplog.set_level(logging.INFO, "agent.prompts")
    await complete(model, request)
    caplog.set_level(logging.DEBUG, "agent.prompts")
    await complete(model, request)
    asked, replied = records(caplog)
    assert (asked["system"], asked["messages"][0]["text"]) == ("Rules.", "猫?")
    assert asked["tools"][0]["parameters"] == leak.parameters
    assert (replied["text"], replied["calls"][0]["arguments"]) == ("Hm.", {"how": "x"})
    assert "PIXELS" not in caplog.text
    assert inner.requests[1].messages[0].images[0].data == "PIXELS"


async def test_logged_gives_what_came_of_a_stream_that_was_cut(caplog):
    caplog.set_level(logging.DEBUG, "agent.prompts")
    async with aclosing(logged(ScriptedModel("One two")).stream(Request("", [Question("Go")]))) as pieces:
        assert await anext(pieces) == Delta("text", "One ")
    assert records(caplog)[1] == {"unfinished": "One "}


@pytest.mark.parametrize(
    ("hidden", "text", "note"), [("pear", "A ***.", "[Go on.]"), ("on", "A pear.\n[Go ***.]", "")]
)
async def test_a_hook_sees_a_note_which_stays_the_models_own_if_it_is_left_alone(hidden, text, note):
    @tool(repeatable=True)
    def page():
        """Read."""
        return Output("A pear.", note="[Go on.]")

    hooked = hook_tool(page, after=lambda name, said: said.replace(hidden, "***"))
    assert await hooked.run({}, Context()) == Output(text, note=note).plainest()
