"""Where updates come in, are stored before Telegram is told that we have them, and are routed."""
