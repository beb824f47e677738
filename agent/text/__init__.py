"""Small pure functions on text. They import nothing heavy."""


def well_formed(text: str) -> str:
    """Without lone surrogates, which JSON and terminals let in but which cannot be stored or sent."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
