"""The asks, runs and jobs of formats 1 and 2 load as today's."""

import json

import pytest

from bot import intents
from bot.ask import Destination, RefusedAsk
from bot.chat import MessageRef
from bot.features import guests
from bot.features.reminders import checks
from bot.jobs import load_job
from bot.records import load
from bot.run import state, unattended
from bot.store.migrations import records
from tests.stories.make_sample import SAMPLES


def run_at_work(number):
    keys = json.loads((SAMPLES / f"format-{number}.json").read_bytes())["keys"]
    runs = [json.loads(word) for key in keys for word in key["words"] if word.startswith('{"ask":')]
    return next(run for run in runs if run["ask"]["author"]["name"] == "Gus")


def old_ask(**flags):
    return run_at_work(2)["ask"] | {"kind": "ask"} | flags


def migrated(job, origin=None):
    new = records.new_job(job, origin)
    assert records.new_job(new, origin) == new
    return load_job(json.dumps(new))


@pytest.mark.parametrize(
    ("flags", "intent"),
    [
        ({"more_until": 5}, intents.New(5)),
        ({"scheduled": True}, intents.Scheduled()),
        ({"retry": True}, intents.Retry()),
        ({"continues": "7"}, intents.Continue("7")),
        ({"edits": 2, "message_id": 2}, intents.Edit()),
        ({"series": "7", "more_until": 5}, intents.Part("7", 5)),
        ({"series": "7", "edits": 1, "message_id": 2}, intents.Part("7", completes=1)),
        ({"edits": 1, "message_id": 2}, intents.Part("", completes=1)),
        ({"steers": "7"}, intents.Remark("7")),
        ({"steers": "7", "answers": 2}, intents.Answer("7", 2)),
    ],
)
def test_an_asks_flags_become_its_intent(flags, intent):
    ask = migrated(old_ask(**flags))
    assert ask.intent == intent and ask.content.text == "What is 2 to the 10th?"


def test_a_target_becomes_a_destination():
    assert migrated(old_ask(surface="guest", target="12")).destination == Destination("guest", "12")
    assert migrated(old_ask(surface="watch", target="12")).destination == Destination("watch", topic=12)


def test_the_file_of_a_channels_post_is_marked():
    files = [{"file_id": "a", "name": "a", "message_id": 4}, {"file_id": "b", "name": "b", "message_id": 42}]
    ask = migrated(old_ask(text="[With the file of the channel's post 42]\nWhy?", attachments=files))
    assert [item.of_a_post for item in ask.content.attachments] == [False, True]


def test_asks_inside_other_records_are_migrated():
    ask = old_ask(refusal={"address": 1, "id": 2})
    new = migrated(ask)
    assert load(RefusedAsk, json.dumps(records.new_refused(ask))) == RefusedAsk(new, MessageRef(1, 2))
    assert migrated({"kind": "visit", "ask": ask, "query": "q"}) == guests.Visit(new, "q")
    retell = {"kind": "retell", "place": ask["place"], "author": ask["author"], "question": {"text": "?"}}
    assert migrated(retell | {"news": "!", "ask": ask}).ask == new
    assert migrated(retell | {"news": "!", "ask": None}).ask is None


def test_a_watchers_check_gets_its_origin():
    job = migrated({"kind": "check", "place": old_ask()["place"], "watcher": "a"}, {"topic": 3, "author": 4})
    assert isinstance(job, checks.Check) and job.origin == unattended.Origin(3, 4)


def test_a_run_keeps_its_reservation_and_loses_the_remarks_in_its_heading():
    old = run_at_work(2) | {"heading": "🎙 Hello\n↪️ And more …"}
    run = load(state.Run, json.dumps(records.new_run(old, "7")))
    assert run.heading == "🎙 Hello" and run.reservation.amounts == old["hold"]["amounts"] != {}


@pytest.mark.parametrize(
    ("flags", "phase"),
    [
        ({}, state.Working()),
        ({"unread": True}, state.Reading()),
        ({"seconds": 2, "delivered": 1, "apart": True}, state.Delivering(state.Done(), 2, True, "", 1)),
        ({"seconds": 2, "done": True, "may_continue": True}, state.Done(may_continue=True)),
        ({"seconds": 2, "done": True, "waiting_for": "pay"}, state.Waiting("pay", False, 2, 99)),
        ({"ending": "expired"}, state.Waiting("", False, 0, 99)),
    ],
)
def test_a_run_of_format_1_has_its_phase(flags, phase):
    run = run_at_work(1) | flags
    run["ask"] |= flags
    assert load(state.Run, json.dumps(records.new_run(records.as_format_2(run, 99), "7"))).phase == phase
