"""The bot's one answer in a chat that it is not in."""

from ..messages import Message, Version
from ..refusal import STALE_QUERY, Refusal
from ..versions import known

SECONDS_TO_ANSWER = 240  # four minutes are reported to work, and five not


def answerGuestQuery(telegram, params):
    version, query = _article(telegram, params.get("result")), str(params.get("guest_query_id"))
    question = telegram.guest_queries.pop(query, None)
    if not question or question.seconds_old > SECONDS_TO_ANSWER:
        raise Refusal(STALE_QUERY)
    caller = {"guest_bot_caller_user": question.sender.json()}
    if "sender_chat" in question.fields:
        caller = {"guest_bot_caller_chat": question.fields["sender_chat"]}
    answer = Message(question.chat, telegram.bot, version, reply_to=question, fields=caller)
    answer.inline_id = f"inline{next(telegram.ids)}"
    telegram.inline_messages[answer.inline_id] = answer
    answer.show(question)
    return {"inline_message_id": answer.inline_id}


def _article(telegram, result):
    if not isinstance(result, dict):
        raise Refusal("result isn't specified")
    if result.get("type") != "article":
        raise Refusal("this server takes articles only")
    for name in ("id", "title", "input_message_content"):
        if name not in result:
            raise Refusal(f"can't parse inline query result: Can't find field \"{name}\"")
    if not 1 <= len(str(result["id"]).encode()) <= 64:
        raise Refusal("RESULT_ID_INVALID")
    if not result["title"]:
        raise Refusal("ARTICLE_TITLE_EMPTY")
    content = known(result["input_message_content"], telegram.version)
    content = content | {"text": content.get("message_text"), "reply_markup": result.get("reply_markup")}
    return Version.requested(telegram, content, too_long="MESSAGE_TOO_LONG")
