"""Every feature, in the order of /help and of their hooks."""

from bot.features import (
    admission,
    asking,
    chat_log,
    erasure,
    files,
    help,
    history,
    memory,
    reminders,
    settings,
    spending,
    stopping,
    summaries,
)

FEATURES = [
    asking.FEATURE,
    stopping.FEATURE,
    history.FEATURE,
    erasure.FEATURE,  # before admission, which turns away whoever is left
    summaries.FEATURE,
    files.FEATURE,
    memory.FEATURE,
    reminders.FEATURE,
    settings.FEATURE,
    chat_log.FEATURE,
    spending.FEATURE,
    admission.FEATURE,
    help.FEATURE,
]
