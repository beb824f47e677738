"""Providers charge a tenth for the start of a request that they have seen, so it must seldom change."""

from itertools import pairwise

import pytest

from benchmarks.speed.bill import cached, caching, prompt_of
from tests.stories.recall_kit import set_day
from tests.stories.world import calls

CALLS = {
    "native": calls("calculator", "I multiply.", expression="6*7"),
    "text": "Thought: I multiply.\nAction: calculator\nAction Input: 6*7",
}
ANSWER, SUMMARY = "Final Answer: " + "It is forty-two. " * 25, "They multiplied."


@pytest.mark.parametrize("protocol", CALLS)
async def test_a_request_starts_with_the_one_before_whoever_asks_and_when_but_after_a_summary(
    world, monkeypatch, protocol
):
    group = world.group()
    await world.start(PROTOCOL=protocol, WINDOW_TOKENS=1500)
    world.model.respond = lambda _: SUMMARY
    for day, person in enumerate([world.admin, world.member] * 4, 1):
        set_day(monkeypatch, f"2030-01-0{day}")
        world.model.script(CALLS[protocol], ANSWER)
        await world.ask(person, "What is 6 times 7?", group)
    asked = [request for request in world.model.requests if "Summarise" not in request.text]
    moves = [b for a, b in pairwise(asked) if not prompt_of(b.body).startswith(prompt_of(a.body))]
    assert len(asked) == 16 and moves == [next(request for request in asked if SUMMARY in request.text)]


async def summary_request(world, *script):
    """The one that a chat on a caching provider leads to, and the share of it that was cached."""
    prompts, gist = [], "They asked the same sum several times, and it was forty-two each time."

    def respond(request):
        return f"<summary>{gist}</summary>" if "Summarise" in request.text else ANSWER * 6

    world.model.respond = caching(respond, prompts)
    world.model.script(*script)
    while gist not in "".join(request.text for request in world.model.requests[-1:]):
        assert len(prompts) < 12
        await world.ask(world.member, "What is 6 times 7?")
    (at,) = (n for n, prompt in enumerate(prompts) if b"Summarise" in prompt)
    return prompts[at], cached(prompts[at], prompts[:at]) / len(prompts[at])


@pytest.mark.parametrize("protocol", CALLS)
async def test_the_request_for_a_summary_starts_as_the_chats_do(world, protocol):
    await world.start(PROTOCOL=protocol, WINDOW_TOKENS=8000)
    _, share = await summary_request(world)
    assert share > 0.9


async def test_a_saved_fact_is_not_in_view_of_a_summary(world):
    await world.start(WINDOW_TOKENS=8000)
    prompt, _ = await summary_request(world, calls("remember", fact="Likes quince"))
    assert "quince" in world.model.requests[-1].messages[0].text and b"Facts that" not in prompt
