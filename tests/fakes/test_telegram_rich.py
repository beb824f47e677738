"""Rich messages and checklists in the fake Bot API, driven by the real python-telegram-bot."""

import pytest
from telegram import Message
from telegram.error import BadRequest, EndPointNotFound, RetryAfter

from tests.fakes.telegram import Flood
from tests.fakes.telegram.client import keyboard, rich, take

pytestmark = pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")


async def send_rich(bot, chat, message, **options):
    params = {"chat_id": chat.id, "rich_message": message, **options}
    return await bot.do_api_request("sendRichMessage", params, return_type=Message)


async def test_a_message_goes_from_rich_to_plain_and_back(bot, ann):
    bold = rich(["It is ", {"type": "bold", "text": "4"}])
    sent = await send_rich(bot, ann.chat, bold, reply_markup=keyboard("stop"))
    assert (sent.text, sent.api_kwargs["rich_message"]) == (None, bold)
    card = ann.chat.last
    assert (card.text, card.styled("bold"), card.buttons) == ("It is 4", ["4"], ["⏹ Stop"])
    assert (await sent.edit_text("It is 4")).text == "It is 4"
    await sent.edit_text(None, api_kwargs={"rich_message": bold})
    assert [bool(version.rich) for version in card.versions] == [True, False, True]
    for message, error in [(bold, "not modified"), (rich("a" * 32769), "text_too_long"), ({}, "non-empty")]:
        with pytest.raises(BadRequest, match=error):
            await sent.edit_text(None, api_kwargs={"rich_message": message})


async def test_a_button_inside_the_blocks_can_be_pressed(bot, ann):
    buttons = {"type": "buttons", "buttons": [{"text": "Yes", "callback_data": "yes"}]}
    await send_rich(bot, ann.chat, {"blocks": [buttons]})
    ann.press(ann.chat.last, "Yes")
    assert (await take(bot))[0].callback_query.data == "yes"


async def test_media_in_blocks_are_files_and_take_their_right(telegram, bot, ann):
    file, team = telegram.store_file(b"jpeg", "a.jpg"), telegram.group()
    blocks = [{"type": "photo", "photo": {"type": "photo", "media": file.id}}]
    ann.say(blocks=blocks)
    [update] = await take(bot)
    assert update.message.api_kwargs["rich_message"]["blocks"][0]["photo"][-1]["file_id"] == file.id
    team.forbidden = {"photos"}
    await send_rich(bot, team, rich("Text is allowed"))
    with pytest.raises(BadRequest, match="rights to send the rich message"):
        await send_rich(bot, team, {"blocks": blocks})


async def test_an_older_server_knows_nothing_of_them(telegram, bot, ann):
    telegram.version = (10, 0)
    with pytest.raises(EndPointNotFound):
        await send_rich(bot, ann.chat, rich("a"))
    sent = await bot.send_message(ann.id, "plain")
    with pytest.raises(BadRequest, match="text is empty"):
        await sent.edit_text(None, api_kwargs={"rich_message": rich("a")})
    assert (await sent.edit_text("b", api_kwargs={"rich_message": rich("a")})).text == "b"
    ann.say(**rich("a"))
    [update] = await take(bot)
    assert (update.message.text, update.message.api_kwargs) == (None, {})


async def test_people_write_quote_and_edit_rich_messages(telegram, bot, ann):
    team = telegram.group()
    assert not ann.say(chat=team, **rich("hello")).reached_bot
    question = ann.say(chat=team, **rich(f"/ask@{telegram.username} one two"))
    ann.say("Why?", reply_to=question, quote="two")
    ann.edit(question, **rich("three"))
    asked, reply, edited = (update.effective_message for update in await take(bot))
    command, rest = asked.api_kwargs["rich_message"]["blocks"][0]["text"]
    assert (asked.text, asked.entities, command["type"], rest) == (None, (), "bot_command", " one two")
    assert (reply.quote.text, reply.quote.api_kwargs["rich_texts"]) == ("", ["two"])
    assert reply.reply_to_message.api_kwargs == asked.api_kwargs
    assert edited.api_kwargs["rich_message"] == rich("three")


async def test_checklists(bot, ann):
    checklist = ann.send_checklist("Shop", ["Milk", "Tea"], done=[2])
    ann.say("Which?", reply_to=checklist, reply_to_checklist_task_id=1)
    ann.tick(checklist, 1)
    sent, reply, ticked = (update.message for update in await take(bot))
    tasks = [(task.text, bool(task.completion_date)) for task in sent.checklist.tasks]
    assert (sent.text, tasks) == (None, [("Milk", False), ("Tea", True)])
    assert (reply.reply_to_message.checklist.title, reply.reply_to_checklist_task_id) == ("Shop", 1)
    assert ticked.checklist_tasks_done.marked_as_done_task_ids == (1,)


async def test_a_group_takes_few_large_ones(telegram, bot):
    telegram.flood, team = Flood(large_rich_bytes=100), telegram.group()
    for _ in range(5):
        await send_rich(bot, team, rich("a" * 101))
    await send_rich(bot, team, rich("small"))
    with pytest.raises(RetryAfter):
        await send_rich(bot, team, rich("a" * 101))
