"""Every feature, in the order of /help and of their hooks."""

from bot.features import (
    admission,
    chat_log,
    chats,
    erasure,
    files,
    guests,
    help,
    history,
    memory,
    reloading,
    reminders,
    search,
    sending,
    settings,
    sign_in,
    spending,
    summaries,
)

FEATURES = [
    history.FEATURE,
    erasure.FEATURE,  # before admission, which turns away whoever is left
    summaries.FEATURE,
    chats.FEATURE,
    search.FEATURE,
    files.FEATURE,
    sending.FEATURE,
    memory.FEATURE,
    reminders.FEATURE,
    settings.FEATURE,
    reloading.FEATURE,
    sign_in.FEATURE,
    chat_log.FEATURE,
    guests.FEATURE,
    spending.FEATURE,
    admission.FEATURE,
    help.FEATURE,
]
