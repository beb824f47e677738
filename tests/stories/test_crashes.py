"""A process dies, is replaced, or meets a job that it cannot do."""

import asyncio
import itertools
import json
import signal

import pytest

from agent.results import UNKNOWN_OUTCOME
from bot import worker
from bot.ask import Ask
from bot.questions import work
from bot.questions.declaration import QUESTIONS
from bot.run import publisher, runner
from tests.fakes.model import Say
from tests.stories.faults import Fuse, answers, give_tools, launch, progress, shopper
from tests.stories.world import calls, eventually


async def test_a_two_tool_turn_keeps_the_promise_through_a_crash_at_every_boundary(world, monkeypatch):
    monkeypatch.setattr(worker, "HANDOVER_SECONDS", 0.01)
    effects, fuse, seen = give_tools(world), Fuse(monkeypatch), []
    # The card has its own clock. It goes first and then rests, so that each round has the same boundaries.
    work = runner._work

    async def work_after_the_card(journal, card):
        await eventually(lambda: journal.run.card)
        await work(journal, card)

    monkeypatch.setattr(runner, "_work", work_after_the_card)
    monkeypatch.setattr(publisher.Publisher, "_rest", lambda _: asyncio.Event().wait())
    world.model.respond = shopper
    people = [world.telegram.person() for _ in range(80)]
    world.environment["ADMIN_USER_IDS"] = ",".join(str(person.id) for person in people)
    monkeypatch.setattr("bot.intake.command_menus.register", lambda _, lease: lease.finish())
    await world.start()
    for number, person in enumerate(people, 1):
        fuse.left, item = number, f"item{number}"
        question = person.say(f"buy {item}")
        if not await fuse.blows(world):
            break
        await fuse.bury(world)
        stored = [
            json.loads(e) for e in await world.redis.lrange(f"{world.prefix}history:{person.id}:0", 0, -1)
        ]
        runs = map(json.loads, await world.redis.hvals(f"{world.prefix}runs:{person.id}:0"))
        unrecorded = [] if any(run["card"] for run in runs) else list(question.replies)
        kinds, asked_before = [entry["kind"] for entry in stored], len(world.model.requests)
        looked_up = effects().count(f"look_up {item}")

        following = person.say("/ask hello")
        await world.start()
        await world.idle()

        story = f"{fuse.boundary}, boundary {number}\n{world.telegram.dump([person.chat])}"
        card, second = (message for message in person.chat.shown if message not in unrecorded)
        assert (answers(question)[-1], following.reply, second.text) == (card, second, "Done: hello."), story
        assert not card.buttons and card.versions[-1].time < second.versions[-1].time, story
        assert len(unrecorded) <= 1, story
        requests = [r for r in world.model.requests[asked_before:] if progress(r)[0] == question.text]
        assert [progress(r)[1] for r in requests] == list(range(kinds.count("reply"), 3)), story
        assert effects().count(f"look_up {item}") == looked_up + ("result" not in kinds), story
        interrupted = kinds[-1:] == ["started"]
        assert effects().count(f"pay {item}") in ((0, 1) if interrupted else (1,)), story
        assert any(UNKNOWN_OUTCOME in r.text for r in requests) == interrupted, story
        seen.append((tuple(kinds), interrupted and f"pay {item}" in effects(), bool(unrecorded)))
    else:
        pytest.fail("The turn has more boundaries than there are people.")
    whole = ("question", "reply", "result", "reply", "started", "result", "reply")
    assert {kinds for kinds, _, _ in seen} == {whole[:length] for length in range(len(whole) + 1)}
    assert any(paid for _, paid, _ in seen) and any(orphan for _, _, orphan in seen)


async def test_a_wait_that_a_colleague_passed_ends_once_through_a_crash_at_every_boundary(world, monkeypatch):
    monkeypatch.setattr(worker, "HANDOVER_SECONDS", 0.01)
    monkeypatch.setattr("bot.intake.command_menus.register", lambda _, lease: lease.finish())
    effects, fuse = give_tools(world), Fuse(monkeypatch)
    shop = world.folder / "tools" / "shop.py"
    shop.write_text(shop.read_text().replace("@tool\n", "@tool(approval=True)\n"))
    groups = [world.group(members=[world.member, world.admin]) for _ in range(40)]

    def respond(request):
        item, results = progress(request)
        if "buy" not in item:
            return "Hello."
        return "Bought." if results == 2 else calls(("look_up", "pay")[results], item=item.split()[-1])

    world.model.respond = respond
    await world.start(USER_DAILY_QUESTIONS=1000)
    await world.ask(world.admin, "/tools on look_up pay", groups[0])
    chosen = await world.redis.hgetall(f"{world.prefix}options:{groups[0].id}")
    for number, group in enumerate(groups, 1):
        await world.redis.hset(f"{world.prefix}options:{group.id}", mapping=chosen)
        card = await world.ask(world.admin, f"buy item{number}", group)
        assert (await world.ask(world.member, "Hi", group)).text == "Hello."
        assert card.buttons[0] == "Approve"
        fuse.left = number
        world.admin.press(card, "Approve")
        if crashed := await fuse.blows(world):
            await fuse.bury(world)
            await world.start(USER_DAILY_QUESTIONS=1000)
            await world.idle()
        story = f"boundary {number}\n{world.telegram.dump([group])}"
        assert card.text.startswith("Bought.") and not card.buttons, story
        last = world.model.requests[-1]
        assert last.text.count(f"buy item{number}") == 1 and "Hello." in last.text, story
        assert effects().count(f"look_up item{number}") == 1, story
        assert effects().count(f"pay item{number}") in ((0, 1) if last.last == UNKNOWN_OUTCOME else (1,)), (
            story
        )
        if not crashed:
            assert number > 10
            return
    pytest.fail("The turn has more boundaries than there are groups.")


async def test_after_kill_9_the_same_card_carries_on_within_15_seconds(world):
    """The real lease, and the embedded server, which dies with the bot."""
    effects = give_tools(world)
    tools = world.folder / "tools" / "shop.py"
    tools.write_text(tools.read_text().replace('return "paid', 'import time; time.sleep(60); return "paid'))
    world.model.respond = shopper
    process = await world.spawn(REDIS_URL="")
    question, waiting = world.admin.say("buy tea"), world.admin.say("hello")
    await world.telegram.until(lambda: question.reply and "pay" in question.reply.text and waiting.reply, 30)
    await process.end()
    late = world.member.say("anyone there")
    await world.spawn(REDIS_URL="")
    await world.telegram.until(lambda: all(map(answers, (question, waiting, late))), 15)
    assert question.replies == answers(question)
    assert effects() == ["look_up tea", "pay tea"]
    assert [r.last for r in world.model.requests if progress(r)[0] == "buy tea"][2:] == [UNKNOWN_OUTCOME]


async def test_sigterm_hands_runs_over_without_waiting_for_their_leases(world):
    world.model.script(Say("Never ends", hold=asyncio.Event(), hold_after=1))
    world.model.respond = shopper
    process = await launch(world, TEST_LEASE_SECONDS=600)
    question = world.member.say("hello")
    await world.telegram.until(lambda: question.reply and "Never" in question.reply.text, 30)
    assert await asyncio.wait_for(process.end(signal.SIGTERM), 10) == 0
    await world.start()
    await world.idle()
    assert world.member.chat.sent == answers(question)
    assert (await world.ask(world.member, "again")).text == "Done: again."
    assert "Traceback" not in process.output


async def test_a_job_that_keeps_failing_is_set_aside_in_its_place_in_the_order(world, monkeypatch):
    carry_on, tries = work.carry_on, itertools.count()

    async def faulty(journal, *rest):
        if journal.run.ask.content.text == "poison":
            next(tries)
            raise RuntimeError("a fault of ours")
        await carry_on(journal, *rest)

    monkeypatch.setattr(work, "carry_on", faulty)
    world.model.respond = shopper
    await world.start()
    slow = world.telegram.stall("*", seconds=0.2, when=lambda call: "aside" in call.params.get("text", ""))
    poison, following = world.member.say("poison"), world.member.say("hello")
    await world.idle()
    (apology,), (answer,) = poison.replies, answers(following)
    assert "set this aside" in apology.text and slow.hits
    assert apology.versions[-1].time < answer.versions[-1].time
    assert next(tries) == worker.MAX_FAILURES
    stored = await world.stored()
    assert "poison" in stored[f"turns:aside:{world.member.id}:0"]
    assert f"pending:{world.member.id}" not in stored


async def test_a_job_that_has_killed_many_workers_is_set_aside_untried(world, monkeypatch):
    monkeypatch.setitem(QUESTIONS.jobs, Ask, lambda *_: pytest.fail("It was tried again."))
    lease = f"{world.prefix}turns:lease:{world.member.id}:0"
    await world.redis.hset(
        lease, mapping={"token": "dead", "overdue": 1, "takeovers": worker.MAX_TAKEOVERS - 1}
    )
    await world.start()
    assert "set this aside" in (await world.ask(world.member, "poison")).text
