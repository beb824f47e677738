"""What must hold whenever the bot has finished its work. Each invariant yields a sentence for each breach."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from tests.random_use.services import SHOP_SAYS, SHOP_TOOLS

INVARIANTS = []
ANSWER = re.compile(r"^Answer [\d.]+ on \w+", re.M)  # the model gives none twice
# The card of a late answer keeps the steps. Further pages and timers go to a question's thread.
NO_ENDING = re.compile(r"\d+ steps? · |And so on|⏰|👁")
NOTE = re.compile(r"\[[A-Z][^\]\n]{8,}\]")  # a sentence in brackets, and not a source's date or page


def invariant(function):
    INVARIANTS.append(function)
    return function


def shown(scene):
    """But for a copy that the bot sent as it was killed, and so could not know of."""
    messages = (message for chat in scene.telegram.chats.values() for message in chat.shown)
    return [message for message in messages if message not in scene.record.unrecorded]


def is_trace(message):
    """Of a group's, the fuller copy comes in private, and replies to nothing."""
    return message.reply_to.text.startswith("/trace") if message.reply_to else message.text.startswith("❓")


def asked_again(scene, words, since):
    """How often a person has asked for more work that may be on these words."""
    record, here = scene.record, words.spot.conversation
    presses = [press for press in record.presses if press.data.startswith(("continue:", "revive:"))]
    return sum(each.spot.conversation == here and each.time > since for each in record.asked_again + presses)


@invariant
def every_message_ends_visibly(scene):
    for sent in scene.record.sent:
        message = sent.message
        later = [m for m in scene.seen(sent.spot) if m.versions[-1].time > message.versions[0].time]
        if any(not reply.deleted for reply in message.replies):
            continue
        if scene.record.words_of(message):
            ended = has_joined_a_question(scene, message, later)
        else:  # some commands' answers are no replies
            ended = any(not m.reply_to and not NO_ENDING.match(m.text) for m in later)
        if not ended:
            yield f"{message} in {message.chat} has no ending."


def has_joined_a_question(scene, message, later):
    """A remark or a typed answer ends with an earlier question of its writer's."""
    record, words = scene.record, set(scene.record.words_of(message))
    cards = [
        m for m in later if m.reply_to and m.reply_to.sender is message.sender and m.reply_to.id < message.id
    ]
    read = any(words.intersection(request.words) for request in record.requests)
    quoted = any(words.intersection(record.words_of(card)) for card in cards)
    # Stop may end a run before the model has read the answer that it asked for.
    answered = any("❓" in old.text for card in cards if card.text.startswith("⏹") for old in card.versions)
    return bool(cards) and (read or quoted or answered)


@invariant
def no_message_ends_twice(scene):
    visible, record = shown(scene), scene.record
    for answer, times in Counter(
        a for m in visible if not m.file for a in ANSWER.findall(m.text)[:1]
    ).items():
        if times > 1:
            yield f"{answer!r} is shown {times} times."
    for sent in record.sent:
        message = sent.message
        if words := record.words_of(message):
            endings = [m for m in message.replies if m in visible and not (m.file or NO_ENDING.match(m.text))]
            edits = sum(again.message is message for again in record.asked_again)
            presses = sum(
                each.data.startswith(("continue:", "revive:")) and each.press.message.reply_to is message
                for each in record.presses
            )
            if len(endings) > 1 + edits + presses:
                yield f"{words[0].mark} in {message.chat} has these endings: {endings}"


@invariant
def no_card_is_left_at_work(scene):
    for message in shown(scene):
        if "Stop" in message.buttons:
            yield f"{message} in {message.chat} still offers Stop."


@invariant
def no_effect_comes_twice_unless_a_person_approved_that(scene):
    effects = defaultdict(list)
    for effect in scene.record.effects:
        effects[effect.tool, effect.words.mark].append(effect.time)
    for (tool, mark), times in effects.items():
        on_its_card = [
            each for each in scene.record.presses if mark in each.version.text and each.was_offered
        ]
        for earlier, later in pairwise(times):
            approved = any(p.data.startswith("approve:") and earlier < p.time < later for p in on_its_card)
            # To allow a repeat is to allow all until that run ends, which its card shows.
            allowed = any(
                p.data.startswith("allow:") and times[0] < p.time < later < p.press.message.versions[-1].time
                for p in on_its_card
            )
            if not (approved or allowed):
                yield f"The shop did {tool} for {mark} again, and nobody had approved that."


@invariant
def no_file_or_reminder_comes_twice(scene):
    record, visible = scene.record, shown(scene)
    files = Counter(words for m in visible if m.file for words in record.words_in(m.file.name))
    for words, times in files.items():
        if times > 1 + asked_again(scene, words, words.time):
            yield f"The file on {words.mark} was sent {times} times."
    reminders = Counter(w for m in visible if m.text.startswith("⏰ Time for") for w in record.words_of(m))
    for words, times in reminders.items():
        once = sum(call.words is words and call.tool == "set_reminder" for call in record.calls)
        yearly = sum(moved.time > words.time for moved in record.timers_moved)
        if times > max(once, yearly):
            yield f"The reminder of {words.mark} came {times} times."


@invariant
def no_effect_begins_after_stop(scene):
    for stop in scene.record.stops:
        for effect in scene.record.effects:
            if effect.words in stop.words and effect.call.time > stop.time:
                here = effect.words.spot.conversation
                again = [each for each in scene.record.asked_again if each.spot.conversation == here]
                # A /retry may have waited behind the run that was stopped. An edit is part of that run.
                if not any(each.time > (stop.time if each.message else effect.words.time) for each in again):
                    yield f"The shop did {effect.tool} for {effect.words.mark} after Stop."


@invariant
def no_effect_begins_before_the_model_has_read_a_remark(scene):
    for remark in scene.record.remarks:
        for effect in scene.record.effects:
            request = effect.call.request
            unread = request.time < remark.time < effect.call.time and remark.remark not in request.words
            if unread and effect.words in remark.words:
                yield f"The shop did {effect.tool} for {effect.words.mark} despite {remark.remark.mark}."


@invariant
def nothing_crosses_between_chats(scene):
    record = scene.record
    for request in record.requests:
        if len({words.spot.chat for words in request.words}) > 1:
            yield f"One request held {[(words.mark, words.spot.chat) for words in request.words]}."
    # Whoever asks a group for its trace or its export gets the fuller copy in private.
    copies = {
        (sent.spot.chat, sent.spot.person.chat)
        for sent in record.sent
        if sent.message.text.startswith(("/trace", "/export"))
    }
    for chat in scene.telegram.chats.values():
        for message in chat.sent:
            is_copy = message.file or is_trace(message)
            for words in record.words_of(message):
                if words.spot.chat is not chat and not (is_copy and (words.spot.chat, chat) in copies):
                    yield f"{words.mark} of {words.spot} is in {message} in {chat}."


@invariant
def what_is_erased_leaves_no_trace(scene):
    record = scene.record
    for erasure in record.erasures:
        erased = set(erasure.words)
        for key, value in [*erasure.stored.items(), *scene.stored.items()]:
            for words in erased.intersection(record.words_in(f"{key} {value}")):
                yield f"{words.mark} of {words.spot} was erased, but is in {key}."
        for request in record.requests:
            for words in erased.intersection(request.words) if request.time > erasure.time else ():
                yield f"{words.mark} of {words.spot} was erased, but went to the model afterwards."


@invariant
def the_bot_never_counts_less_than_the_bill(scene):
    """For each stretch by itself, so that a high estimate in one hides nothing in another."""
    for before, after in pairwise(scene.record.bills):
        counted, billed = after.counted - before.counted, after.provider - before.provider
        if counted < billed:
            yield f"The provider billed {billed} millionths of a dollar, and the bot counted {counted}."


@invariant
def no_text_for_the_model_is_shown_to_a_person(scene):
    """That is all that the bot tells the model in brackets, or in the place of the shop's own words."""
    notes = set()
    for request in scene.record.requests:
        tools = {}
        for message in request.received.messages:
            tools.update(zip(message.calls, message.tools, strict=True))
            notes.update(NOTE.findall(message.text))
            if tools.get(message.answers) in SHOP_TOOLS:
                notes.update(line for line in message.text.splitlines() if SHOP_SAYS not in line)
    beginnings = {note[:40] for note in notes if note}  # a card clips what it shows
    for chat in scene.telegram.chats.values():
        messages = [m for m in chat.sent if not is_trace(m)]  # a trace is there to show what the model got
        for text in {version.text for message in messages for version in message.versions}:
            for note in beginnings:
                if note in text:
                    yield f"{note!r} was shown in {chat}: {text[:300]!r}"


@invariant
def nothing_goes_wrong_unseen(scene):
    for process in scene.processes:
        for error in re.findall(r"^(?:\S+ (?:ERROR|CRITICAL) |Traceback).*(?:\n\D.*)*", process.output, re.M):
            yield f"The log says: {error}"
    for refusal in scene.world.model.refusals:
        yield f"The provider refused a request: {refusal}"
