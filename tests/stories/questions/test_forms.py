"""An MCP server asks the person who asked: with a form, or with a link."""

import json
import os
import shutil
import signal
from contextlib import AsyncExitStack

import pytest
from mcp.shared import jsonrpc_dispatcher

from bot.questions import waits
from tests.fakes.mcp_asking import LINK, running_desk
from tests.fakes.model import Say
from tests.stories.features.test_memories_and_reminders import make_due
from tests.stories.store.test_round_trips import spy_on
from tests.stories.talk_kit import body
from tests.stories.world import calls, eventually


def configure(world, **servers):
    path = world.folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": servers}))
    world.environment["MCP_CONFIG"] = path
    world.model.respond = lambda request: f"Got {request.last}"


@pytest.fixture
async def open_desk(world):
    async with AsyncExitStack() as stack:

        async def start(handshake=True):
            desk, entry = await stack.enter_async_context(running_desk(handshake))
            configure(world, desk=entry)
            world.environment["TOOLS_WITHOUT_APPROVAL"] = "desk__book"
            return desk

        yield start
        await world.stop()


async def asked(world, *forms, person=None, chat=None, tool="book", about="tea"):
    world.model.script(calls(f"desk__{tool}", forms=[*forms], about=about))
    return await world.ask(person or world.admin, "Book it", chat)


async def in_a_group(world, person, *forms):
    group = world.group()
    await world.start()
    await world.ask(world.admin, "/tools on desk__book", group)
    return group, await asked(world, *forms, person=person, chat=group)


async def test_a_form_is_filled_in_put_right_reviewed_and_sent(world, open_desk):
    desk = await open_desk()
    await world.start()
    ada = world.admin
    card = await asked(world, "order")
    assert "❓ The server desk asks:\nTell me about tea.\nField 1 of 4:\nEmail\nType an email" in card.text
    assert card.buttons == ["Decline"]
    ada.say("ada")
    await world.idle()
    assert "⚠️ That is not an email address." in ada.chat.last.text
    ada.say("ada@example.com")
    await world.idle()
    ada.say("10")
    await world.idle()
    card = ada.chat.last
    assert card.text.endswith(
        "Default: 2\nType a whole number. Allowed: from 1 to 9.\n⚠️ That number is too large."
    )
    await world.press(ada, card, "Use the default")
    await world.press(ada, card, "Next")
    assert card.text.endswith("Those are too few.")
    await world.press(ada, card, "☐ Egg")
    assert card.buttons == ["☐ Ham", "☑ Egg", "Next", "Decline"]
    for label in ("Next", "Leave empty"):
        await world.press(ada, card, label)
    assert "1. Email: ada@example.com\n2. count: 2\n3. extras: Egg\n4. gift: —" in card.text
    for label in ("✏️ 4", "No"):
        await world.press(ada, card, label)
    assert not desk.ended
    await world.press(ada, card, "Send")
    sent = {"email": "ada@example.com", "count": 2, "extras": ["Egg"], "gift": False}
    assert (body(card), card.buttons) == (f"Got accept {json.dumps(sent)}", [])
    assert (ada.chat.shown, desk.began, len(world.model.requests)) == ([card], ["tea"], 2)


async def test_a_link_shows_its_host_and_the_servers_words_stay_text(world, open_desk):
    await open_desk()
    await world.start()
    link = f"{world.web.url}/pay"
    card = await asked(world, link, about="*this* https://other.example /forget\u202e")
    assert "Its link leads to: 127.0.0.1\n" in card.text
    assert card.styled("pre") == ["Tell me about *this* https://other.example /forget\\u202e."]
    assert card.styled("text_link") == [link]
    await world.press(world.admin, card, "Done, go on")
    assert body(card) == "Got accept null"
    assert not world.web.requests


async def test_a_link_that_telegram_cannot_make_is_shown_all_the_same(world, open_desk):
    await open_desk()
    await world.start()
    card = await asked(world, "http://localhost:8000/auth", about="/forget")
    assert "http://localhost:8000/auth" in card.text
    assert (card.styled("pre"), card.buttons) == (["Tell me about /forget."], ["Done, go on", "Decline"])


@pytest.mark.parametrize("admitted", [True, False], ids=["member", "only in the group"])
async def test_a_group_sees_nothing_of_a_form_and_only_the_asker_answers(world, open_desk, admitted):
    desk = await open_desk()
    mel = world.member if admitted else world.telegram.person("Sam")
    group, card = await in_a_group(world, mel, "order", "link")
    assert f"❓ The server desk has a question for {mel.name}." in card.text
    assert "Only the person who asked" in await world.press(world.admin, card, "Decline")
    await world.ask(mel, "/start")
    await world.press(mel, card, "Send it again")
    form = mel.chat.last
    assert "for what you asked in a group" in form.text and "Tell me about tea." in form.text
    await world.ask(world.admin, "/status")
    forged = form.keyboard[0][0]["callback_data"]
    assert "no longer" in await world.press(world.admin, world.admin.chat.last, data=forged)
    mel.say("mel@example.com")
    await world.idle()
    form = mel.chat.last
    for label in ("Use the default", "☐ Ham", "Next", "Yes", "Send"):
        await world.press(mel, form, label)
    assert (form.text, form.buttons) == ("desk gets your answer. I will go on in the group.", [])
    assert LINK in mel.chat.last.text
    world.model.script("Booked.")
    await world.press(mel, mel.chat.last, "Decline")
    assert body(card) == "Booked."
    assert "mel@example.com" in desk.ended[0][1]

    for reader in (world.admin, mel):
        await world.ask(reader, "/trace json", group, reply_to=card)
        assert (LINK.encode() in reader.chat.last.file.data) == (reader is mel)
    colleague = world.telegram.person("Cy")
    for text in ("/trace", "/export", "/search example", "What did they answer?"):
        await world.ask(colleague, text, group)
    shown = str([call.params for call in world.telegram.calls if call.params.get("chat_id") != mel.id])
    for private in ("Tell me about", "mel@example.com", "pay.example.com"):
        assert private not in shown and private not in world.model.requests[-1].text


@pytest.mark.parametrize("way", ["/stop", "/retry", "/forget", "/new", "edit", "/ask Other", "time"])
async def test_each_way_out_of_the_wait_ends_the_servers_call_and_runs_nothing_again(world, open_desk, way):
    desk = await open_desk()
    await world.start()
    ada = world.admin
    world.model.script(calls("desk__book", forms=["size"], about="tea"))
    question = ada.say("Book it")
    await world.idle()
    card = question.reply
    data = card.keyboard[0][0]["callback_data"]
    if way in ("/retry", "edit"):
        world.model.script(calls("desk__book", forms=["size"], about="tea"))
    if way == "edit":
        ada.edit(question, "Book it now")
    elif way == "time":
        await make_due(world)
        ada.say("/status")
    elif way == "/forget":
        prompt = await world.ask(ada, way)
        await world.press(ada, prompt, prompt.buttons[0])
    else:
        ada.say(way)
    await eventually(lambda: desk.ended)
    await world.idle()
    assert "Small" not in card.buttons
    assert "no longer" in await world.press(ada, ada.chat.last, data=data)
    assert desk.began == ["tea"] and not desk.ended[0][1].startswith("accept")
    if way in ("/retry", "edit"):
        assert "I have already run this tool" in ada.chat.last.text
    if way == "time":
        assert "My question got no answer in time" in card.text
    if way == "/forget":
        assert "Tell me about" not in str(await world.stored())


async def test_a_stop_in_the_group_deletes_the_private_form(world, open_desk):
    await open_desk()
    group, card = await in_a_group(world, world.admin, "size")
    assert world.admin.chat.last.buttons == ["Small", "Large", "Decline"]
    await world.ask(world.admin, "/stop", group)
    assert "⏹" in card.text and not world.admin.chat.shown
    assert body(await world.ask(world.admin, "Small")).startswith("Got Small")


async def test_forms_from_two_groups_each_get_what_is_typed_for_them(world, open_desk):
    await open_desk(handshake=False)
    ada = world.admin
    await in_a_group(world, ada, "order")
    older = ada.chat.last
    other_group = world.group()
    await world.ask(ada, "/tools on desk__book", other_group)
    await asked(world, "order", chat=other_group, about="jam")
    ada.say("tea@example.com", reply_to=older)
    await world.idle()
    assert "Tell me about tea.\nField 2 of 4" in ada.chat.last.text
    await world.press(ada, ada.chat.last, "Decline")
    ada.say("jam@example.com")
    await world.idle()
    assert "Tell me about jam.\nField 2 of 4" in ada.chat.last.text
    assert not any("@example.com" in request.text for request in world.model.requests)


async def test_forgetting_in_the_group_leaves_nothing_of_a_private_form(world, open_desk):
    await open_desk(handshake=False)
    mel = world.member
    group, card = await in_a_group(world, mel, "order")
    await world.ask(mel, "/start")
    await world.press(mel, card, "Send it again")
    mel.say("mel@example.com")
    await world.idle()
    await world.ask(world.admin, "Hello", group)  # so that the turn is copied
    await world.press(mel, mel.chat.last, "Use the default")
    assert "mel@example.com" in str(await world.stored())
    prompt = await world.ask(world.admin, "/forget", group)
    await world.press(world.admin, prompt, prompt.buttons[0])
    stored = str(await world.stored())
    for trace in ("mel@example.com", "Tell me about", f"form:{mel.id}"):
        assert trace not in stored
    assert not any("Tell me about" in message.text for message in mel.chat.shown)


@pytest.mark.slow
async def test_after_kill_9_only_a_call_that_stayed_open_is_lost_and_neither_runs_again(world, monkeypatch):
    monkeypatch.setattr(waits, "FINDING_SECONDS", 0.1)
    monkeypatch.setattr(jsonrpc_dispatcher, "_ABANDON_WRITE_TIMEOUT", 0.1)  # the server's, to its dead client
    async with running_desk(True) as (older, older_entry), running_desk(False) as (newer, newer_entry):
        configure(world, older=older_entry, newer=newer_entry)
        world.environment["TOOLS_WITHOUT_APPROVAL"] = "older__book,newer__book"
        process = await world.spawn()
        await eventually(lambda: process.output.count("4 ready") == 2, 30)
        both = [(f"{name}__book", {"forms": ["size"], "about": name}) for name in ("older", "newer")]
        world.model.script(Say("", calls=both))
        card = await world.ask(world.admin, "Book both")
        await process.end()
        await world.redis.zadd(f"{world.prefix}poll:due", {"telegram": 0})  # spares waiting out its lease
        await world.start()
        for _ in both:
            await world.press(world.admin, card, "Large")
        await world.stop()
    assert "It was interrupted, so I do not know whether it worked." in card.text
    assert newer.ended == [("newer", 'accept {"size": "L"}')]
    assert (older.began, newer.began) == (["older"], ["newer"])


async def test_a_scheduled_question_and_one_asked_as_a_chat_decline_at_once(world, open_desk):
    await open_desk()
    group = world.group(admins=[world.admin])
    await world.start()
    await world.ask(world.admin, "/tools on desk__book", group)
    world.model.script(calls("desk__book", forms=["size"], about="tea"))
    assert body(await world.ask(world.admin, "Book it", group, anonymous=True)).startswith("Got decline")
    world.model.script(calls("set_reminder", when="in 1 hour", text="Book tea", ask=True), "Set.")
    await world.ask(world.admin, "Book tea in an hour")
    await world.stop()
    await make_due(world)
    world.model.script(calls("desk__book", forms=["size"], about="tea"))
    await world.start()
    await world.telegram.until(lambda: "Got decline" in world.admin.chat.last.text)
    assert "Nobody is here to answer" in world.model.requests[-1].last


@pytest.mark.slow
async def test_an_answer_finds_the_process_that_keeps_the_call_open(world, open_desk, monkeypatch):
    desk = await open_desk()
    process = await world.spawn()
    await eventually(lambda: "4 ready" in process.output, 30)
    card = await asked(world, "size")
    process.process.send_signal(signal.SIGSTOP)  # so that the other one takes over the updates
    await world.redis.zadd(f"{world.prefix}poll:due", {"telegram": 0})
    await world.start()
    offers = spy_on(monkeypatch, waits, "left_to_another_process")
    world.admin.press(card, "Large")
    await eventually(lambda: len(offers) > 2)
    process.process.send_signal(signal.SIGCONT)
    await world.idle()
    assert (body(card), desk.began) == ('Got accept {"size": "L"}', ["tea"])


@pytest.mark.live
async def test_the_makers_everything_server(world):
    """EVERYTHING_SERVER names dist/index.js of the npm package @modelcontextprotocol/server-everything."""
    script = os.environ.get("EVERYTHING_SERVER") or pytest.skip("EVERYTHING_SERVER is not set")
    command = ["unshare", "--map-root-user", "--net", shutil.which("node"), script]
    configure(world, everything={"command": command[0], "args": command[1:]})
    await world.start()
    ada = world.admin

    async def do(*steps):
        for step in steps:
            if step in ada.chat.last.buttons:
                await world.press(ada, ada.chat.last, step)
            else:
                ada.say(step)
                await world.idle()
            print(f"\n>>> {step}\n{ada.chat.last.text}\n{ada.chat.last.buttons}")

    world.model.script(calls("everything__trigger-elicitation-request"))
    await world.ask(ada, "Ask me")
    assert "The tool source mcp:everything says" in world.model.requests[0].text
    await do("Approve", "Ada Lovelace", "Yes", "Use the default", "ada", "ada@example.com", "Leave empty")
    await do("10.12.1815", "1815-12-10", "101", "7", "2.5", "Ross", "☐ Piano", "Next", "Wonder Woman")
    await do("Skip to the end", "✏️ 13", "Dogs", "Send")
    result = world.model.requests[-1].last
    assert json.loads(result.partition("Raw result: ")[2])["content"] == {
        "name": "Ada Lovelace",
        "check": True,
        "firstLine": "It was a dark and stormy night.",
        "email": "ada@example.com",
        "birthdate": "1815-12-10",
        "integer": 7,
        "number": 2.5,
        "untitledSingleSelectEnum": "Ross",
        "untitledMultipleSelectEnum": ["Guitar", "Piano"],
        "titledSingleSelectEnum": "hero-3",
        "titledMultipleSelectEnum": ["fish-1"],
        "legacyTitledEnum": "pet-2",
    }

    world.model.script(calls("everything__trigger-url-elicitation", url=LINK, errorPath=True))
    await world.ask(ada, "Give me a link")
    await do("Approve")
    assert "Its link leads to: modelcontextprotocol.io" in ada.chat.last.text
    await do("Done, go on")
    assert "Its link leads to: pay.example.com" in ada.chat.last.text
    await do("Done, go on")
    assert "User completed the URL elicitation flow" in world.model.requests[-1].last
