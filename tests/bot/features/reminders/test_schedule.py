from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.features.reminders.schedule import following, parse

OSLO = ZoneInfo("Europe/Oslo")
EVE_OF_SUMMER = datetime(2030, 3, 30, 18, 0, tzinfo=OSLO)  # the clocks go forward at 02:00 next day
EVE_OF_WINTER = datetime(2030, 10, 26, 18, 0, tzinfo=OSLO)


@pytest.mark.parametrize(
    ("when", "due"),
    [
        ("18:30", "03-30 18:30 +0100"),
        ("at 6:30 PM", "03-30 18:30 +0100"),
        ("12am", "03-31 00:00 +0100"),
        ("9:00", "03-31 09:00 +0200"),
        ("18:00", "03-31 18:00 +0200"),
        ("tomorrow at 19:00", "03-31 19:00 +0200"),
        ("2030-03-31 02:30", "03-31 03:30 +0200"),
        ("2030-05-17T09:00:00", "05-17 09:00 +0200"),
        ("in 90 minutes", "03-30 19:30 +0100"),
        ("in an hour", "03-30 19:00 +0100"),
        ("1h30m", "03-30 19:30 +0100"),
        ("in 1 hour and 5 mins", "03-30 19:05 +0100"),
        ("in 24 hours", "03-31 19:00 +0200"),
        ("in 1 day", "03-31 18:00 +0200"),
        ("0 8 * * MON-FRI", "04-01 08:00 +0200"),
    ],
)
def test_when_it_is_due(when, due):
    assert f"{parse(when, EVE_OF_SUMMER)[0]:%m-%d %H:%M %z}" == due


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("", "not understood"),
        ("in 2 months", "not understood"),
        ("8", "not understood"),
        ("some time next week maybe", "not understood"),
        ("0 0 31 2 *", "not understood"),
        ("25:00", "hour"),
        ("2030-02-30 09:00", "day"),
        ("today 17:00", "has passed"),
        ("in 0 minutes", "has passed"),
        ("in 999999 weeks", "five years"),
        ("* * * * *", "every 10 minutes"),
    ],
)
def test_a_time_that_cannot_be_used_is_explained(when, cause):
    with pytest.raises(ValueError, match=cause):
        parse(when, EVE_OF_SUMMER)


@pytest.mark.parametrize("now", [EVE_OF_SUMMER, EVE_OF_WINTER])
def test_a_daily_reminder_fires_once_on_the_night_that_the_clocks_change(now):
    first, cron = parse("30 2 * * *", now)
    second = following(cron, datetime.fromtimestamp(first.timestamp() + 1, OSLO))
    assert ((first.date() - now.date()).days, (second.date() - now.date()).days) == (1, 2)
    assert f"{second:%H:%M}" == "02:30"


def test_in_the_hour_that_comes_twice_the_next_time_is_still_ahead():
    now = datetime(2030, 10, 27, 2, 10, fold=1, tzinfo=OSLO)
    assert f"{following('30 2 * * *', now):%m-%d %H:%M}" == "10-28 02:30"
    assert f"{parse('30 2 * * *', now)[0]:%m-%d %H:%M}" == "10-28 02:30"
