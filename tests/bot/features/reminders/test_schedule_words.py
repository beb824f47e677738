import random
import re
from datetime import UTC, datetime
from functools import partial
from itertools import islice

import pytest
from cronsim import CronSim

from bot.features.reminders.schedule_words import in_words, worded
from bot.language import LANGUAGES, in_language


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 8 * * *", "every day at 08:00"),
        ("30 8,20 * * mon-fri", "on weekdays at 08:30 and 20:30"),
        ("0 9 * * 0,6,7", "on Saturdays and Sundays at 09:00"),
        ("0 * * * *", "every hour"),
        ("0 */3 * * *", "every 3 hours"),
        ("0 */5 * * *", "every day at 00:00, 05:00, 10:00, 15:00 and 20:00"),
        ("*/15 * * * *", "every 15 minutes"),
        ("*/25 * * * 1", "every hour at :00, :25 and :50, on Mondays"),
        ("*/30 9-12,14-17 * * *", "every 30 minutes (09:00–12:30 and 14:00–17:30)"),
        ("0 8 1-3,15,l * *", "on day 1–3 and 15 of the month and on the last day of the month at 08:00"),
        ("0 8 lw * *", "on the last weekday of the month at 08:00"),
        ("0 8 * * 1#2,5l", "on the second Monday of the month and on the last Friday of the month at 08:00"),
        ("0 8 13 * 5", "on day 13 of the month, and also on Fridays at 08:00"),
        ("0 8 */15 * 5", "on day 1, 16 and 31 of the month, but only on Fridays at 08:00"),
        ("0 8 13 * 0-6", "every day at 08:00"),
        ("0 8 * jan,jul *", "every day, only in January and July at 08:00"),
        ("in 1 day and 2 hours", "in 1 day and 2 hours"),
        ("0 8 * * 1#2/2", "0 8 * * 1#2/2"),
    ],
)
def test_a_schedule_in_words(cron, words):
    assert in_words(cron) == words
    given = {"text": cron, "when": cron}
    assert worded(given) == {"text": cron, "when": words}


def test_russian_and_chinese():
    assert [in_language(code, lambda: in_words("0 8 * 3 3#2,0")) for code in ("ru", "zh")] == [
        "по воскресеньям и по вторым средам месяца, только в марте в 08:00",
        "每周日和每月第二个周三（仅限3月） 08:00",
    ]


def test_no_cron_shows_through_and_schedules_that_differ_read_differently():
    fields = [
        ["0", "5", "*/20", "5/20", "*/25", "0,30", "10-50/20"],
        ["*", "8", "*/2", "1-23/2", "9-17", "8,20", "0-3,22"],
        ["*", "*", "1", "1-31", "*/2", "l", "lw", "1-7", "1,l"],
        ["*", "*", "2", "*/3", "jun-aug"],
        ["*", "*", "1-5", "0", "7", "0-6", "*/2", "5l", "1#1", "sat,sun"],
    ]
    chance, meanings = random.Random(1), {}
    for _ in range(600):
        cron = " ".join(map(chance.choice, fields))
        times = list(islice(CronSim(cron, datetime(2030, 1, 1, tzinfo=UTC)), 80))
        for code in LANGUAGES:
            words = in_language(code, partial(in_words, cron))
            assert not re.search(r"[*/#{}]" if code == "en" else r"[*/#{}a-z]", words), cron
            assert meanings.setdefault(words, times) == times, cron
