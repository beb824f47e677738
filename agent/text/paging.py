"""Text in pieces that suit the context."""

from agent.text.lengths import tokens

PAGE_TOKENS = 1_200  # a small context reads it in parts


def page_tokens(room: int) -> int:
    """Up to a quarter of the room. It goes by doublings, so a small change of room moves no page's bounds."""
    if 0 < room < PAGE_TOKENS * 5 // 3:  # or the request would cut off the page's end
        return PAGE_TOKENS // (2 if room > PAGE_TOKENS else 4)
    return PAGE_TOKENS << max(0, (room // 4 // PAGE_TOKENS).bit_length() - 1)


def split(text: str, limit: int = PAGE_TOKENS) -> list[str]:
    """Pages end at a line break, or failing that a space, where there is one in their second half."""
    pages, start = [], 0
    while page := text[start : start + 3 * limit]:
        while (cost := tokens(page)) > limit:
            page = page[: len(page) * limit // cost]
        if start + len(page) < len(text):
            half = len(page) // 2
            page = page[: page.rfind("\n", half) + 1 or page.rfind(" ", half) + 1 or None]
        pages.append(page)
        start += len(page)
    return pages
