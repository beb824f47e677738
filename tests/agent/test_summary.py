from itertools import pairwise

import pytest

from agent import Agent
from agent.context import window
from agent.model import ModelError
from agent.summary import due, fold
from agent.testing import ScriptedModel
from agent.transcript import Call, Halt, Question, Reply, Result, Summary

ROOM = 1500


def chat(count, words=40):
    return [e for n in range(count) for e in (Question(f"<Q{n}> " + "word " * words), Reply(f"<A{n}>"))]


async def test_a_chat_that_fits_costs_no_request():
    for transcript in [], chat(5), chat(1, words=5000), [*chat(50), Summary("All.")]:
        assert await fold(ScriptedModel(), transcript, ROOM) is None


async def test_old_turns_are_folded_and_recent_ones_stay_whole():
    model, transcript = ScriptedModel("They had tea."), chat(14)
    folded = await fold(model, transcript, ROOM)
    assert transcript == chat(14)
    transcript.insert(folded.position, folded.summary)
    assert due(transcript, ROOM) is None
    sent = " ".join(message.text for message in window.fit([*transcript, Question("Now")], ROOM))
    asked = model.requests[0].messages[0].text
    assert "They had tea." in sent
    assert "<A13>" in sent
    assert all((f"<A{n}>" in sent) != (f"<A{n}>" in asked) for n in range(14))


@pytest.mark.parametrize("words", [5, 40, 200, 3000])
async def test_a_backlog_is_folded_in_requests_that_fit_and_skip_nothing(words):
    model, transcript = ScriptedModel(*(f"<S{n}> " + "word " * 999 for n in range(99))), chat(90, words)
    while folded := await fold(model, transcript, ROOM):
        transcript.insert(folded.position, folded.summary)
    asked = [request.messages[0].text for request in model.requests]
    assert all(window.tokens(r.system) + window.size(r.messages) <= ROOM for r in model.requests)
    assert all(f"<S{n}>" in text for n, text in enumerate(asked[1:]))
    everything = " ".join(asked + [entry.text for entry in transcript[window.unsummarised(transcript)[1] :]])
    assert all(everything.count(f"<{kind}{n}>") == 1 for kind in "QA" for n in range(90))


async def test_refused_and_retried_turns_neither_cause_nor_enter_a_summary():
    dead = [
        Question("Banned " * 999),
        Halt("rejected"),
        Question("Try"),
        Reply("Bad"),
        Question("Try", retry=True),
        Reply("Good"),
    ]
    assert due([*dead, *chat(2)], ROOM) is None
    model = ScriptedModel("Summary.")
    await fold(model, [*dead, *chat(14)], ROOM)
    assert model.requests[0].messages[0].text.startswith("User: Try\nAssistant: Good\n\nUser: <Q0>")


async def test_a_summary_that_overflows_takes_fewer_turns():
    model = ScriptedModel(ModelError("overflow", "m"), "Summary.")
    folded = await fold(model, chat(30), ROOM)
    refused, taken = (request.messages[0].text for request in model.requests)
    assert "<Q0>" in taken and len(taken) < len(refused) * 0.6
    assert folded.position == 2 * taken.count("<Q")


async def test_a_summary_is_halved_until_it_fits_or_would_be_too_short():
    overflow = ModelError("overflow", "m")
    assert await fold(ScriptedModel(overflow, overflow, overflow, "Summary."), chat(200), 16_000)
    with pytest.raises(ModelError):
        await fold(ScriptedModel(overflow, overflow), chat(30), ROOM)


@pytest.mark.parametrize("barred", [0, 1, 7, 20])
async def test_a_turn_that_a_filter_bars_is_the_only_one_passed_over(barred):
    class Filtered(ScriptedModel):
        def stream(self, request):
            if f"<Q{barred}>" in request.messages[0].text:
                raise ModelError("rejected", "m")
            return super().stream(request)

    model, transcript = Filtered(*(f"<S{n}>" for n in range(99))), chat(40)
    while folded := await fold(model, transcript, ROOM):
        transcript.insert(folded.position, folded.summary)
    asked = [request.messages[0].text for request in model.requests]
    summarised = [n for n, text in enumerate(asked) if "<Q" in text]
    assert all(f"<S{n}>" in asked[following] for n, following in pairwise(summarised))
    everything = " ".join(asked + [entry.text for entry in transcript[window.unsummarised(transcript)[1] :]])
    assert [everything.count(f"<Q{n}>") for n in range(40)] == [n != barred for n in range(40)]


async def test_no_turn_is_passed_over_when_the_refusal_has_another_cause():
    model = ScriptedModel(*[ModelError("rejected", "m", "Model unloaded.")] * 9)
    with pytest.raises(ModelError):
        await fold(model, [Summary("Tea."), *chat(14)], ROOM)
    assert "Tea." in model.requests[-1].messages[0].text


async def test_a_failed_summary_loses_nothing_and_is_tried_again():
    model, transcript = ScriptedModel(ModelError("unavailable", "m"), "Answer.", " ", "Summary."), chat(30)
    with pytest.raises(ModelError):
        await fold(model, transcript, ROOM)
    assert await Agent(model, window_tokens=ROOM).ask("Now", transcript) == "Answer."
    assert await fold(model, transcript, ROOM) is None
    assert (await fold(model, transcript, ROOM)).summary == Summary("Summary.")
    assert transcript[:60] == chat(30)


def research(pages):
    calls = tuple(Call(str(n), "read_url", {"url": f"page{n}"}) for n in range(pages))
    results = [Result(call.id, "The pump is quiet. " * 670) for call in calls]
    return [Question("Compare"), Reply(calls=calls), *results, Reply("<TABLE> " + "cell " * 300)]


@pytest.mark.parametrize("earlier", [0, 12, 60])
@pytest.mark.parametrize("pages", [1, 3, 4, 5, 9])
async def test_an_answer_outlives_its_follow_ups_however_much_was_read_for_it(pages, earlier):
    model, transcript = ScriptedModel(*["Summary."] * 9), [*chat(earlier, 100), *research(pages)]
    for follow_up in [chat(1), chat(1), chat(1)]:
        transcript += follow_up
        if folded := await fold(model, transcript, 16_000):
            transcript.insert(folded.position, folded.summary)
        assert any("<TABLE>" in m.text for m in window.fit([*transcript, Question("Now")], 16_000))


def test_results_count_as_large_as_they_are_sent():
    assert due([*research(9), *chat(40, 100)], 16_000) is None
    assert due([*research(2), *chat(40, 100)], 16_000)


@pytest.mark.parametrize("pages", [1, 4, 9])
async def test_no_turn_leaves_the_window_unsummarised(pages):
    model, transcript = ScriptedModel(*["Summary."] * 30), []
    for _ in range(30):
        transcript += research(pages)
        if folded := await fold(model, transcript, 16_000):
            transcript.insert(folded.position, folded.summary)
        uncovered = transcript[window.unsummarised(transcript)[1] :]
        sent = window.fit([*transcript, Question("Now")], 16_000)
        assert sum("<TABLE>" in m.text for m in sent) == sum("<TABLE>" in e.text for e in uncovered)
    assert len(model.requests) <= 15
