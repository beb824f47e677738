"""Where updates come in. Each is stored before Telegram is told that we have it."""
