"""Lost messages, bans and webhooks in the fake Bot API, driven by the real python-telegram-bot."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer
from telegram.error import BadRequest, NetworkError, RetryAfter

from tests.fakes.telegram import Flood
from tests.fakes.telegram.client import keyboard

pytestmark = pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")


async def test_probing_for_a_card_whose_reply_was_lost(telegram, bot, ann):
    team = telegram.group()
    heard, unheard = ann.say(f"/ask@{telegram.username}", team), ann.say("Chatter", team)
    telegram.fail("sendMessage", code=None, after=True)
    with pytest.raises(NetworkError):
        await bot.send_message(team.id, "…", reply_markup=keyboard("stop"))
    card = team.last
    for id, error in [
        (heard.id, "can't be edited"),
        (unheard.id, "to edit not found"),
        (card.id, "not modified"),
        (card.id + 1, "to edit not found"),
    ]:
        with pytest.raises(BadRequest, match=error):
            await bot.edit_message_reply_markup(team.id, id, reply_markup=keyboard("stop"))
    for id, error in [(heard.id, "can't be deleted"), (card.id + 1, "to delete not found")]:
        with pytest.raises(BadRequest, match=error):
            await bot.delete_message(team.id, id)
    assert await bot.delete_message(team.id, card.id)


async def test_a_blind_delete_takes_what_a_person_wrote(telegram, bot, ann):
    for chat in (ann.chat, telegram.group(bot="administrator")):
        old, new = ann.say("Old", chat), ann.say("New", chat)
        old.age(49 * 3600)
        await bot.delete_message(chat.id, new.id)
        with pytest.raises(BadRequest, match="can't be deleted"):
            await bot.delete_message(chat.id, old.id)
        assert (old.deleted, new.deleted) == (False, True)


async def test_only_supergroups_number_their_own_messages(telegram, bot, ann):
    telegram.shared_ids = True
    for chat, step in [(ann.chat, 2), (telegram.group(type="group"), 2), (telegram.group(), 1)]:
        question = ann.say("Hello", chat)
        telegram.person("Other").say("Hello")
        assert (await bot.send_message(chat.id, "Hi")).id == question.id + step


async def test_a_message_that_is_deleted_at_once(telegram, bot, ann):
    ann.chat.deletes_at_once = True
    with pytest.raises(NetworkError, match="immediately deleted"):
        await bot.send_message(ann.id, "Hi")
    assert (telegram.calls[-1].status, ann.chat.shown) == (500, [])


async def test_sustained_edits_bring_a_ban(telegram, bot, ann):
    telegram.flood = Flood(private_burst=100, ban_after_edits=3, ban_seconds=900)
    card = await bot.send_message(ann.id, "…")
    for n in range(3):
        await card.edit_text(str(n))
    with pytest.raises(RetryAfter, match="900"):
        await card.edit_text("one too many")
    with pytest.raises(RetryAfter):
        await bot.send_message(ann.id, "The answer is held too")
    assert await bot.send_message(telegram.group().id, "Another chat is not")


async def test_a_webhook_takes_https_on_four_ports(telegram, bot, ann):
    telegram.strict_webhook = True
    for url, error in [
        ("http://bot.example/hook", "(?i)an https url"),
        ("https://bot.example:8080", "ports 80"),
    ]:
        with pytest.raises(BadRequest, match=error):
            await bot.set_webhook(url)
    texts = []

    async def receive(request):
        texts.append((await request.json())["message"]["text"])
        return web.Response()

    app = web.Application()
    app.router.add_post("/hook", receive)
    async with LoopbackServer(app) as server:
        await bot.set_webhook(url := "https://bot.example:8443/hook")
        ann.say("Hello")
        info = await bot.get_webhook_info()
        assert (info.url, info.pending_update_count) == (url, 1)
        telegram.webhook_proxy = f"http://127.0.0.1:{server.port}"
        await bot.set_webhook(url)
        await telegram.until(lambda: not telegram.updates.pending)
    assert texts == ["Hello"]
