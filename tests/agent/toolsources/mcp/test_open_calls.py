"""Whose a question is, when the server does not name its call."""

import asyncio

from agent.form import Draft
from agent.toolsources.mcp.elicitation import CANCEL
from agent.toolsources.mcp.open_calls import WHOSE, OpenCalls
from agent.transcript import FormNeeded
from tests.fakes.mcp_asking import question


class Server:
    """Each person has one call, which goes on until the test ends it."""

    def __init__(self, timeout=60):
        self.open_calls = OpenCalls("desk", timeout)
        self.ends = {}

    def call(self, person):
        self.ends[person] = asyncio.Event()
        return self.open_calls.start(self.ends[person].wait, person)

    async def ask(self, about):
        """Gives the server's wait for the answer, once the question has arrived."""
        answer = asyncio.create_task(self.open_calls.on_question(None, question("confirm", about)))
        await asyncio.sleep(0)
        return answer

    async def waiting_call(self, person):
        call = self.call(person)
        await self.ask(person)
        return call, await call.next()


def accepted(form):
    return FormNeeded("call", form, Draft(outcome="accepted"))


async def test_a_waiting_calls_further_question_does_not_reach_another_person():
    server = Server()
    anns, first = await server.waiting_call("Ann")
    bobs = server.call("Bob")
    await server.ask("Ann again")
    server.ends["Bob"].set()
    assert await bobs.next() is True
    assert not bobs.notes and anns.answer(accepted(first))
    assert (await anns.next()).message == "Tell me about Ann again."


async def test_a_question_comes_once_another_persons_waiting_call_has_ended():
    server = Server()
    anns, first = await server.waiting_call("Ann")
    bobs = server.call("Bob")
    await server.ask("Bob")
    anns.answer(accepted(first))
    server.ends["Ann"].set()
    assert (await bobs.next()).message == "Tell me about Bob."


async def test_a_question_that_stays_in_doubt_is_cancelled_before_its_call_runs_out_of_time():
    server = Server(timeout=0.02)
    anns, _ = await server.waiting_call("Ann")
    bobs = server.call("Bob")
    assert await (await server.ask("Bob")) == CANCEL
    assert (anns.notes, bobs.notes) == ([], [WHOSE])


async def test_a_call_that_was_stopped_at_its_question_may_ask_for_as_long_as_any_other():
    server = Server()
    anns, _ = await server.waiting_call("Ann")
    anns.give_up()
    await asyncio.wait([anns.task])
    anns.haunts_until -= 50  # as if that many seconds had passed
    server.call("Bob")
    assert await asyncio.wait_for(await server.ask("Ann again"), 5) == CANCEL
