"""Any conversation goes out in a form that the strictest server takes. The fake refuses any other."""

import pytest

from agent.transcript import Call, Image, Question, Reply, Result
from tests.agent.providers.asking import HELLO, add, answered, ask
from tests.fakes.model import Fail
from tests.fakes.model_wires import Chat


def calling(*tools, text=""):
    return answered(Reply(text, tuple(Call(f"c{n}", tool, {"a": 1}) for n, tool in enumerate(tools))))


@pytest.mark.parametrize("tools", [[add], []])
@pytest.mark.parametrize(
    "messages",
    [
        [HELLO, *calling("add")],
        [HELLO, *calling("add", "add", text=" \n")],
        [HELLO, *calling("add"), Question("Go on")],
        [HELLO, *calling("functions.add two")],
        [HELLO, *calling("add", "gone"), Reply("It is 3. \n"), Question("Sure?")],
        [HELLO, Reply(calls=(Call("c", "add", {}),)), Result("c", "")],
        [HELLO, Question("", images=(Image("image/png", "aGk="),)), Reply("One"), Reply("Two"), HELLO],
        [HELLO, Reply(" "), Question("Well?")],
    ],
)
async def test_a_conversation_is_accepted_at_once_with_nothing_lost(fake, reach, wire, messages, tools):
    fake.script("Fine")
    await ask(reach(wire=wire), *messages, tools=tools)
    [sent] = fake.requests
    assert all(message.text.strip() in sent.text for message in messages)
    assert sum(m.images for m in sent.messages) == sum(len(getattr(m, "images", ())) for m in messages)


async def test_an_earlier_turns_call_to_a_tool_that_is_gone_is_told_in_words(fake, reach, wire):
    fake.script("Fine")
    await ask(reach(wire=wire), HELLO, *calling("gone"), Reply("Three"), HELLO, *calling("add"), tools=[add])
    assert [name for message in fake.requests[0].messages for name in message.tools] == ["add"]
    assert 'Result of gone({"a":1}):\n3' in fake.requests[0].text


async def test_no_call_is_left_where_tools_are_withheld_to_force_an_answer(fake, reach, wire):
    fake.script(Fail(400, "tool_choice is not supported"), "Fine")
    assert (await ask(reach(wire=wire), HELLO, *calling("add"), tools=[add], may_call=False)).text == "Fine"
    assert not fake.refusals


def has_calls(message):
    return "tool_calls" in message


@pytest.mark.parametrize(
    ("status", "said", "refuses"),
    [
        (500, "System role not supported", lambda m: m["role"] == "system"),
        (400, "Developer instruction is not enabled for models/gemma", lambda m: m["role"] == "system"),
        (400, "Conversation roles must alternate", lambda m: m["role"] in ("system", "tool")),
        (500, "This model only supports single tool-calls at once!", has_calls),
        (400, "Tool 'made_up' not found in provided tools", lambda m: "made_up" in str(m.get("tool_calls"))),
        (
            400,
            "Must have either content or tool_calls, but not both.",
            lambda m: has_calls(m) and m["content"],
        ),
        (400, "messages[2].content must be a string", lambda m: m["content"] is None),
    ],
)
async def test_a_form_that_only_some_templates_need_is_learned(
    fake, reach, monkeypatch, status, said, refuses
):
    monkeypatch.setattr(Chat, "fault", lambda self, request: None)  # this server has rules of its own
    fake.respond = lambda sent: Fail(status, said) if any(map(refuses, sent.body["messages"])) else "Fine"
    model, messages = reach(), [HELLO, *calling("add", "add"), *calling("made_up", text="I try.")]
    for _ in range(2):  # of two changes that met the same refusal, each request proves one
        await ask(model, *messages, tools=[add])
    tries = len(fake.requests)
    await ask(model, *messages, tools=[add])
    assert 2 < tries == len(fake.requests) - 1
    assert fake.requests[-1].text.startswith("Be brief.")
