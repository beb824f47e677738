"""What people do. An action gets the scene, and the spot of whoever is next; its weight says how often.

An action brings about what it needs, so that it works in any state, and gives up if the bot will not have it.
"""

import re
import time
from dataclasses import replace

from bot.features.chats import ON_A_PAGE
from bot.features.reminders.checks import MAX_FAILURES
from bot.store.queue import DAY
from tests.fakes.mcp_oauth import consent, running_oauth_mcp
from tests.random_use.record import AskedAgain, Event, Interruption, Spot
from tests.random_use.scene import PATIENCE_SECONDS
from tests.random_use.services import ORDER, VERBS
from tests.stories.world import eventually

ACTIONS = {}
EFFECTS = ["buy", "buy", "post", "ship"]


def action(weight):
    def register(function):
        ACTIONS[function] = weight
        return function

    return register


# Shared steps


def order(scene, spot, verb=None, slow=None):
    verb = verb or scene.rng.choice(scene.rng.choice([VERBS, EFFECTS]))
    slow = scene.rng.random() < 0.3 if slow is None else slow
    return f"{verb} {scene.record.new_words(spot, slow=slow).mark}"


def put(scene, spot, verb=None, slow=None, **options):
    return scene.say(spot, f"/ask {order(scene, spot, verb, slow)}", **options)


def own_questions(scene, spot):
    """Those that Telegram lets the person edit, newest first."""
    messages = [sent.message for sent in reversed(scene.record.sent) if sent.spot == spot]
    return [m for m in messages if ORDER.search(m.text) and m.date > time.time() - 2 * DAY]


def is_erased(scene, message):
    return not scene.record.erased.isdisjoint(scene.record.words_of(message))


async def offered(scene, spot, pattern, verb):
    """A message with such a button, and its data. If there is none, a question brings one about."""
    await scene.settle()
    if found := scene.button(spot, pattern):
        return found
    put(scene, spot, verb)
    return await scene.until(lambda: scene.button(spot, pattern))


async def at_work(scene, spot):
    """A question of the person's whose run waits for something slow, and whose card is shown; or None."""

    def held():
        waiting = [words.message for words, _ in scene.services.held if words.spot == spot]
        return next((m for m in waiting if m.reply and "Stop" in m.reply.buttons), None)

    await scene.settle()
    if not held():
        question = put(scene, spot, scene.rng.choice(EFFECTS), slow=True)
        if await scene.until(lambda: any(words.message is question for words, _ in scene.services.held)):
            await scene.glance(held, PATIENCE_SECONDS)
    return held()


async def set_up(scene, spot, verb):
    """Ask, and approve the call if the bot wants that."""
    question = put(scene, spot, verb)
    await scene.finish()
    if found := scene.button(spot, "approve:.*", question.versions[0].time):
        scene.press(spot, *found)
        await scene.finish()


def attach(scene, spot, kind):
    """A file's name and text. A long one is not put into its question whole."""
    mark = scene.record.new_words(spot, kind).mark
    return f"file{len(scene.record.words)}.txt", f"The contents: {mark}.\n" * scene.rng.choice([1, 1, 1, 600])


async def says(scene, spot, text, since):
    """Whether the bot comes to say so."""
    return await scene.until(
        lambda: any(text in m.text and m.versions[-1].time > since for m in scene.seen(spot))
    )


async def erase(scene, spot, takes, command, *patterns):
    """`takes` says of which words no trace may be left. The buttons lead to the confirmation."""
    taken = [words for words in scene.record.words.values() if takes(words)]
    if await scene.walk(spot, command, *patterns, r"forget:(?!no).*"):
        ended = await says(scene, spot, "I have deleted", scene.record.presses[-1].time)
        assert ended, "The erasure did not end."
        await scene.note_erasure(taken)


def said_in(spot):
    """But for a forum's pins, which belong to all its topics."""
    return lambda w: w.spot.conversation == spot.conversation and not (w.kind == "pin" and spot.chat.forum)


# Asking


@action(20)
async def ask(scene, spot):
    put(scene, spot)


@action(6)
async def ask_and_move_on(scene, spot):
    """With no pause between the two, so that they race."""
    put(scene, spot)
    await scene.rng.choice([ask, edit, retry, send_stop, write_on, press_any_button])(scene, spot)


@action(4)
async def write_on(scene, spot):
    """In private, this is a question, a remark or a typed answer. In a group it is for the log."""
    scene.say(spot, order(scene, spot), expect_ending=bool(spot.chat.person))


@action(2)
async def ask_as_a_guest(scene, spot):
    spot = Spot(spot.person, spot.person.chat_with(scene.friend))
    scene.say(spot, f"@{scene.telegram.username} {order(scene, spot)}")


@action(1)
async def ask_while_the_bot_was_away(scene, spot):
    question = put(scene, spot, date=int(time.time()) - 7200)
    if found := await scene.until(lambda: scene.button(spot, "revive:.*", question.versions[0].time)):
        scene.press(spot, *found)


@action(8)
async def let_a_slow_request_end(scene, spot):
    if scene.services.held:
        scene.services.let_go(scene.rng.randrange(len(scene.services.held)))


# Asking again, adding and stopping


@action(7)
async def edit(scene, spot):
    """To other words, or to the same with one more. Nobody who wants a text erased sends it again."""
    if questions := [m for m in own_questions(scene, spot)[:3] if not is_erased(scene, m)]:
        message = scene.rng.choice([questions[0], questions[0], questions[-1]])
        other = ORDER.sub(order(scene, spot), message.text)
        scene.edit(message, scene.rng.choice([other, f"{message.text} please"]))
        scene.record.asked_again.append(AskedAgain(spot, message))


@action(4)
async def edit_nothing(scene, spot):
    """Telegram reports such edits by itself, also of what has been erased."""
    if questions := own_questions(scene, spot)[:3]:
        message = scene.rng.choice(questions)
        scene.edit(message, message.text)


@action(7)
async def retry(scene, spot):
    scene.say(spot, "/retry")
    scene.record.asked_again.append(AskedAgain(spot))


@action(2)
async def press_continue(scene, spot):
    if found := await offered(scene, spot, "continue:.*", "count"):
        scene.press(spot, *found)


@action(6)
async def remark(scene, spot):
    if not (question := await at_work(scene, spot)) or is_erased(scene, question):
        return
    card, earlier = question.reply, scene.record.words_of(question)
    message = scene.say(spot, order(scene, spot), reply_to=None if spot.chat.person else card)
    if await scene.glance(lambda: message.text in card.text):
        [words] = scene.record.words_of(message)
        scene.record.remarks.append(Interruption(question, earlier, words))


@action(5)
async def stop(scene, spot):
    if scene.rng.random() < 0.5:
        await remark(scene, spot)
    if not (question := await at_work(scene, spot)):
        return
    card = question.reply
    press = scene.press(spot, card, card.versions[-1].pressable[0]["callback_data"])
    remarks = [each.remark for each in scene.record.remarks if each.question is question]
    await scene.settle()
    if press.text == "Stopped.":
        scene.record.stops.append(Interruption(question, scene.record.words_of(question) + remarks))


@action(2)
async def send_stop(scene, spot):
    scene.say(spot, "/stop", expect_ending=False)


# Buttons of a run


@action(7)
async def decide_on_a_call(scene, spot):
    verdict = scene.rng.choice(["approve", "approve", "allow", "refuse"])
    if found := await offered(scene, spot, rf"{verdict}:.*:\d+", "ship"):
        scene.press(spot, *found)
        if not spot.chat.person:  # some calls take a bot admin, and only the first press may count
            scene.press(replace(spot, person=scene.admin), *found)


@action(3)
async def choose(scene, spot):
    if found := await offered(scene, spot, "choose:.*", "pick"):
        scene.press(spot, *found)


@action(2)
async def fill_in_a_form(scene, spot):
    """In a group, whose form comes in private, and then where the person is."""
    in_private = Spot(spot.person, spot.person.chat)
    in_a_group = Spot(spot.person, scene.team)
    if found := await offered(scene, in_a_group, "form:.*:again", "book"):
        scene.press(in_a_group, *found)
    await scene.until(lambda: False)
    put(scene, spot, "book")
    while True:
        await scene.until(lambda: False)
        found = scene.button(in_private, "(fill|choose):.*")
        if not found or sum(press.data == found[1] for press in scene.record.presses):
            return
        scene.press(in_private, *found)


@action(4)
async def press_any_button(scene, spot):
    """Of any run, and perhaps one that is no longer shown."""
    buttons = [
        (message, button["callback_data"])
        for message in scene.seen(spot)[:4]
        for version in message.versions
        for button in version.pressable
        if re.fullmatch(r"(stop|continue|revive|reopen):.*|.*:\d+:\d+", button["callback_data"])
    ]
    if buttons:
        scene.press(spot, *scene.rng.choice(buttons))


# Files, memories and earlier conversations


@action(3)
async def send_a_file(scene, spot):
    put(scene, spot, file=attach(scene, spot, "file"))


@action(1)
async def pin_a_file(scene, spot):
    spot = scene.in_charge(spot)
    scene.say(spot, "/pin", file=attach(scene, spot, "pin"))


@action(2)
async def delete_a_file(scene, spot):
    name, body = file = attach(scene, spot, "file")
    put(scene, spot, "chat", file=file)
    await delete_from_files(scene, spot, name, body)


@action(0.7)
async def let_code_copy_a_file_and_delete_that(scene, spot):
    """In a group, it is anyone's question that copies it."""
    name, body = file = attach(scene, spot, "file")
    put(scene, spot, "copy", file=file)
    put(scene, replace(spot, person=spot.chat.person or scene.rng.choice(scene.people)), "copy")
    if scene.rng.random() < 0.5:  # otherwise it is left to some other erasure
        await delete_from_files(scene, spot, name, body)


async def delete_from_files(scene, spot, name, body):
    await scene.finish()
    command = scene.say(spot, "/files")
    if not (found := await scene.until(lambda: scene.button(spot, "unfile:.*", command.versions[0].time))):
        return
    listing = found[0]
    for line, button in zip(listing.text.splitlines(), listing.versions[-1].pressable, strict=False):
        if line.endswith(name):
            scene.press(spot, listing, button["callback_data"])
            await scene.finish()
            await scene.note_erasure(scene.record.words_in(body))


@action(1)
async def delete_a_memory(scene, spot):
    await set_up(scene, spot, "note")
    await scene.walk(spot, "/memory", "unremember:.*")


@action(2)
async def search(scene, spot):
    put(scene, spot, "search")


@action(2)
async def start_anew(scene, spot):
    files = [words for words in scene.record.words.values() if words.spot == spot and words.kind == "file"]
    files = [words for words in files if words not in scene.record.erased]
    scene.say(spot, scene.rng.choice(["/new", "/reset"]))
    if files:
        await scene.finish()
        await scene.note_erasure(files)


@action(1)
async def reopen_a_conversation(scene, spot):
    await scene.walk(spot, "/chats", "reopen:.*")


@action(0.1)
async def page_through_many_conversations(scene, spot):
    for _ in range(ON_A_PAGE + 1):
        put(scene, spot, "chat", slow=False)
        scene.say(spot, "/new")
    await scene.finish()
    await scene.walk(spot, "/chats", "chats:.*", "reopen:.*")


@action(1)
async def listen(scene, spot):
    scene.say(Spot(scene.group_admin, scene.team), scene.rng.choice(["/listen on"] * 3 + ["/listen off"]))


# Timers


@action(3)
async def set_a_timer(scene, spot):
    await set_up(scene, spot, scene.rng.choice(["remind", "nag", "schedule", "watch", "watch"]))


@action(5)
async def let_time_pass(scene, spot):
    """Every reminder falls due, and half the time every wait for a person expires too."""
    redis, prefix = scene.world.redis, scene.world.prefix
    kinds = scene.rng.choice([("reminder:",), ("reminder:", "approval:")])
    if scene.services.price:
        scene.services.price += scene.rng.choice([0, 1, 1])
    scene.record.timers_moved.append(Event())
    for lane in await redis.zrange(f"{prefix}chores:due", 0, -1):
        if lane.startswith(kinds):
            await redis.zadd(f"{prefix}chores:due", {lane: 0}, xx=True)
    await redis.xadd(f"{prefix}signals", {"name": "chores"})


@action(1)
async def cancel_a_reminder(scene, spot):
    await set_up(scene, spot, "nag")
    await scene.walk(spot, "/reminders", "unremind:.*")


@action(0.2)
async def resume_a_watcher_that_failed(scene, spot):
    await set_up(scene, spot, "watch")
    price, scene.services.price = scene.services.price, None
    for _ in range(MAX_FAILURES):
        await let_time_pass(scene, spot)
        await scene.finish()
    scene.services.price = price
    await scene.walk(spot, "/reminders", "rewatch:.*")


# Erasing


@action(2)
async def forget_the_conversation(scene, spot):
    await erase(scene, scene.in_charge(spot), said_in(spot), "/forget")


@action(1.5)
async def forget_a_person(scene, spot):
    person = spot.person
    await erase(scene, scene.as_admin, lambda words: words.spot.person is person, f"/forget {person.id}")


@action(0.4)
async def forget_a_group(scene, spot):
    group = scene.rng.choice([scene.team, scene.forum])
    await erase(scene, scene.as_admin, lambda words: words.spot.chat is group, f"/forget {group.id}")


@action(0.4)
async def forget_a_topic_from_general(scene, spot):
    general = Spot(scene.group_admin, scene.forum)
    topic = replace(general, topic=scene.rng.choice(scene.topics[1:]))
    put(scene, topic, slow=False)
    await scene.settle()
    await erase(scene, general, said_in(topic), "/forget", "forget_topics:0", f"forget_topic:{topic.topic}")


@action(0.2)
async def forget_the_whole_forum(scene, spot):
    general = Spot(scene.group_admin, scene.forum)
    put(scene, replace(general, topic=scene.topics[1]), slow=False)
    await scene.settle()
    await erase(scene, general, lambda words: words.spot.chat is scene.forum, "/forget", "forget_group")


@action(0.4)
async def stay_away_until_retention_deletes(scene, spot):
    """It looks at each start, and leaves pins, memories and reminders."""
    spot = Spot(spot.person, spot.person.chat)
    put(scene, spot, "chat")  # so that no run waits
    await scene.finish()
    kept = {call.words for call in scene.record.calls if call.tool in ("remember", "set_reminder")}
    said = [w for w in scene.record.words.values() if w.spot == spot and w.kind != "pin" and w not in kept]
    redis, key = scene.world.redis, f"{scene.world.prefix}conversation:{spot.chat.id}:0"
    await redis.hset(key, "active", 1)
    for message in spot.chat.messages.values():
        message.date -= 31 * DAY
    await kill_the_bot(scene, spot)
    await scene.settle()

    async def deleted():
        return not await redis.exists(key)

    await eventually(deleted, PATIENCE_SECONDS)
    await scene.finish()
    await scene.note_erasure(said)


@action(0.3)
async def think_better_of_forgetting(scene, spot):
    await scene.walk(scene.in_charge(spot), "/forget", "forget:no")


# Looking and setting


@action(1)
async def look_things_up(scene, spot):
    for command in ("/status", "/usage", "/help", "/start", "/stats", "/quota", "/tools", "/timezone"):
        scene.say(spot, command)


@action(1)
async def take_a_copy(scene, spot):
    for command in ("/trace", "/export"):
        scene.say(scene.in_charge(spot), command)


@action(1)
async def change_a_setting(scene, spot):
    page = scene.rng.choice(["model", "thinking"])
    await scene.walk(scene.in_charge(spot), "/settings", f"menu:.:{page}", f"set:.:{page}:.*")


@action(0.3)
async def change_the_time_zone(scene, spot):
    scene.say(scene.in_charge(spot), f"/timezone {scene.rng.choice(['Asia/Tokyo', 'Europe/Oslo'])}")


@action(0.3)
async def write_instructions(scene, spot):
    spot = scene.as_admin
    if await scene.walk(spot, "/settings", "menu:.:prompt", "write:."):
        await says(scene, spot, "Reply to this message", scene.record.presses[-1].time)
        request = next(m for m in scene.seen(spot) if "Reply to this message" in m.text)
        scene.say(spot, "Be brief.", reply_to=request)


@action(0.3)
async def switch_a_tool(scene, spot):
    await scene.walk(scene.as_admin, "/tools calculator", "set:.:tool:.*=off", "set:.:tool:.*=on")


@action(0.3)
async def give_a_topic_its_own_setting(scene, spot):
    await scene.walk(Spot(scene.admin, scene.forum, scene.topics[1]), "/settings steps 3", "reset:home")


@action(0.3)
async def withdraw_a_model(scene, spot):
    await scene.walk(scene.as_admin, "/settings offers", "menu:o:model", "set:o:.*=off", "set:o:.*=on")


@action(0.3)
async def add_and_remove_a_model(scene, spot):
    await scene.walk(scene.as_admin, "/model openai:*third", "add:.*")
    await scene.finish()
    await scene.walk(scene.as_admin, "/model", "menu:.:model-more", "unadd:.*")
    await scene.walk(scene.as_admin, "/model", "menu:.:model-more", "models:.*")


# Admins


@action(0.5)
async def run_out_of_quota(scene, spot):
    scene.say(scene.as_admin, f"/quota {spot.person.id} 0")
    await scene.settle()
    put(scene, spot)
    await scene.settle()
    scene.say(scene.as_admin, f"/quota {spot.person.id} default")


@action(0.5)
async def shut_someone_out_for_a_while(scene, spot):
    scene.say(scene.as_admin, f"/deny {spot.person.id}")
    await scene.settle()
    await scene.rng.choice([let_time_pass, let_a_slow_request_end])(scene, spot)
    await scene.settle()
    scene.say(scene.as_admin, f"/allow {spot.person.id}")


@action(0.3)
async def ask_for_access(scene, spot):
    stranger = scene.telegram.person("Stan")
    await scene.walk(Spot(stranger, stranger.chat), "/start", "request")
    if found := await scene.until(lambda: scene.button(scene.as_admin, f"(allow|deny):{stranger.id}")):
        scene.press(scene.as_admin, *found)


@action(0.1)
async def sign_in_to_a_server(scene, spot):
    spot = scene.as_admin
    async with running_oauth_mcp() as (url, _):
        scene.offer_servers(orders=url)
        if await scene.walk(spot, "/reload", "signin:.*"):
            await scene.finish()
            if offer := next((m for m in scene.seen(spot) if url.removesuffix("/mcp") in m.text), None):
                scene.say(spot, await consent(offer.text.split()[-1]), expect_ending=False)
        scene.say(spot, "/signout orders")
        scene.say(spot, "/signin orders")
        await scene.finish()
        scene.offer_servers()
        scene.say(spot, "/reload")
        await scene.finish()


# Kills


@action(1.5)
async def kill_the_bot_soon(scene, spot):
    scene.kill_after(scene.rng.randint(1, 8))


@action(0.5)
async def kill_the_bot(scene, spot):
    await scene.settle()
    scene.kill()
