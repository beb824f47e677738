"""What a group said while the bot was listening."""

import time
from datetime import datetime

from agent import Context, tool, window
from agent.documents.paging import page_tokens
from bot.store import notes
from bot.tools.scope import Scope


@tool(repeatable=True, trust="outside")
async def read_chat_log(context: Context, page: int = 1) -> str:
    """Read what people wrote in this group lately, to summarise it or find something. Page 1 is newest."""
    scope: Scope = context.env
    zone, now = scope.visitor.options.timezone, time.time()
    pages: list[list[str]] = []
    room = 0
    for heard in reversed(await scope.lease.database.read(notes.heard(scope.visitor.place))):
        if heard.at > now - notes.HEARD_SECONDS:
            line = f"[{datetime.fromtimestamp(heard.at, zone):%a %H:%M}] {heard.author}: {heard.text}"
            if room < window.tokens(line):
                pages.append([])
                room = page_tokens(context.room)
            pages[-1].append(line)
            room -= window.tokens(line)
    if not 1 <= page <= len(pages):
        return f"The log has {len(pages)} pages." if pages else "Nothing has been written here lately."
    heading = f"Page {page} of {len(pages)}. It is now {datetime.fromtimestamp(now, zone):%a %H:%M}."
    return "\n".join([heading, *reversed(pages[page - 1])])
