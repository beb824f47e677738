"""The length of a text in tokens. It imports nothing, since each file's reader loads it afresh."""


def tokens(text: str) -> int:
    """An estimate that errs high for any script that the model knows well. Digits can cost a token each."""
    data = text.encode()
    others = len(data.translate(None, b"0123456789"))
    return others // 3 + len(data) - others


def fewest_tokens(text: str) -> int:
    """The least that `tokens` gives for a text of that length."""
    return len(text) // 3


def clip(text: str, limit: int) -> str:
    keep = len(text)
    while keep and (cost := tokens(text[:keep])) > max(limit, 0):
        keep = max(0, keep * limit // cost)
    return text if keep == len(text) else f"{text[:keep]}\n[clipped: {len(text) - keep} more characters]"
