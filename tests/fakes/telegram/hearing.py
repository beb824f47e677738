"""Which messages Telegram passes to the bot."""

from .formatting import covered


def command_of(version):
    """The command that starts a text, and the username that it addresses. Either may be empty."""
    for entity in version.entities:
        if entity["type"] == "bot_command" and entity["offset"] == 0:
            name, _, addressee = covered(version.text, entity)[1:].partition("@")
            return name, addressee.lower()
    return "", ""


def hears(message):
    """Whether a bot that is in the chat gets this message."""
    chat, target, telegram = message.chat, message.target, message.chat.telegram
    bot = telegram.bot
    unrestricted = chat.person or not telegram.privacy or chat.status(bot) == "administrator"
    if message.receiver is bot or message.reached_bot or (unrestricted and not message.sender.is_bot):
        return True
    if target and target.sender.is_bot:  # a message goes to one bot only, and a reply decides which
        return target.sender is bot
    name, addressee = command_of(message.versions[-1])
    if name:
        return addressee in map(str.lower, telegram.usernames) if addressee else chat.last_bot is bot
    meant_for_bot = message.reply_to and message.reply_to.reached_bot and message.reply_to.text
    return bool(meant_for_bot) and not message.sender.is_bot


def summons(message):
    """Whether this message calls the bot as a guest into a chat that it is not in."""
    telegram = message.chat.telegram
    if not telegram.guest_mode or message.sender.is_bot:
        return False
    mentioned = {mention[1:].lower() for mention in message.styled("mention")}
    answers_bot = message.reply_to and message.reply_to.inline_id
    return bool(answers_bot or mentioned.intersection(map(str.lower, telegram.usernames)))
