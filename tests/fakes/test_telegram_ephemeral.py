"""Ephemeral messages in the fake Bot API, driven by the real python-telegram-bot."""

import pytest
from telegram import BotCommand
from telegram.error import BadRequest

from tests.fakes.telegram.client import keyboard, take


@pytest.fixture
def bob(telegram):
    return telegram.person("Bob")


@pytest.fixture
async def team(telegram, bot, ann, bob):
    hidden = BotCommand("usage", "Usage", api_kwargs={"is_ephemeral": True})
    await bot.set_my_commands([hidden, BotCommand("ask", "Ask")])
    return telegram.group(members=[ann, bob])


async def whisper(bot, chat, person=None, command=None, **options):
    options |= {"receiver_user_id": person.id} if person else {}
    new = {"ephemeral_message_parameters": options}
    if command:
        new["reply_parameters"] = {"ephemeral_message_id": command.ephemeral_id}
    return await bot.send_message(chat.id, "Yours", reply_markup=keyboard("more"), api_kwargs=new)


async def press_a_card(bot, person, chat):
    await bot.send_message(chat.id, "Card", reply_markup=keyboard("stop"))
    press = person.press(chat.last, "Stop")
    return press, (await take(bot))[-1].callback_query.id


async def test_a_hidden_command_its_reply_a_press_an_edit_and_a_delete(bot, team, ann, bob):
    command = ann.say("/usage", team)
    [update] = await take(bot)
    assert (update.message.id, update.message.api_kwargs["ephemeral_message_id"]) == (0, command.ephemeral_id)
    sent = await whisper(bot, team, ann, command)
    assert (sent.id, sent.api_kwargs["receiver_user"]["id"]) == (0, ann.id)
    assert (team.seen_by(ann), team.seen_by(bob)) == ([command.reply], [])

    with pytest.raises(AssertionError, match="does not see"):
        bob.press(command.reply, "Stop")
    ann.press(command.reply, "Stop")
    assert ann.say("And?", reply_to=command.reply).id == 0
    pressed = (await take(bot))[0].callback_query.message
    which = {"chat_id": team.id, "receiver_user_id": ann.id}
    which["ephemeral_message_id"] = pressed.api_kwargs["ephemeral_message_id"]
    with pytest.raises(BadRequest, match="to edit not found"):
        await pressed.edit_text("Not by its message id")
    assert await bot.do_api_request("editEphemeralMessageReplyMarkup", which) is True
    assert await bot.do_api_request("editEphemeralMessageText", which | {"text": "New"}) is True
    assert [(v.text, v.buttons) for v in command.reply.versions[1:]] == [("Yours", []), ("New", [])]
    for change, error in [({"receiver_user_id": bob.id}, "not found"), ({"text": "a" * 1025}, "too_long")]:
        with pytest.raises(BadRequest, match=error):
            await bot.do_api_request("editEphemeralMessageText", which | {"text": "Newer"} | change)
    assert await bot.do_api_request("deleteEphemeralMessage", which) is True
    assert not team.seen_by(ann)


async def test_a_bot_that_is_no_admin_needs_a_fresh_cause(telegram, bot, team, ann, bob):
    assert ann.say(f"/ask@{telegram.username}", team).id
    assert ann.say("/usage@other_bot", team).id
    assert ann.say("/usage").id
    command = ann.say("/usage", team)
    with pytest.raises(BadRequest, match="must be ephemeral"):
        await whisper(bot, team, command=command)
    for person, cause in [(ann, None), (bob, command)]:
        with pytest.raises(BadRequest, match="not_admin"):
            await whisper(bot, team, person, cause)
    command.age(16)
    with pytest.raises(BadRequest, match="not_admin"):
        await whisper(bot, team, ann, command)

    ann.add_bot(team, admin=True)
    await whisper(bot, team, bob)
    for chat, person in [(team, telegram.person("Stranger")), (team, telegram.bot), (ann.chat, ann)]:
        with pytest.raises(BadRequest):
            await whisper(bot, chat, person)
    assert [message.receiver for message in team.sent] == [bob]


async def test_a_press_is_a_cause(telegram, bot, team, ann, bob):
    press, id = await press_a_card(bot, ann, team)
    await whisper(bot, team, ann, callback_query_id=id, replace_callback_query_message=True)
    assert ([m.text for m in team.seen_by(ann)], [m.text for m in team.seen_by(bob)]) == (["Yours"], ["Card"])
    with pytest.raises(BadRequest, match="id_invalid"):
        await whisper(bot, team, bob, callback_query_id=id)
    press.age(16)
    with pytest.raises(BadRequest, match="too old"):
        await whisper(bot, team, ann, callback_query_id=id)

    _, id = await press_a_card(bot, ann, ann.chat)
    await whisper(bot, ann.chat, callback_query_id=id)
    assert ann.chat.last.receiver is ann
    telegram.version = (10, 3)
    with pytest.raises(BadRequest, match="only to groups"):
        await whisper(bot, ann.chat, ann, callback_query_id=id)


async def test_an_older_server_shows_it_to_everyone(telegram, bot, team, ann, bob):
    telegram.version = (10, 0)
    await bot.set_my_commands([BotCommand("usage", "Usage", api_kwargs={"is_ephemeral": True})])
    assert ann.say("/usage", team).id
    assert (await whisper(bot, team, ann)).id
    assert team.seen_by(bob) == [team.last]
