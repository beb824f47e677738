"""Every request is charged, however it ends."""

import asyncio
import itertools
import json
import random

import pytest

from agent.providers import remote
from bot import worker
from bot.policy import spending
from bot.questions import series
from tests.fakes import samples
from tests.fakes.model import Fail, Raw, Rules, Say
from tests.stories.faults import Fuse
from tests.stories.features.test_memories_and_reminders import make_due
from tests.stories.policy.test_quotas import PRICED
from tests.stories.world import calls, eventually

IN, OUT = 2.5, 10  # millionths of a dollar for one of gpt-4o's tokens


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", (0, 0, 0))
    monkeypatch.setattr(series, "QUIET_SECONDS", 0.01)


async def counted(world, counter="bot:0:usd"):
    days = await world.redis.keys(world.prefix + "usage:*")
    return sum([int(await world.redis.hget(day, counter) or 0) for day in days])


def sent(world):
    """The price of all input so far."""
    return IN * sum(request.size // 4 for request in world.model.requests)


def words(tokens, **options):
    return Say("abc " * tokens, chunk=4000, **options)


def hanging(tokens=0):
    return words(tokens, hold=asyncio.Event(), hold_after=tokens)


async def begin(world, text="Well?", **options):
    """Ask, and wait until the model is asked or the question is refused. Gives whether it was asked."""
    before = len(world.model.requests)
    message = world.member.say(text, **options)

    await eventually(
        lambda: len(world.model.requests) > before or any("used up" in text for text in message.chat.texts)
    )
    return len(world.model.requests) > before


async def test_stopping_before_the_first_token_is_charged_until_the_cap_refuses(world):
    await world.start(**PRICED, USER_DAILY_USD=0.02)
    world.model.respond = lambda request: hanging()
    for _ in range(8):
        await begin(world)
        await world.ask(world.member, "/stop")
    assert 0 < sent(world) <= await counted(world)
    assert "quota" in (await world.ask(world.member, "Well?")).text


async def test_each_restart_for_a_forward_is_charged_and_meets_the_cap(world):
    await world.start(**PRICED, USER_DAILY_USD=0.02)
    world.model.respond = lambda request: hanging()
    date = world.member.say("Is this true?").date
    await world.model.arrived(1)
    while await begin(world, "Tea is a leaf.", forward_from="Bob", date=date):
        assert len(world.model.requests) < 8
    await world.idle()
    assert len(world.model.requests) > 1 and sent(world) <= await counted(world)
    assert await counted(world, "bot:0:questions") == 1


@pytest.mark.parametrize("ending", ["stop", "hand-over", "crash"])
async def test_a_long_reply_that_is_cut_is_charged_for_what_was_streamed(world, monkeypatch, ending):
    fuse = Fuse(monkeypatch)
    await world.start(**PRICED)
    world.model.script(hanging(20_000), Say("Done.", usage=(1, 1)))
    question = world.member.say("Write")
    await world.telegram.until(lambda: question.reply and "80000 characters" in question.reply.text)
    if ending == "stop":
        world.member.say("/stop")
    elif ending == "hand-over":
        await world.restart(**PRICED)
    else:
        await crash(world, fuse, monkeypatch, PRICED)
    await world.idle()
    assert 20_000 * OUT < await counted(world) < 2 * 20_000 * OUT


async def crash(world, fuse, monkeypatch, settings):
    fuse.blown.set()
    with monkeypatch.context() as patch:
        patch.setattr(worker, "HANDOVER_SECONDS", 0.01)
        await fuse.bury(world)
    await world.start(**settings)


async def test_thinking_out_of_sight_raises_the_hold_as_it_goes_on(world, monkeypatch):
    monkeypatch.setattr(spending, "WATCH_SECONDS", 0.01)
    monkeypatch.setattr("agent.meter.THINKING_TOKENS_A_SECOND", 100_000)
    await world.start(**PRICED)
    world.model.script(Say("Yes.", hold=(gate := asyncio.Event()), usage=(100, 10)))
    await begin(world)

    async def raised():
        return await counted(world) > 3_000 * OUT

    await eventually(raised)
    gate.set()
    await world.idle()
    assert await counted(world) == 100 * IN + 10 * OUT


@pytest.mark.parametrize(("cap", "tries"), [(1, 4), (0.2, 2)])
async def test_each_try_of_a_broken_stream_is_charged_and_none_starts_past_the_cap(world, cap, tries):
    await world.start(**PRICED, USER_DAILY_USD=cap)
    world.model.respond = lambda request: words(10_000, drop=True)
    card = await world.ask(world.member, "Write")
    assert (len(world.model.requests), "quota" in card.text) == (tries, tries < 4)
    assert tries * 10_000 * OUT < await counted(world) < tries * 15_000 * OUT


async def test_refusals_cost_nothing_and_a_finished_request_what_it_really_cost(world):
    await world.start(**PRICED)
    world.model.script(Fail(429), Fail(503), words(9_000, usage=(1_000, 9_000)))
    await world.ask(world.member, "Write")
    assert await counted(world) == 1_000 * IN + 9_000 * OUT


async def test_a_stream_that_the_text_protocol_closes_early_is_charged(world):
    await world.start(**PRICED, PROTOCOL="text")
    step = 'Thought: I add.\nAction: calculator\nAction Input: {"expression": "1+1"}\nObservation: '
    invented = Say(step + "abc " * 3_000, chunk=20_000, hold=asyncio.Event(), hold_after=1)
    world.model.script(invented, Say("Final Answer: Two.", usage=(1, 1)))
    assert (await world.ask(world.member, "Add")).text.startswith("Two.")
    assert await counted(world) > 3_000 * OUT


async def test_a_summary_that_fails_is_charged(world):
    await world.start(WINDOW_TOKENS=1000)
    answer = Say("abc " * 400, usage=(1, 1))
    world.model.respond = lambda r: Say("", usage=(70_000, 1)) if "Summarise this" in r.text else answer
    for _ in range(2):
        await world.ask(world.member, "Write")
    assert await counted(world, "bot:0:tokens") == 2 + 2 + 70_001


async def test_a_reply_without_end_is_cut_shown_and_charged(world):
    await world.start(MAX_REPLY_TOKENS=500, USER_DAILY_TOKENS=5_000)
    world.model.script(hanging(5_000))
    assert "this is cut off" in (await world.ask(world.member, "Write")).text
    assert await counted(world, "bot:0:tokens") > 5_000
    assert "quota" in (await world.ask(world.member, "More")).text


@pytest.mark.parametrize("words_heard", ["Hello", ""])
async def test_speech_is_charged_by_the_hour(world, words_heard):
    await world.start(**PRICED, TRANSCRIBE_MODEL="gpt-transcribe")
    world.ears.script({"text": words_heard, "usage": {"type": "duration", "seconds": 3600}})
    world.model.script(Say("Hi.", usage=(4, 1)))
    world.member.send("voice", samples.ogg("Hello"))
    await world.idle()
    assert await counted(world) == 270_000 + 20 * bool(words_heard)


CACHED = {"prompt_tokens_details": {"cached_tokens": 200, "cache_write_tokens": 400}}
PRICE = {"input": 1, "output": 2, "cache_read": 0.5, "cache_write": 3}


@pytest.mark.parametrize(
    ("model", "price", "told", "millionths"),
    [
        ("claude-sonnet-4-5", None, CACHED, 400 * 3 + 200 * 0.3 + 400 * 3.75 + 100 * 15),
        ("gpt-4o", None, {"cost": 0.25}, 250_000),
        ("gpt-4o", PRICE, {"cost": 0}, 0),
        ("gpt-4o", PRICE, CACHED, 400 + 100 + 1200 + 200),
        ("private", {"input": 1, "output": 2}, CACHED, 1200),
    ],
)
async def test_a_stated_cost_outranks_the_operators_price_and_that_the_list(
    world, model, price, told, millionths
):
    await world.start(**PRICED | {"MODEL": model}, MODEL_SETTINGS=json.dumps({model: {"price": price}}))
    choice = {"delta": {"content": "Yes."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, **told}
    world.model.script(Raw([{"choices": [choice], "usage": usage}]))
    await world.ask(world.member, "Well?")
    assert (await counted(world), await counted(world, "bot:0:tokens")) == (millionths, 0)


async def test_a_stopped_request_is_charged_at_the_price_that_its_server_lists(world):
    pricing = {"prompt": "0.00001", "completion": "0.00005"}
    world.model.models = {"first": Rules(), "second": Rules(listed={"pricing": pricing})}
    await world.start()
    await world.ask(world.admin, "/settings default model second")
    world.model.script(hanging())
    await begin(world)
    await world.ask(world.member, "/stop")
    assert await counted(world) > 10 * world.model.requests[0].size // 4


async def test_a_dear_model_answers_many_at_once_under_the_default_caps(world):
    prices = json.dumps({"first": {"price": {"input": 15, "output": 75}}})
    await world.start(ALLOWED_USER_IDS="*", MODEL_SETTINGS=prices)
    gate = asyncio.Event()
    world.model.respond = lambda request: Say("Yes.", hold=gate, usage=(1000, 100))
    asked = [world.telegram.person().say("Well?") for _ in range(20)]
    await world.model.arrived(20)
    gate.set()
    await world.idle()
    assert {message.reply.text for message in asked} == {"Yes."}
    assert await counted(world) == 20 * 22_500


async def test_a_chat_hears_of_each_one_off_scheduled_question_that_is_over_the_quota(world):
    await world.start()
    reminders = [("set_reminder", {"text": f"News {n}?", "when": "in 1 hour", "ask": True}) for n in range(3)]
    world.model.script(Say(calls=reminders), "Set.")
    await world.ask(world.member, "Schedule them")
    await world.stop()
    await make_due(world)
    await world.start(USER_DAILY_QUESTIONS=1)

    async def all_fired():
        return not await world.redis.zcard(world.prefix + "chores:due")

    await eventually(all_fired)
    await world.idle()
    assert sum("used up" in text for text in world.member.chat.texts) == 3
    assert "used up" in (await world.ask(world.member, "Hello")).text


async def test_a_run_out_of_time_answers_with_what_it_has_and_can_go_on(world):
    await world.start(MAX_RUN_SECONDS=1e-9)
    world.model.script(calls("calculator", expression="1+1"), "Two so far.", "Two.")
    card = await world.ask(world.member, "Add")
    assert "ran out of time" in card.text and world.model.requests[1].body["tool_choice"] == "none"
    await world.press(world.member, card, "Continue")
    assert world.member.chat.last.text.startswith("Two.")


class Provider:
    """Behaves at random, and bills a request in full as it comes, for all that it is going to write."""

    def __init__(self, chance):
        self.chance, self.bills, self._sums = chance, [], itertools.count()

    def __call__(self, request):
        kind = self.chance.choice(["answer", "answer", "call", "call", "drop", "hang", "hang", "refuse"])
        if kind == "refuse":
            return Fail(self.chance.choice([400, 429]))
        # Within UNSEEN_TOKENS, since the bot may hang up before any of it has arrived.
        tokens = self.chance.choice([0, 200] if kind == "hang" else [5, 200])
        line = hanging(tokens) if kind == "hang" else words(tokens, drop=kind == "drop")
        line.calls = [("calculator", {"expression": f"{next(self._sums)}+1"})] * (kind == "call")
        line.usage = request.size // 4, tokens
        self.bills.append(line.usage[0] * IN + tokens * OUT)
        return line


@pytest.mark.parametrize("seed", range(4))
async def test_whatever_people_do_the_count_covers_the_bill_and_the_cap_holds(world, monkeypatch, seed):
    chance, fuse, cap = random.Random(seed), Fuse(monkeypatch), (0.08, 5)[seed % 2]
    world.model.respond = provider = Provider(random.Random(-seed))
    people = [world.telegram.person() for _ in range(3)]
    settings = PRICED | {"ALLOWED_USER_IDS": "*", "BOT_DAILY_USD": cap, "FALLBACK_MODEL": "gpt-4o-2024-08-06"}
    settings |= {"USER_DAILY_USD": 5, "STALL_TIMEOUT": 0.2, "FIRST_TOKEN_TIMEOUT": 0.2}
    await world.start(**settings)
    actions = ["Well?"] * 8 + ["forward", "/stop"] * 5 + ["/retry", "/new", "crash", "restart"] * 2
    for action in chance.sample(actions, len(actions)):
        person = chance.choice(people)
        if action == "crash":
            await crash(world, fuse, monkeypatch, settings)
        elif action == "restart":
            await world.restart(**settings)
        else:
            person.say("Tea.", forward_from="Bob") if action == "forward" else person.say(action)
            await next_sign_of_life(world, people)
    await world.idle(60)
    assert 0 < sum(provider.bills) <= await counted(world)
    assert sum(provider.bills) <= cap * 1e6 + len(people) * max(provider.bills)


async def next_sign_of_life(world, people):
    def signs():
        return len(world.model.requests) + sum(len(person.chat.sent) for person in people)

    before = signs()
    waits = [asyncio.create_task(wait) for wait in (eventually(lambda: signs() > before), world.idle())]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    for wait in waits:
        wait.cancel()
    await asyncio.wait(waits)
