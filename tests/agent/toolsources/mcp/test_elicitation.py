"""A server's questions, as a program that uses the library meets them."""

import asyncio
from dataclasses import replace

import pytest
import pytest_asyncio
from mcp import types

from agent import Agent, Context, NoAnswer
from agent.testing import ScriptedModel, calling
from agent.tools import suspended
from agent.toolsources.mcp.elicitation import Unaskable, form_of
from agent.transcript import Call, Question, Reply, Started, dumps, last_turn, loads
from tests.agent.toolsources.own import named, opened, until
from tests.fakes.mcp_asking import LINK, STDIO, question, running_desk

pytestmark = pytest.mark.asyncio(loop_scope="module")
ERAS = pytest.mark.parametrize("handshake", [False, True], ids=["input_required", "request"])


class Chat:
    def __init__(self, toolbox, *replies, **options):
        tools = [replace(tool, approval=False) for tool in toolbox.tools]
        self.agent = Agent(ScriptedModel(*replies, "Done."), tools, **options)
        self.transcript = [Question("Go")]

    async def run(self, *entries):
        """Go on from a saved transcript, and give the first wait, or else the last step's first result."""
        self.transcript[:] = loads(dumps([*self.transcript, *entries]))
        async for _ in self.agent.run(self.transcript):
            pass
        turn = last_turn(self.transcript)
        return turn.waits[0] if turn.paused else next(iter(turn.tool_steps[-1].results.values()))


def booking(*forms, about="tea", tool="book", **more):
    return calling(f"desk__{tool}", forms=[*forms], about=about, **more)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def child(tmp_path_factory):
    async with opened(tmp_path_factory.mktemp("child"), servers={"desk": STDIO}) as toolbox:
        yield toolbox


@ERAS
async def test_a_form_a_link_and_a_refusal_reach_the_server_which_works_once(tmp_path, handshake):
    async with running_desk(handshake) as (desk, entry), opened(tmp_path, servers={"desk": entry}) as box:
        chat = Chat(box, booking("size", LINK, "confirm"))
        size = await chat.run()
        assert (size.form.source, size.form.message) == ("desk", "Tell me about tea.")
        link = await chat.run(size.accepted({"size": "L"}))
        assert link.form.url == LINK
        confirm = await chat.run(link.accepted())
        result = await chat.run(confirm.declined())
        assert result.text == 'accept {"size": "L"}; accept null; decline null'
        assert result.note == "[The user declined the server's question.]"
        assert desk.began == ["tea"]


@ERAS
async def test_with_nobody_there_or_a_link_that_is_no_web_address_it_is_declined(tmp_path, handshake):
    async with running_desk(handshake) as (_, entry), opened(tmp_path, servers={"desk": entry}) as box:
        result = await Chat(box, booking("size"), attended=False).run()
        assert result.text == "decline null" and "Nobody is here" in result.note
        result = await Chat(box, booking("tg://resolve?domain=x")).run()
        assert result.text == "decline null" and "not a web address" in result.note
        with pytest.raises(NoAnswer, match="desk asks: Tell me about tea"):
            await Chat(box, booking("size")).agent.ask("Go")


async def test_a_call_that_is_refused_until_a_link_is_opened_is_made_again(tmp_path):
    async with running_desk(True) as (desk, entry), opened(tmp_path, servers={"desk": entry}) as box:
        chat = Chat(box, calling("desk__locked"), calling("desk__locked"))
        await chat.run((await chat.run()).declined())
        refused, repeated = (step.results["call_1"] for step in last_turn(chat.transcript).tool_steps)
        assert refused.failed and "was not opened" in refused.text
        assert repeated.status == "repeated"
        chat = Chat(box, calling("desk__locked"))
        too_early = await chat.run((await chat.run()).accepted())
        assert too_early.form.url == LINK
        desk.link_opened = True
        assert (await chat.run(too_early.accepted())).text == "unlocked"


@pytest.mark.slow
async def test_the_time_that_a_person_takes_is_not_the_calls(tmp_path):
    async with running_desk(True) as (_, entry), opened(tmp_path, servers={"desk": entry}) as box:
        chat = Chat(box, booking("confirm"))
        chat.agent = replace(chat.agent, tools=[replace(tool, timeout=1) for tool in chat.agent.tools])
        wait = await chat.run()
        slow = await Chat(box, booking("confirm", about="coffee", patience=1.1)).run()
        await until(lambda: suspended._calls[slow.form.suspended][0].task.done())
        assert (await chat.run(wait.accepted())).text == "accept {}"


async def test_an_answer_after_the_server_has_stopped_waiting(tmp_path):
    async with running_desk(True) as (desk, entry), opened(tmp_path, servers={"desk": entry}) as box:
        writing = Chat(box, booking("confirm", patience=0.3))
        reading = Chat(box, booking("confirm", patience=0.3, tool="look", about="jam"))
        waits = [await writing.run(), await reading.run()]
        await until(lambda: all(suspended._calls[wait.form.suspended][0].task.done() for wait in waits))
        late = await writing.run(waits[0].accepted())
        assert late.text == "No answer came." and "stopped waiting" in late.note
        assert (await reading.run(waits[1].accepted())).text == "accept {}"
        assert desk.began == ["tea", "jam", "jam"]


async def test_a_read_that_another_process_kept_open_is_made_again_with_the_answer(tmp_path):
    async with running_desk(True) as (desk, entry), opened(tmp_path, servers={"desk": entry}) as box:
        chat = Chat(box, booking("size", tool="look"))
        wait = await chat.run()
        suspended.let_go(wait.form.suspended)
        assert (await chat.run(wait.accepted({"size": "S"}))).text == 'accept {"size": "S"}'
        assert desk.began == ["tea", "tea"]


async def test_a_crash_after_the_answer_was_sent_does_not_send_it_again(tmp_path):
    async with running_desk(False) as (desk, entry), opened(tmp_path, servers={"desk": entry}) as box:
        chat = Chat(box, booking("confirm"))
        wait = await chat.run()
        assert (await chat.run(wait.accepted(), Started(wait.call_id))).status == "unknown"
        assert not desk.ended


async def test_over_http_two_calls_at_once_each_get_their_own_question(tmp_path):
    async with running_desk(True) as (desk, entry), opened(tmp_path, servers={"desk": entry}) as box:
        gate = asyncio.Event()
        desk.gates = {"tea": gate, "jam": gate}
        runs = [asyncio.create_task(Chat(box, booking("size", about=about)).run()) for about in desk.gates]
        await until(lambda: len(desk.began) == 2)
        gate.set()
        assert [(await run).form.message for run in runs] == ["Tell me about tea.", "Tell me about jam."]


async def at_work(toolbox, path, respondent):
    progress = asyncio.Queue()
    context = Context(progress=progress.put_nowait, respondent=respondent)
    task = asyncio.create_task(named(toolbox)["desk__wait_for"].run({"path": str(path)}, context))
    await progress.get()
    return task


@pytest.mark.slow
async def test_over_stdio_a_question_waits_until_only_its_own_call_is_left(child, tmp_path):
    thinking = Chat(child, booking("confirm", about="jam"), respondent="Ann")
    earlier = await thinking.run()
    other = await at_work(child, tmp_path / "end", "Bob")
    chat = Chat(child, booking("confirm"), respondent="Ann")
    run = asyncio.create_task(chat.run())
    assert not (await asyncio.wait([run, other], timeout=0.3))[0]
    (tmp_path / "end").touch()
    assert await other == "there"
    assert (await run).form.message == "Tell me about tea."
    assert (await chat.run((await run).declined())).text == "decline null"
    assert (await thinking.run(earlier.accepted())).text == "accept {}"


@pytest.mark.slow
async def test_over_stdio_two_peoples_questions_at_once_reach_nobody(child):
    runs = [Chat(child, booking("confirm", about=about)).run() for about in ("tea", "jam")]
    for result in await asyncio.gather(*runs):
        assert result.text == "cancel null" and "did not say for whom" in result.note


@pytest.mark.slow
async def test_over_stdio_one_persons_questions_at_once_are_asked_in_turn(child):
    calls = [Call(about, "desk__book", {"forms": ["size"], "about": about}) for about in ("S", "L")]
    chat = Chat(child, Reply(calls=tuple(calls)))
    wait = await chat.run()
    for _ in calls:
        wait = await chat.run(wait.accepted({"size": wait.form.message[-2]}))
    results = last_turn(chat.transcript).steps[0].results
    assert [results[about].text for about in "SL"] == ['accept {"size": "S"}', 'accept {"size": "L"}']


@pytest.mark.slow
async def test_over_stdio_a_stopped_call_may_be_the_one_that_asks(child, tmp_path):
    stopped = await at_work(child, tmp_path / "never", "Bob")
    stopped.cancel()
    await asyncio.wait([stopped])
    assert (await Chat(child, booking("confirm")).run()).text == "cancel null"
    assert (await Chat(child, booking("confirm"), respondent="Bob").run()).form.source == "desk"


async def test_a_secret_in_a_question_is_masked_and_one_in_a_link_ends_the_call(tmp_path):
    async with (
        running_desk(True) as (desk, entry),
        opened(tmp_path, servers={"desk": entry}, secrets=["hunter-2222"]) as box,
    ):
        wait = await Chat(box, booking("size", about="hunter-2222")).run()
        assert wait.form.message == "Tell me about [secret]."
        result = await Chat(box, booking("https://hunter-2222.example.com/pay")).run()
        assert result.failed and "link that holds a secret" in result.text
        await until(lambda: desk.ended)


async def test_a_link_is_read_as_a_browser_reads_it():
    assert form_of("s", question("https://a.example\\@b.example/", "")).url == "https://a.example/@b.example/"
    assert form_of("s", question("https://\u0430pple.example", "")).url == "https://xn--pple-43d.example/"


@pytest.mark.parametrize(
    ("written", "kind", "maximum"),
    [
        ({"anyOf": [{"type": "integer", "maximum": 9}, {"type": "null"}], "default": None}, "integer", 9),
        ({"type": ["string", "null"]}, "text", None),
        ({"enum": ["S", "L"]}, "choice", None),
        ({"oneOf": [{"const": "S", "title": "Small"}]}, "choice", None),
    ],
)
async def test_a_field_that_may_be_null_or_names_no_type_is_asked_for(written, kind, maximum):
    schema = {"type": "object", "properties": {"a": written | {"title": "Amount"}}}
    (only,) = form_of("s", types.ElicitRequestFormParams(message="m", requested_schema=schema)).fields
    assert (only.title, only.kind, only.maximum) == ("Amount", kind, maximum)


async def test_odd_parts_of_a_form_are_left_out_unless_they_are_needed():
    def read(required):
        properties = {"deep": {"type": "object"}, "n": {"type": "integer", "default": "x", "maximum": True}}
        schema = {"type": "object", "properties": properties, "required": required}
        return form_of("s", types.ElicitRequestFormParams(message="m", requested_schema=schema))

    (only,) = read([]).fields
    assert (only.name, only.default, only.maximum) == ("n", None, None)
    with pytest.raises(Unaskable):
        read(["deep"])
