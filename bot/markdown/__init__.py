"""Renders a model's Markdown for Telegram, with no I/O.

`plain.render` gives text and entities, and `rich.render_rich` gives a rich message.
"""
