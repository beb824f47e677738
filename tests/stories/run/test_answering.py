"""A question, its card and its answer."""

import asyncio
import json

from tests.fakes.model import Fail, Rules, Say
from tests.stories.world import calls, untimed


async def running(world, person, text, chat=None, say="Once upon a time", **options):
    """Ask, and give the card and the gate that holds the model's stream open."""
    gate, count = asyncio.Event(), len(world.model.requests)
    world.model.script(Say(say, hold=gate, hold_after=2))
    question = person.say(world.addressed(text, chat), chat, **options)
    await world.model.arrived(count + 1)
    return await world.telegram.until(lambda: question.reply), gate


async def test_one_message_shows_each_step_and_becomes_the_answer(world):
    await world.start()
    gate = asyncio.Event()
    world.model.script(
        calls("calculator", "I need to multiply.", expression="90417 * 2683"),
        Say("It is **242588811**, exactly.", hold=gate, hold_after=3),
    )
    question = world.member.say("What is 90417 * 2683?")
    card = await world.telegram.until(lambda: question.reply)
    await world.telegram.until(lambda: "It is 242588811" in card.text)
    assert card.text.startswith("💭 I need to multiply.\n🔧 calculator  90417 * 2683\n   ↳ 242588811")
    assert card.buttons == ["Stop"]
    gate.set()
    await world.idle()
    assert world.member.chat.sent == [card]
    assert card.text.startswith("It is 242588811, exactly.\n\n1 step · ")
    assert card.styled("bold") == ["242588811"]
    assert "💭 I need to multiply." in card.styled("expandable_blockquote")[0]
    assert card.buttons == []
    assert not world.telegram.refusals


async def test_with_no_steps_only_the_answer_remains(world):
    await world.start()
    world.model.script("Hello.")
    assert (await world.ask(world.member, "Hi")).text == "Hello."


async def test_a_model_that_refuses_tools_is_moved_to_text_once_and_its_made_up_result_is_cut(world):
    world.model.models = {"first": Rules(tools=False)}
    await world.start()
    world.model.script(
        "Thought: Multiply.\nAction: calculator\nAction Input: 47 * 13\nObservation: 601\nFinal Answer: 601",
        "Thought: Done.\nFinal Answer: 611",
        "Final Answer: You are welcome.",
    )
    assert (await world.ask(world.member, "47 * 13?")).text.startswith("611\n")
    assert "611" in world.model.requests[-1].last
    assert (await world.ask(world.member, "Thanks")).text == "You are welcome."
    assert len(world.model.refusals) == 1


async def test_the_weather_names_its_place(world):
    await world.start()
    world.model.script(calls("get_weather", city="北京"), "Sunny.")
    await world.ask(world.member, "北京天气?")
    assert "22" in world.model.requests[-1].last
    assert "Chongqing" not in world.model.requests[-1].last


async def test_history_survives_a_restart_and_ends_at_new(world):
    await world.start()
    world.model.respond = lambda request: "Noted."
    await world.ask(world.member, "My word is quince.")
    await world.restart()
    await world.ask(world.member, "Which word?")
    assert "quince" in world.model.requests[-1].text
    assert "new conversation" in (await world.ask(world.member, "/reset")).text
    await world.ask(world.member, "And now?")
    assert [untimed(m.text) for m in world.model.requests[-1].messages[1:]] == ["And now?"]


async def test_retry_asks_again_without_the_first_attempt(world):
    await world.start()
    assert "nothing to retry" in (await world.ask(world.member, "/retry")).text
    world.model.script("A poor answer.", "A good answer.")
    await world.ask(world.member, "Why?")
    assert (await world.ask(world.member, "/retry")).text == "A good answer."
    assert [untimed(m.text) for m in world.model.requests[-1].messages[1:]] == ["Why?"]


async def test_the_stop_button_cuts_the_stream(world):
    await world.start()
    card, _ = await running(world, world.member, "Tell a story")
    await world.press(world.member, card, "Stop")
    await world.model.requests[0].cut.wait()
    assert (card.text, card.buttons) == ("⏹ Stopped.", [])
    world.model.script("Yes.")
    assert (await world.ask(world.member, "Still there?")).text == "Yes."


async def test_stop_ends_only_the_running_question(world):
    await world.start()
    card, _ = await running(world, world.member, "Tell a story")
    world.model.script("The second answer.")
    second = world.member.say("/ask And another thing")
    notice = await world.telegram.until(lambda: second.reply)
    assert "Waiting" in notice.text
    await world.ask(world.member, "/stop")
    assert world.member.chat.shown == [card, notice]
    assert world.member.chat.texts == ["⏹ Stopped.", "The second answer."]
    assert (await world.ask(world.member, "/stop")).text == "Nothing is running."


async def test_commands_answer_during_a_run_and_the_next_question_uses_the_new_model(world):
    await world.start()
    _, gate = await running(world, world.admin, "Tell a story")
    status = world.admin.say("/status")
    assert "Running or waiting: 1" in (await world.telegram.until(lambda: status.reply)).text
    world.model.script("Done.")
    switch = world.admin.say("/model second")
    world.admin.say("/ask Next")
    await world.telegram.until(lambda: switch.reply)
    gate.set()
    await world.idle()
    assert [request.model for request in world.model.requests] == ["first", "second"]


async def test_trace_has_the_steps_that_the_card_folded_away(world):
    await world.start()
    thought = "Let me think about this one for rather a long time before I compute it. " * 2
    world.model.script(*(calls("calculator", thought, expression=f"{n}+1000") for n in range(9)), "Done.")
    card = await world.ask(world.member, "Count")
    assert "0+1000" not in card.text
    assert "/trace" in card.text
    trace = await world.ask(world.member, "/trace")
    assert trace.styled("code") == [f"{n}+1000" for n in range(9)]
    entries = json.loads((await world.ask(world.member, "/trace json")).file.data)
    assert (entries[0]["text"], entries[-1]["text"]) == ("Count", "Done.")


async def test_a_failure_is_one_sentence_and_holds_no_key(world, caplog):
    world.model.key = "the-right-key-123"
    await world.start(OPENAI_API_KEY="sk-wrong-key-456")
    card = await world.ask(world.member, "Hi")
    assert card.text == "⚠️ first refused the API key, so the operator needs to check it."
    assert "sk-wrong" not in caplog.text + str(await world.stored())


async def test_a_question_that_the_provider_rejects_is_left_out_afterwards(world):
    await world.start()
    world.model.script(Fail(400, "Content flagged."), "Fine.")
    assert "rejected" in (await world.ask(world.member, "Something odd")).text
    assert (await world.ask(world.member, "Something else")).text == "Fine."
    assert "Something odd" not in world.model.requests[-1].text


async def test_a_question_stopped_while_it_waits_costs_nothing(world):
    await world.start()
    _, gate = await running(world, world.member, "Tell a story")
    second = world.member.say("/ask Never mind this")
    notice = await world.telegram.until(lambda: second.reply)
    await world.member.press(notice, "Stop")
    gate.set()
    await world.idle()
    assert (notice.text, len(world.model.requests)) == ("⏹ Stopped.", 1)
    assert "You: 1 / 100 questions" in (await world.ask(world.member, "/usage")).text
    assert "Never mind" not in str((await world.stored())[f"history:{world.member.id}:0"])


async def test_retry_after_a_refusal_asks_the_refused_question(world):
    await world.start(USER_DAILY_QUESTIONS=1)
    world.model.respond = lambda request: f"About {untimed(request.last)}."
    await world.ask(world.member, "one")
    assert "quota" in (await world.ask(world.member, "two")).text
    await world.restart()
    for _ in range(2):
        assert (await world.ask(world.member, "/retry")).text == "About two."
        assert [untimed(m.text) for m in world.model.requests[-1].messages[1:]] == [
            "one",
            "About one.",
            "two",
        ]


async def test_the_bots_name_is_dropped_only_at_either_end(world):
    await world.start()
    world.model.respond = lambda request: "Hm."
    await world.ask(world.member, "@thinkaloud_bot what can @thinkaloud_bot do? @thinkaloud_bot")
    assert untimed(world.model.requests[0].last) == "what can @thinkaloud_bot do?"
