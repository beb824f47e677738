"""A Telegram bot that thinks aloud."""
