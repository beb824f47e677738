"""The commands, buttons and jobs of asking. They are declared as a feature's are, but are always there."""

from agent.tools.ask_user import ask_user
from bot.ask import Ask, Decide
from bot.erasures import Erasure
from bot.feature import Feature, Storage, Switch
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Incoming
from bot.language import t
from bot.policy.access import Caller, Role
from bot.questions import (
    admit,
    checksums,
    continuing,
    edit,
    messages,
    private_forms,
    retry,
    series,
    stop,
    waits,
    work,
)
from bot.run.surface import RICH
from bot.store import questions
from bot.store.database import Database
from bot.store.ops import Write
from bot.store.private_forms import KEYS as FORM_KEYS


def _describe_rich(caller: Caller) -> str:
    if caller.options.is_on(RICH):
        return t("Answers come as rich messages, with real tables, headings and maths. Old apps show none.")
    return t("Answers come as plain messages.")


async def _intercept(incoming: Incoming) -> bool:
    return await checksums.note(incoming) or await private_forms.take_from_a_stranger(incoming)


async def _erase(database: Database, erasure: Erasure) -> list[Write]:
    writes = [*await series.erase(database, erasure), *await checksums.erase(database, erasure)]
    if erasure.reach == "person":
        for ask in await database.read(questions.stale(erasure.place)):
            if ask.author.id == erasure.person:
                writes.append(questions.drop_stale(erasure.place, ask.run))
    return writes


QUESTIONS = Feature(
    commands=[
        Command("ask", messages.on_command, "Ask a question", "QUESTION", menu=Role.MEMBER, asks=True),
        Command("retry", retry.on_command, "Answer the last question again", menu=Role.MEMBER),
        Command("stop", stop.on_command, "Stop the question that is running", menu=Role.MEMBER),
    ],
    buttons=[
        OnPress(r"revive:([\w-]+)", admit.revive),
        OnPress(r"continue:([\w-]+)", continuing.on_press),
        OnPress(r"stop:([\w-]+)", stop.on_press),
        OnPress(r"(approve|allow|refuse):([\w-]+):([0-9]+)", waits.on_verdict),
        OnPress(r"choose:([\w-]+):([0-9]+):([0-9]+)", waits.on_choice),
        OnPress(r"form:([\w-]+):(again|decline)", private_forms.on_group_press),
        OnPress(r"fill:(-[0-9]+):([0-9]+):([\w-]+):([0-9]+):([0-9]+)", private_forms.on_press, right=None),
    ],
    switches=[Switch(RICH, lambda: t("Rich messages"), _describe_rich)],
    tools=[ask_user],
    jobs={Ask: work.answer, Decide: work.decide},
    updates=UpdateHooks(
        intercept=_intercept,
        on_message=messages.on_message,
        on_update={"edited_message": edit.on_update},
    ),
    storage=Storage(
        keys={
            "held:CONV": "questions that were too old to answer unasked; 100, for 7 days",
            "series:CONV": "how each person's latest question may go on; an hour after the last",
            "albums:CONV": "files whose caption may be yet to come; 100, 10 minutes after the last",
            "post_files:CONV": "the question with which each channel post's file was read; 7 days",
            "said:CONV": f"a checksum of each question, to tell an edit by; {checksums.MAX_KEPT}, for 2 days",
            "erased:HASH": "the time of an erasure, so that no edit of an older message undoes it; 2 days",
            **FORM_KEYS,
            checksums.UPGRADED: "when data that had no such checksums was migrated; 2 days",
        },
        erase=_erase,
    ),
)
