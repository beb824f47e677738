"""Topics, comments, channels and upgrades in the fake Bot API, driven by the real python-telegram-bot."""

import pytest
from telegram import ReplyParameters
from telegram.error import BadRequest

from tests.fakes.telegram.client import take


async def test_private_topics(telegram, bot, ann):
    telegram.private_topics = True
    topic = ann.chat.create_topic()
    ann.say("Hello", topic=topic)
    created, hello = (update.message for update in await take(bot))
    assert (created.forum_topic_created.is_name_implicit, created.from_user.id) == (True, ann.id)
    assert (hello.message_thread_id, hello.is_topic_message, hello.reply_to_message) == (topic, True, None)

    await bot.edit_forum_topic(ann.id, topic, "a" * 129)
    assert ann.chat.topic_names[topic] == "a" * 128
    [update] = await take(bot)
    assert (update.message.from_user.id, update.message.forum_topic_edited.name) == (bot.id, "a" * 128)
    for id, error in [(topic, "not_modified"), (999, "id_invalid")]:
        with pytest.raises(BadRequest, match=error):
            await bot.edit_forum_topic(ann.id, id, "a" * 128)

    ann.chat.lost_topics.add(topic)
    with pytest.raises(BadRequest, match="thread not found"):
        await hello.reply_text("Hi")
    await bot.send_message(ann.id, "Hi", reply_parameters=ReplyParameters(hello.id))
    assert ann.chat.last.topic == topic


async def test_a_forums_topic_takes_a_right_to_rename(telegram, bot, ann):
    forum = telegram.group(forum=True, admins=[ann])
    with pytest.raises(BadRequest, match="rights to edit the topic"):
        await bot.edit_forum_topic(forum.id, forum.create_topic("Ideas"), "Mine")


async def test_people_edit_texts_and_captions(telegram, bot, ann):
    team = telegram.group()
    ann.edit(ann.say("unheard", team), "still unheard")
    ann.edit(ann.say(f"/ask@{telegram.username} teh", team), "the")
    ann.edit(ann.send("photo", b"jpeg", caption="teh"), "/ask the")
    _, text, _, caption = (update.edited_message for update in await take(bot))
    assert (text.text, caption.text, caption.caption) == ("the", None, "/ask the")
    assert text.edit_date and caption.photo and caption.caption_entities


async def test_only_a_reply_shows_under_a_channels_post(telegram, bot, ann):
    team = telegram.group(bot="administrator")
    news = telegram.channel(comments=team)
    post = news.post("Report", "document", b"figures")
    question = ann.say("What is it?", reply_to=post)
    ann.say("As a channel", team, as_channel=news)
    forwarded, comment, masked = (update.message for update in await take(bot))
    assert (forwarded.from_user.id, forwarded.sender_chat.id) == (777000, news.id)
    assert comment.reply_to_message.is_automatic_forward and comment.reply_to_message.document
    assert (comment.message_thread_id, bool(comment.is_topic_message)) == (post.id, False)
    assert (masked.from_user.id, masked.sender_chat.id) == (136817688, news.id)
    await comment.reply_text("First page")
    await bot.send_message(team.id, "Second page", message_thread_id=post.id)
    assert post.comments == [question, question.reply]


async def test_replies_across_chats_and_topics(telegram, bot, ann):
    bob, forum = telegram.person("Bob"), telegram.group(forum=True, admins=[ann], bot="administrator")
    first, second = forum.create_topic("First"), forum.create_topic("Second")
    report = bob.send("document", b"figures", forum, caption="one two", topic=first)
    ann.say("In private", ann.chat, reply_to=report)
    ann.say("In another topic", reply_to=report, topic=second, quote="two")
    *_, private, moved = (update.message for update in await take(bot))
    assert (private.reply_to_message, private.message_thread_id, private.quote.text) == (
        None,
        None,
        "one two",
    )
    assert (private.external_reply.origin.sender_user.id, private.external_reply.chat.id) == (
        bob.id,
        forum.id,
    )
    assert private.external_reply.document.file_id == report.file.id
    assert (moved.external_reply.message_id, moved.reply_to_message.id) == (report.id, second)
    assert (moved.quote.text, moved.quote.is_manual) == ("two", True)


async def test_a_channels_direct_messages(telegram, bot, ann):
    inbox = telegram.channel().direct_messages()
    ann.say("Hello", inbox)
    message = (await take(bot))[0].message
    assert (message.chat.is_direct_messages, message.direct_messages_topic.topic_id) == (True, ann.id)
    with pytest.raises(BadRequest, match="topic must be specified"):
        await bot.send_message(inbox.id, "Hi", reply_parameters=ReplyParameters(message.id))
    sent = await bot.send_message(inbox.id, "Hi", direct_messages_topic_id=ann.id)
    assert (sent.direct_messages_topic.user.id, inbox.texts) == (ann.id, ["Hi"])


async def test_secondary_usernames(telegram, bot, ann):
    team, names = telegram.group(), [telegram.username, "second_bot"]
    assert not ann.say("/ask@second_bot", team).reached_bot
    telegram.other_usernames = ["second_bot"]
    assert ann.say("/ask@Second_bot", team).reached_bot
    assert (await bot.get_me()).api_kwargs["active_usernames"] == names
    telegram.version = (10, 4)
    assert "active_usernames" not in (await bot.get_me()).api_kwargs
    assert list((await bot.get_chat(bot.id)).active_usernames) == names


@pytest.mark.parametrize(("join", "place"), [("before", 0), ("after", 2)])
async def test_an_upgrade_with_a_join_and_a_removal(telegram, bot, ann, join, place):
    old = telegram.group(type="group", admins=[ann])
    new = old.migrate(join)
    updates = await take(bot)
    change = updates[place].my_chat_member
    assert (len(updates), change.chat.id, change.from_user.id) == (3, new.id, ann.id)
    assert (change.old_chat_member.status, change.new_chat_member.status) == ("left", "member")
    ann.kick_bot(new)
    assert {update.effective_chat.id for update in await take(bot)} == {new.id}
