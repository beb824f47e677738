"""What an older Bot API server lacks. It ignores a parameter that it does not know."""

NEWEST = (10, 5)
METHODS_SINCE = {
    "sendRichMessage": (10, 1),
    "editEphemeralMessageText": (10, 2),
    "editEphemeralMessageReplyMarkup": (10, 2),
    "deleteEphemeralMessage": (10, 2),
    "answerGuestQuery": (10, 0),
    "setMySettings": (10, 5),
}
FIELDS_SINCE = {
    "rich_message": (10, 1),
    "is_ephemeral": (10, 2),
    "ephemeral_message_id": (10, 2),
    "ephemeral_message_parameters": (10, 3),
}


def known(fields, version):
    """The fields that a server of this version reads."""
    if version >= NEWEST:
        return fields
    return {name: value for name, value in fields.items() if FIELDS_SINCE.get(name, ()) <= version}
