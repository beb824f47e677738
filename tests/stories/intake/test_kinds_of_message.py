"""Every kind of message: what the model gets of it, and that none which is meant for the bot is ignored."""

import pytest

from bot.delivery import downloads
from tests.fakes import samples
from tests.fakes.telegram import FILE_UNAVAILABLE
from tests.stories.admin_kit import request_for
from tests.stories.world import untimed

NOTES = b"The boiler code is 7341."
POLL = {
    "id": "1",
    "question": "Tea or coffee?",
    "options": [{"persistent_id": x, "text": x, "voter_count": n} for x, n in (("Tea", 2), ("Coffee", 0))],
    "total_voter_count": 2,
    "type": "regular",
    **dict.fromkeys(["is_closed", "is_anonymous", "allows_multiple_answers"], False),
    **dict.fromkeys(["allows_revoting", "members_only"], False),
}
CLIP = {"file_id": "x", "file_unique_id": "x", "width": 1, "height": 1, "duration": 1}
ORIGIN = {"type": "hidden_user", "sender_user_name": "Bo", "date": 1}
UNKNOWN_SERVICE = ["paid_messages_waived", "ton_wallet_transfer", "community_chat_joined", "not_invented_yet"]
UNREADABLE = [
    {"dice": {"emoji": "🎲", "value": 4}},
    {"story": {"chat": {"id": 5, "type": "private"}, "id": 1}},
    {"animation": CLIP, "document": CLIP},
    {"sticker": CLIP | {"type": "regular", "is_animated": True, "is_video": False}},
    {"paid_media": {"star_count": 5, "paid_media": [{"type": "preview"}]}},
    {"hologram": {"depth": 3}, "forward_origin": ORIGIN},  # unknown, but no service message can be forwarded
    {"game": {"title": "Cut short"}},  # one that it cannot parse
    {},  # as an older server passes on a type that it does not know
]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(downloads, "PAUSES", (0.01, 0.01))


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


async def told(world, person, text="", chat=None, **options):
    """The question that the model gets of a message, sent as it is."""
    count = len(world.model.requests)
    world.model.script("Fine.")
    chat = person.say(text, chat, **options).chat
    before = len(chat.sent)
    await world.idle()
    (request,) = world.model.requests[count:]
    assert [message.text for message in chat.sent[before:]] == ["Fine."]
    return untimed(request.last)


async def test_a_rich_message_is_read_typed_forwarded_replied_to_and_quoted(world):
    await world.start()
    mel, whole = world.member, "## Plan\n\nBuy quince. Sell medlar."
    blocks = [{"type": "heading", "size": 2, "text": "Plan"}, paragraph("Buy quince. Sell medlar.")]
    assert await told(world, mel, blocks=blocks) == whole
    plan = mel.chat.last.reply_to
    assert await told(world, mel, "Why?", reply_to=plan) == f"[In reply to Mel: {whole}]\nWhy?"
    assert await told(world, mel, "Why?", reply_to=plan, quote="Sell") == "[In reply to Mel: Sell]\nWhy?"
    assert await told(world, mel, blocks=blocks, forward_from="Bob") == f"[Forwarded from Bob]\n{whole}"


async def test_mentions_and_commands_count_inside_a_rich_message_or_a_checklist(world):
    group, mel = world.group(bot="administrator"), world.member
    await world.start()
    bold = {"type": "bold", "text": "@thinkaloud_bot"}
    assert await told(world, mel, chat=group, blocks=[paragraph(bold, " why?")]) == "Mel: why?"
    blocks = [paragraph("😀 Look"), {"type": "blockquote", "blocks": [paragraph("so, @thinkaloud_bot?")]}]
    assert "> so," in await told(world, mel, chat=group, blocks=blocks)
    assert await told(world, mel, chat=group, blocks=[paragraph("/ask@thinkaloud_bot how?")]) == "Mel: how?"
    command = mel.say("", group, blocks=[{"type": "heading", "size": 1, "text": "/status"}])
    await world.idle()
    mention = {"type": "mention", "offset": 4, "length": 15}
    tasks = [{"id": 1, "text": "Ask @thinkaloud_bot", "text_entities": [mention]}]
    assert "- [ ] Ask" in await told(world, mel, chat=group, checklist={"title": "Today", "tasks": tasks})
    assert command.reply.text.startswith("Model:")
    mel.say("", group, blocks=[paragraph("Ask @thinkaloud_bot_fan")])
    world.admin.say("", group, blocks=[paragraph("/ask@thinkaloud_bot how?")], forward_from="Bob")
    await world.idle()
    assert len(group.sent) == 5


async def test_a_picture_in_a_rich_message_is_seen(world):
    await world.start()
    photo = {"type": "photo", "media": world.telegram.store_file(samples.jpeg(), "a.jpg").id}
    await told(world, world.member, blocks=[paragraph("What is it?"), {"type": "photo", "photo": photo}])
    assert world.model.requests[0].messages[-1].images == 1


async def test_a_checklist_is_read_whole_or_by_the_task_and_a_tick_is_no_question(world):
    await world.start()
    world.model.script("Fine.")
    shop = world.member.send_checklist("Shop", ["Milk", "Tea"], done=[1])
    world.member.tick(shop, 2)
    await world.idle()
    assert untimed(world.model.requests[0].last) == "Shop\n- [x] Milk\n- [ ] Tea"
    asked = await told(world, world.member, "Which?", reply_to=shop, reply_to_checklist_task_id=2)
    assert (asked, len(world.member.chat.sent)) == ("[In reply to Mel: Shop\n- [ ] Tea]\nWhich?", 2)


async def test_a_poll_and_a_contact_are_read_and_what_cannot_be_is_named(world):
    await world.start()
    mel = world.member
    assert await told(world, mel, poll=POLL) == "[Poll] Tea or coffee?\n- Tea (votes: 2)\n- Coffee (votes: 0)"
    assert await told(world, mel, contact={"first_name": "Bo", "phone_number": "+47"}) == "[Contact] Bo +47"
    throw = mel.say(**UNREADABLE[0])
    await world.idle()
    assert "🎲: 4" in await told(world, mel, "Lucky?", reply_to=throw)
    for fields, kind in (
        (UNREADABLE[4], "paid media"),
        ({"hologram": {"depth": 3}}, "unknown type"),
        (UNREADABLE[6], "game"),
    ):
        assert (await told(world, mel, caption="Look", **fields)).endswith(f"cannot open: {kind}.]\nLook")


@pytest.mark.parametrize("in_group", [False, True])
async def test_what_cannot_be_read_gets_one_reply_if_it_is_meant_for_the_bot(world, in_group):
    world.telegram.privacy = False
    chat, mel = world.group() if in_group else world.member.chat, world.member
    await world.start()
    status = await world.ask(mel, "/status", chat)
    sent = [mel.say("", reply_to=status, **fields) for fields in UNREADABLE]
    sent.append(mel.send("animation", b"x", chat, caption="/ask@thinkaloud_bot"))
    sent.append(mel.send("animation", b"x", chat, caption="@thinkaloud_bot"))
    for fields in UNREADABLE if in_group else ():
        mel.say("", chat, **fields)
    for service in ({"pinned_message": status.json()}, {"gift": {"changed": "shape"}}):
        mel.say("", reply_to=status, **service)
    for service in UNKNOWN_SERVICE:
        mel.say("", reply_to=status, **{service: {}})
    await world.idle()
    assert ["not this" in text for text in chat.texts[1:]] == [True] * len(sent)
    assert not world.model.requests


async def test_an_unknown_command_gets_a_reply_only_if_it_is_meant_for_this_bot(world):
    group = world.group(bot="administrator")
    await world.start()
    texts = ("/weather@thinkaloud_bot", "/weather", "/weather@other_bot @thinkaloud_bot")
    sent = [world.member.say(text, group) for text in texts]
    await world.idle()
    assert group.sent == [sent[0].reply] and "do not know that command" in group.last.text


async def test_a_video_is_heard_and_a_still_sticker_or_a_picture_in_a_file_is_seen(world):
    await world.start(TRANSCRIBE_MODEL="ears")
    world.model.respond = lambda request: "Fine."
    world.member.send("video", samples.ogg("Mind the gap"), caption="Meaning?")
    world.member.send("sticker", samples.jpeg())
    world.member.send("document", samples.jpeg(), name="scan.jpg")
    await world.idle()
    video, sticker, file = (request.messages[-1] for request in world.model.requests)
    assert "Mind the gap" in video.text and "👍" in sticker.text and (sticker.images, file.images) == (1, 1)


async def test_a_reply_to_another_chat_or_topic_brings_its_author_file_and_place(world):
    forum, mel, bob = world.group(forum=True), world.member, world.telegram.person("Bob")
    await world.start()
    here, there = forum.create_topic("Here"), forum.create_topic("There")
    file = bob.send("document", NOTES, forum, caption="For you", topic=there)
    asked = await told(world, mel, "/ask@thinkaloud_bot Code?", forum, reply_to=file, topic=here)
    assert "7341" in asked and "[In reply to Bob, in another chat or topic: For you]\nCode?" in asked
    spot = bob.send_location(59.91, 10.75, forum)
    assert "59.9100, 10.7500" in await told(world, mel, "Where?", mel.chat, reply_to=spot)
    world.telegram.privacy = False
    mel.say("See what it told me", forum, reply_to=mel.chat.last)
    await world.idle()
    assert len(forum.sent) == 1


@pytest.mark.parametrize("version", [(10, 0), (10, 5)])
async def test_the_bot_answers_to_each_of_its_usernames(world, version):
    world.telegram.version, world.telegram.other_usernames = version, ["Ponder_bot"]
    group = world.group(bot="administrator")
    await world.start()
    for text in ("/ask@ponder_bot why?", "@PONDER_bot why?"):
        assert await told(world, world.member, text, group) == "Mel: why?"
    for text in ("/ask@other_bot why?", "@other_bot why?"):
        world.member.say(text, group)
    await world.idle()
    assert (len(group.sent), len(world.telegram.calls_to("getChat"))) == (2, version < (10, 5))


@pytest.mark.parametrize(
    "fault", [{"code": 504}, {"code": None}, {"code": 400, "description": FILE_UNAVAILABLE}]
)
async def test_a_file_is_asked_for_a_few_times_and_then_the_chat_goes_on(world, fault):
    await world.start()
    world.telegram.fail("getFile", 2, **fault)
    world.model.script("7341.")
    first = world.member.send("document", NOTES)
    await world.idle()
    world.telegram.fail("getFile", when=lambda call: True, **fault)
    second = world.member.send("document", NOTES, caption="And this?")
    await request_for(world, world.member)
    assert first.reply.text == "7341." and "send it again" in second.reply.text


async def test_a_file_outlasts_an_outage_of_all_telegram(world):
    await world.start()
    world.telegram.fail("getFile", 3, code=502)
    world.telegram.fail("getMe", code=502)
    world.model.script("7341.")
    file = world.member.send("document", NOTES)
    await world.idle()
    assert file.reply.text == "7341."


async def test_an_own_server_that_serves_no_files_is_named_as_the_cause(world, caplog):
    world.telegram.self_host()
    await world.start()
    file = world.member.send("document", NOTES)
    await world.idle()
    assert "--local" in file.reply.text and "send it again" not in file.reply.text
    assert "--local" in caplog.text
    world.telegram.self_host(world.folder)
    world.model.script("7341.")
    assert (await world.ask(world.member, "/retry")).text == "7341."
