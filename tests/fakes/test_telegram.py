"""The fake Bot API, driven by the real python-telegram-bot."""

import asyncio

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer
from telegram import (
    BotCommandScopeAllChatAdministrators,
    BotCommandScopeChat,
    MessageEntity,
    ReplyParameters,
)
from telegram.error import (
    BadRequest,
    ChatMigrated,
    Conflict,
    Forbidden,
    InvalidToken,
    NetworkError,
    RetryAfter,
)

from tests.fakes.telegram import HAS_TDLIB, FakeTelegram, Flood, Refusal, formatting, parse
from tests.fakes.telegram.client import connect, keyboard, take

pytestmark = pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")
needs_tdlib = pytest.mark.skipif(not HAS_TDLIB, reason="tdjson has no wheel for this platform")


async def test_a_question_a_card_and_a_button(telegram, bot, ann):
    question = ann.say("😀 /ask @somebody https://example.com")
    [update] = await take(bot)
    assert list(update.message.parse_entities().values()) == ["/ask", "@somebody", "https://example.com"]
    assert update.effective_user.language_code == "de"

    sent = await update.message.reply_text("…", reply_markup=keyboard("stop:1"), do_quote=True)
    card = await telegram.until(lambda: question.reply)
    press = ann.press(card, "Stop")
    [update] = await take(bot)
    assert (update.callback_query.data, update.callback_query.message.id) == ("stop:1", card.id)
    await update.callback_query.answer("Stopped", show_alert=True)
    assert ((await press).text, press.show_alert) == ("Stopped", True)
    with pytest.raises(BadRequest, match="too old"):
        await update.callback_query.answer()

    await sent.edit_reply_markup(None)
    await sent.edit_text("2*3_4 ", entities=[MessageEntity("bold", 0, 6)])
    assert [(v.text, v.buttons) for v in card.versions] == [("…", ["⏹ Stop"]), ("…", []), ("2*3_4", [])]
    assert card.styled("bold") == ["2*3_4"]
    with pytest.raises(BadRequest, match="not modified"):
        await sent.edit_text("2*3_4", entities=[MessageEntity("bold", 0, 5)])
    await sent.delete()
    with pytest.raises(BadRequest, match="to edit not found"):
        await sent.edit_text("gone")
    assert [call.method for call in telegram.refusals] == ["answerCallbackQuery", *["editMessageText"] * 2]


async def test_long_poll_waits_and_repeats_until_confirmed(telegram, bot, ann):
    first = asyncio.create_task(bot.get_updates(timeout=30))
    await telegram.until(lambda: telegram.calls_to("getUpdates"))
    second = asyncio.create_task(bot.get_updates(timeout=30, allowed_updates=["message"]))
    with pytest.raises(Conflict, match="other getUpdates"):
        await first
    ann.edit(ann.say("hello"), "unwanted edit")
    [update] = await second
    assert update.message.text == "hello"
    assert await bot.get_updates() == (update,)
    assert await bot.get_updates(offset=update.update_id + 1) == ()


async def test_webhook_retries_and_keeps_each_chat_in_order(telegram, bot, ann):
    seen = []

    async def receive(request):
        text = (await request.json())["message"]["text"]
        assert request.headers["X-Telegram-Bot-Api-Secret-Token"] == "s3cret"
        if text == "one" and "other chat" not in seen:
            return web.Response(status=503)
        seen.append(text)
        return web.Response()

    app = web.Application()
    app.router.add_post("/hook", receive)
    async with LoopbackServer(app) as server:
        ann.say("one")
        await bot.set_webhook(str(server.make_url("/hook")), secret_token="s3cret")
        ann.say("two")
        await telegram.until(lambda: len(telegram.updates.deliveries) >= 2)
        assert "503" in (await bot.get_webhook_info()).last_error_message
        telegram.person("Bob").say("other chat")
        await telegram.until(lambda: not telegram.updates.pending)
        assert seen == ["other chat", "one", "two"]
        with pytest.raises(Conflict, match="webhook is active"):
            await bot.get_updates()
        await bot.delete_webhook()
    assert await bot.get_updates() == ()


@pytest.mark.parametrize(
    ("text", "options", "error"),
    [
        ("", {}, "text is empty"),
        (" \n\u200b", {}, "must be non-empty"),
        ("a" * 4097, {}, "Message is too long"),
        ("字" * 11000, {}, "Text is too long"),
        ("a", {"reply_markup": keyboard("é" * 33)}, "Button_data_invalid"),
        ("a", {"reply_markup": keyboard("x", 9)}, "markup is too long"),
        ("a", {"reply_parameters": ReplyParameters(999)}, "to be replied not found"),
        (
            "a",
            {"entities": [MessageEntity("text_link", 0, 1, url="https://a.example/" + "b" * 9500)]},
            "too_long",
        ),
        pytest.param("<p>a", {"parse_mode": "HTML"}, 'start tag "p"', marks=needs_tdlib),
        pytest.param("a.", {"parse_mode": "MarkdownV2"}, "is reserved", marks=needs_tdlib),
    ],
    ids=range(10),
)
async def test_refuses_bad_messages(bot, ann, text, options, error):
    with pytest.raises(BadRequest, match=error):
        await bot.send_message(ann.id, text, **options)
    assert not ann.chat.sent


@pytest.mark.parametrize("tdlib", [pytest.param(True, marks=needs_tdlib), False])
def test_checks_entities_with_and_without_tdlib(monkeypatch, tdlib):
    if not tdlib:
        monkeypatch.setattr(formatting, "tdjson", None)
    for entity, error in [
        ({"type": "bold", "offset": 1, "length": 1}, "middle of a UTF-16 symbol"),
        ({"type": "bold", "offset": 0, "length": 3}, "after the end of the text"),
        ({"type": "text_link", "offset": 0, "length": 2, "url": "http://localhost"}, "Wrong HTTP URL"),
    ]:
        with pytest.raises(Refusal, match=error):
            parse("😀", [entity])
    assert (
        parse("a " * 120, [{"type": "bold", "offset": 2 * n, "length": 1} for n in range(120)]).dropped == 20
    )
    assert [e["type"] for e in formatting.find_entities("/a@some_bot @name_1")] == ["bot_command", "mention"]


async def test_chats_that_the_bot_cannot_reach(telegram, bot, ann):
    kicked, left, old = telegram.group(), telegram.group(), telegram.group(type="group", admins=[ann])
    ann.block_bot()
    ann.kick_bot(kicked)
    await bot.leave_chat(left.id)
    new = old.migrate()
    for id, error in [
        (ann.id, "blocked by the user"),
        (telegram.person("Bob").id, "can't initiate"),
        (kicked.id, "kicked from the supergroup"),
        (left.id, "not a member"),
    ]:
        with pytest.raises(Forbidden, match=error):
            await bot.send_message(id, "hello")
    with pytest.raises(ChatMigrated) as migrated:
        await bot.send_message(old.id, "hello")
    assert migrated.value.new_chat_id == new.id
    ann.add_bot(kicked, admin=True)
    updates = await take(bot)
    statuses = [update.my_chat_member.new_chat_member.status for update in updates if update.my_chat_member]
    assert statuses == ["kicked", "kicked", "left", "administrator"]
    assert [u.message.migrate_from_chat_id for u in updates if u.effective_chat.id == new.id] == [old.id]
    assert updates[-1].message.new_chat_members[0].id == telegram.bot_id


async def test_a_wrong_token(telegram):
    with pytest.raises(InvalidToken):
        async with connect(telegram, "1:wrong"):
            pass
    assert telegram.refusals[0].status == 401


async def test_privacy_mode(telegram, bot, ann):
    team, other = telegram.group(), telegram.person("Other", username="other_bot", is_bot=True)
    unheard = ["hello", f"@{telegram.username} hello", "/ask", "/ask@other_bot"]
    assert not any(ann.say(text, team).reached_bot for text in unheard)
    assert ann.say(f"/ask@{telegram.username.upper()}", team).reached_bot
    await bot.send_message(team.id, "an answer")
    assert ann.say("/ask", team).reached_bot
    assert ann.say("why?", reply_to=team.last).reached_bot
    assert not other.say("beep", team).reached_bot
    assert not ann.say("/ask", team).reached_bot
    assert other.say("beep", reply_to=team.last).reached_bot
    assert len(await take(bot)) == 4
    assert ann.say("hello", telegram.group(bot="administrator")).reached_bot
    telegram.privacy = False
    assert ann.say("hello", team).reached_bot


async def test_topics_threads_and_admins(telegram, bot, ann):
    bob = telegram.person("Bob")
    forum = telegram.group(forum=True, admins=[ann], members=[bob], bot="administrator")
    topic = forum.create_topic("Ideas")
    ann.say("in a topic", forum, topic=topic, anonymous=True)
    first = bob.say("one two", telegram.group(bot="administrator"))
    bob.say("in a thread", reply_to=first, quote="two")
    _, in_topic, _, in_thread = (update.message for update in await take(bot))
    assert in_topic.is_topic_message
    assert in_topic.reply_to_message.forum_topic_created.name == "Ideas"
    assert (in_topic.from_user.id, in_topic.sender_chat.id) == (1087968824, forum.id)
    assert (in_thread.message_thread_id, in_thread.quote.position) == (first.id, 4)
    assert not in_thread.is_topic_message

    await in_topic.reply_text("hello")
    assert forum.last.topic == topic
    forum.close_topic(topic)
    for thread, error in [(topic, "Topic_closed"), (1, "thread not found")]:
        with pytest.raises(BadRequest, match=error):
            await bot.send_message(forum.id, "hello", message_thread_id=thread)
    assert {admin.user.id for admin in await bot.get_chat_administrators(forum.id)} == {ann.id, bot.id}
    assert (await bot.get_chat_member(forum.id, bob.id)).status == "member"
    assert (await bot.get_chat(forum.id)).is_forum


async def test_files_both_ways(telegram, bot, ann):
    kinds = ["voice", "audio", "video", "video_note", "document", "sticker"]
    for kind in kinds:
        ann.send(kind, kind.encode())
    ann.send("photo", b"jpeg", caption="look", media_group_id="9", forward_from="Someone")
    ann.send("document", name="big.pdf", size=21 * 2**20)
    ann.send_location(1.5, 2.5)
    *messages, photo, big, place = (update.message for update in await take(bot))
    for kind, message in zip(kinds, messages, strict=True):
        assert await (await message[kind].get_file()).download_as_bytearray() == kind.encode()
    assert await (await photo.photo[-1].get_file()).download_as_bytearray() == b"jpeg"
    assert (photo.caption, photo.media_group_id, photo.forward_origin.type) == ("look", "9", "hidden_user")
    assert place.location.longitude == 2.5
    with pytest.raises(BadRequest, match="too big"):
        await big.document.get_file()
    await bot.send_document(ann.id, b"history", filename="chat.md", caption="Yours")
    assert (ann.chat.last.file.name, ann.chat.last.file.data, ann.chat.last.text) == (
        "chat.md",
        b"history",
        "Yours",
    )


async def test_menus_follow_scope_and_language(telegram, bot, ann):
    bob = telegram.person("Bob")
    team = telegram.group(admins=[bob])
    await bot.set_my_commands([("help", "Help")])
    await bot.set_my_commands([("hilfe", "Hilfe")], language_code="de")
    await bot.set_my_commands([("model", "Model")], BotCommandScopeAllChatAdministrators())
    assert (ann.menu(), bob.menu(), bob.menu(team)) == (["hilfe"], ["help"], ["model"])
    await bot.delete_my_commands(language_code="de")
    assert ann.menu() == ["help"]
    with pytest.raises(BadRequest, match="Chat not found"):
        await bot.set_my_commands([("help", "Help")], BotCommandScopeChat(bob.id))
    with pytest.raises(BadRequest, match="command_invalid"):
        await bot.set_my_commands([("Help", "Help")])


async def test_sends_and_edits_share_the_flood_limit(telegram, bot, ann):
    telegram.flood = Flood(private_per_second=0.01)
    for chat, allowed in [(ann.chat, 5), (telegram.group(), 20)]:
        message = await bot.send_message(chat.id, "0")
        for n in range(1, allowed):
            await message.edit_text(str(n))
        with pytest.raises(RetryAfter):
            await bot.send_message(chat.id, "one too many")
    calm = telegram.group()
    assert await bot.send_chat_action(calm.id, "typing")
    telegram.throttle(calm, 600)
    with pytest.raises(RetryAfter):
        await bot.send_message(calm.id, "hello")
    assert [call.status for call in telegram.refusals] == [429] * 3


async def test_faults_and_hooks(telegram, bot, ann):
    log = []
    telegram.before.append(lambda call: log.append(call.status))
    telegram.after.append(lambda call: log.append(call.status))
    telegram.fail("sendMessage", code=502)
    telegram.fail("sendMessage", code=None, after=True)
    for text in ("refused", "delivered, but the reply is lost"):
        with pytest.raises(NetworkError):
            await bot.send_message(ann.id, text)
    stall = telegram.stall("*", when=lambda call: call.params["text"] == "slow")
    slow = asyncio.create_task(bot.send_message(ann.id, "slow"))
    await ann.chat.until(lambda: stall.hits)
    await bot.send_message(ann.id, "quick")
    stall.end()
    await slow
    assert ann.chat.texts == ["delivered, but the reply is lost", "quick", "slow"]
    assert log[:2] == [None, 502]


async def test_json_bodies(telegram, ann):
    body = {"chat_id": ann.id, "text": "12", "entities": [{"type": "code", "offset": 0, "length": 2}]}
    async with aiohttp.ClientSession() as http:
        await http.post(f"{telegram.url}/bot{telegram.token}/sendmessage", json=body)
    assert ann.chat.last.styled("code") == ["12"]


async def test_a_timeout_shows_the_chats(telegram, ann):
    with pytest.raises(AssertionError, match="Ann: '/start'"):
        await telegram.until(lambda: ann.chat.sent, timeout=0)


async def test_closing_ends_open_calls():
    async with FakeTelegram() as telegram:
        bot = connect(telegram)
        poll = asyncio.create_task(bot.get_updates(timeout=50))
        await telegram.until(lambda: telegram.calls)
    with pytest.raises(NetworkError):
        await poll
    await bot.request.shutdown()
