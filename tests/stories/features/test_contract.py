"""What every feature gets from the core, and owes it."""

import re
from pathlib import Path

from agent import Context, tool
from bot import app
from bot.app import all_features
from bot.feature import Feature, Storage
from bot.intake.handlers import Command
from bot.store.ops import reply
from tests.stories.world import calls


def pattern(key):
    parts = {"CONV": r"-?\d+:\d+", "CHAT": r"-?\d+"}
    return re.sub(r"[A-Z]+", lambda name: parts.get(name[0], ".+"), key)


async def test_forget_leaves_no_key_of_any_feature_and_none_is_undeclared(world):
    group = world.group(admins=[world.admin], members=[world.member])
    group.set_status(world.telegram.bot, "administrator")
    await world.start()
    world.model.respond = lambda request: "Fine."
    await world.ask(world.admin, "/listen on", group)
    world.member.say("quince overheard", group)
    world.member.say(world.addressed("quince too late", group), group, date=1)
    await world.idle()
    for call in (calls("remember", fact="quince"), calls("set_reminder", text="quince", when="in 1 day")):
        world.model.script(call)
        await world.ask(world.member, "Note quince", group)
    world.member.send("document", b"quince", group, caption=world.addressed("Read", group), name="q.txt")
    await world.idle()

    own = [
        pattern(key)
        for feature in all_features()
        for key in feature.storage.keys
        if re.search("CONV|CHAT", key)
    ]
    manual = (Path(__file__).parents[3] / "docs/storage.md").read_text("utf-8").partition("## Keys")[2]
    core = [pattern(key) for row in manual.split("\n| ") for key in re.findall("`(.+?)`", row.split("|")[0])]
    stored = await world.stored()
    assert [key for key in stored if not any(re.fullmatch(each, key) for each in own + core)] == []
    assert {"memories", "reminders", "heard", "held", "options"} <= {key.split(":")[0] for key in stored}

    await world.press(world.admin, await world.ask(world.admin, "/forget", group), "Delete")
    left = {key: value for key, value in (await world.stored()).items() if key != "options:0"}
    assert [key for key in left if str(group.id) in key and any(re.fullmatch(p, key) for p in own)] == []
    assert "quince" not in str(left)


async def test_the_bot_answers_with_no_feature_at_all(world, monkeypatch):
    monkeypatch.setattr(app, "FEATURES", [])
    await world.start()
    world.model.script(calls("calculator", expression="6*7"), "It is 42.", "Still 42.", "Edited.")
    question = world.member.say("What is 6 times 7?")
    await world.idle()
    assert question.reply.text.startswith("It is 42.")
    assert (await world.ask(world.member, "/retry")).text == "Still 42."
    world.member.edit(question, "And 7 times 6?")
    await world.idle()
    assert world.member.chat.last.text == "Edited."
    world.member.send("document", b"words", caption="Read this", name="a.txt")
    await world.idle()
    assert "cannot read files" in world.member.chat.last.text


async def test_a_feature_needs_only_to_be_listed(world, monkeypatch):
    @tool(adds=True)
    async def count(context: Context) -> str:
        """Count one more."""
        await context.env.lease.commit(("INCR", f"count:{context.env.caller.place.chat}"))
        return "Counted."

    async def show(incoming, _):
        incoming.reply(str(await incoming.read(reply("GET", f"count:{incoming.place.chat}"))))

    counter = Feature(
        [Command("count", show, "Show the count")],
        tools=[count],
        storage=Storage(keys={"count:CHAT": "a count"}),
    )
    monkeypatch.setattr(app, "FEATURES", [*app.FEATURES, counter])
    await world.start()
    world.model.script(calls("count"), "Done.")
    await world.ask(world.member, "Count")
    assert (await world.ask(world.member, "/count")).text == "1"
    assert "/count: Show the count" in (await world.ask(world.member, "/help")).text
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    assert (await world.ask(world.member, "/count")).text == "None"
