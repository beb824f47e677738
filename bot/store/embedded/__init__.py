"""The bot's own Redis server, and its files."""
