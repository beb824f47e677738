"""Guest mode in the fake Bot API, driven by the real python-telegram-bot."""

import pytest
from telegram import InlineQueryResultArticle, InputTextMessageContent
from telegram.error import BadRequest, Forbidden

from tests.fakes.telegram.client import keyboard, rich, take


@pytest.fixture
def mention(telegram):
    telegram.guest_mode = True
    return f"Ask @{telegram.username}"


def article(text="…", id="1"):
    return InlineQueryResultArticle(
        id, "Answer", InputTextMessageContent(text), reply_markup=keyboard("stop")
    )


async def test_one_answer_then_edits_presses_and_a_reply(telegram, bot, ann, mention):
    bob = telegram.person("Bob")
    theirs = ann.chat_with(bob)
    question = ann.say(mention, reply_to=bob.say("Is it so?", theirs))
    [update] = await take(bot)
    guest = update.guest_message
    assert (guest.chat.id, guest.from_user.id, guest.reply_to_message.text) == (bob.id, ann.id, "Is it so?")
    inline = (await bot.answer_guest_query(guest.guest_query_id, article())).inline_message_id
    with pytest.raises(BadRequest, match="too old"):
        await bot.answer_guest_query(guest.guest_query_id, article())

    press = bob.press(card := question.reply, "Stop")
    query = (await take(bot))[0].callback_query
    assert (query.inline_message_id, query.message) == (inline, None)
    await query.answer("Not yours")
    assert (await press).text == "Not yours"
    assert await query.edit_message_reply_markup(None) is True
    assert await query.edit_message_text(None, api_kwargs={"rich_message": rich("Yes")}) is True
    assert [(v.text, v.buttons) for v in card.versions] == [("…", ["⏹ Stop"]), ("…", []), ("Yes", [])]

    bob.say("Why?", reply_to=card)
    guest = (await take(bot))[0].guest_message
    assert (guest.chat.id, guest.reply_to_message.guest_bot_caller_user.id) == (ann.id, ann.id)
    card.delete()
    for id, error in [(inline, "id_invalid"), ("other", "inline message identifier")]:
        with pytest.raises(BadRequest, match=error):
            await bot.edit_message_text("Late", inline_message_id=id)


async def test_a_send_to_the_guest_chats_id_goes_astray(telegram, bot, ann, mention):
    bob, team = telegram.person("Bob"), telegram.group(bot="left")
    bob.say(mention, bob.chat_with(ann))
    bob.say(mention, team)
    private, group = (update.guest_message for update in await take(bot))
    await bot.send_message(private.chat.id, "Meant for Bob")
    assert (ann.chat.texts, bob.chat_with(ann).texts) == (["Meant for Bob"], [])
    with pytest.raises(Forbidden):
        await bot.send_message(group.chat.id, "hello")


async def test_what_summons_a_guest(telegram, bot, ann, mention):
    outside = telegram.group(bot="left")
    assert ann.say(mention.upper(), outside).reached_bot
    assert ann.say(chat=outside, **rich(mention)).reached_bot
    assert not ann.say("Ask @other_bot", outside).reached_bot
    assert not ann.say(mention, telegram.group()).reached_bot  # a member is never a guest
    await bot.get_updates(allowed_updates=["message"])
    assert not ann.say(mention, outside).reached_bot
    await bot.get_updates(allowed_updates=["guest_message"])
    assert ann.say(mention, outside).reached_bot
    await bot.do_api_request("setMySettings", {"supports_guest_queries": False})
    assert not ann.say(mention, outside).reached_bot
    assert ((await bot.get_me()).supports_guest_queries, telegram.privacy) == (False, True)


async def test_bad_and_late_answers(telegram, bot, ann, mention):
    question = ann.say(mention, telegram.group(bot="left"))
    id = (await take(bot))[0].guest_message.guest_query_id
    for result, error in [(article("a" * 4097), "too_long"), (article(id="a" * 65), "id_invalid")]:
        with pytest.raises(BadRequest, match=error):
            await bot.answer_guest_query(id, result)
    question.age(300)
    with pytest.raises(BadRequest, match="too old"):
        await bot.answer_guest_query(id, article())
    assert not question.reply
