"""The length of a text in tokens. It imports nothing, since each file's reader loads it afresh."""


def tokens(text: str) -> int:
    """An estimate that errs high for any script that the model knows well. Digits can cost a token each."""
    data = text.encode()
    others = len(data.translate(None, b"0123456789"))
    return others // 3 + len(data) - others


def fewest_tokens(text: str) -> int:
    """The least that `tokens` gives for a text of that length."""
    return len(text) // 3


def fitting_chars(text: str, limit: int) -> int:
    """The length of a start of the text that takes no more than `limit` tokens."""
    keep = min(len(text), 3 * max(limit, 0) + 2)
    while keep and (cost := tokens(text[:keep])) > max(limit, 0):
        keep = max(0, keep * limit // cost)
    return keep


def clip(text: str, limit: int) -> str:
    keep = fitting_chars(text, limit)
    return text if keep == len(text) else f"{text[:keep]}\n[clipped: {len(text) - keep} more characters]"
