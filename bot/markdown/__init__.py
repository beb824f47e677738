"""A model's Markdown as Telegram's text and entities. Pure."""
