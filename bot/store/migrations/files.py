"""Format 1 kept each document as one value, and the images of a conversation's one run as another.

They become files as format 3 lays them out. Like all that format 1 stored, they count toward no cap.
"""

import hashlib
import json
import time

from bot.store.migrations.histories import History
from bot.store.migrations.rewriter import Record, Rewriter, dumped, skipping_damage
from bot.store.ops import Words, as_dict
from bot.store.queue import DAY

KEPT_SECONDS = 7 * DAY
PIECE_CHARS = 1 << 16
ABOUT_CHARS = 200


async def move_documents(rewriter: Rewriter, history: History) -> None:
    conversation = history.conversation
    chat = int(conversation.partition(":")[0])
    index = f"documents:{conversation}"
    expiries = as_dict(await rewriter.read("ZRANGE", index, 0, -1, "WITHSCORES"))
    for name, expiry in expiries.items():
        key = f"document:{conversation}:{name}"
        stored = await rewriter.read("GET", key)
        if not stored:
            continue
        with skipping_damage(index):
            until = float(expiry) / 1000
            file = {"kind": "upload", "name": name, "digest": _digest(stored), "owner": chat, "until": until}
            if chat < 0:  # in a group, format 1 kept only the name of whoever asked
                file |= {"owner": 0, "owner_name": history.uploaders.get(repr(name), "")}
            await _keep(rewriter, conversation, file, _parts(json.loads(stored)), ("discard", key))
    await rewriter.write(("DEL", index))


async def move_images(rewriter: Rewriter, conversation: str, question: str, owner: int) -> None:
    """Those of the run whose question had no id."""
    file = {"kind": "photos", "name": question, "owner": owner, "until": time.time() + KEPT_SECONDS}
    old_key = f"images:{conversation}"
    images = await rewriter.read("GET", old_key)
    if images:
        file["digest"] = _digest(images)
        await _keep(rewriter, conversation, file, {"images": images}, ("discard", old_key))
    # If format 2 read them, they are a file already, but one that is named after the missing id.
    (listed,) = await rewriter.read_hashes(f"files:{conversation}")
    for key, stored in listed.items():
        nameless = json.loads(stored)
        if nameless["kind"] == "photos" and nameless["whole"] and not nameless["name"]:
            (pieces,) = await rewriter.read_hashes(key)
            images = "".join(pieces[_field("images", number)] for number in range(len(pieces)))
            file["digest"] = nameless["digest"]
            unlisting = ("HDEL", f"files:{conversation}", key)
            await _keep(rewriter, conversation, file, {"images": images or "[]"}, ("discard", key), unlisting)


def _parts(document: Record) -> dict[str, str]:
    pages = document["pages"]
    tables = document["tables"]
    sheets = [(table["name"], table["about"][:ABOUT_CHARS]) for table in tables]
    return {
        **{f"page {number}": page for number, page in enumerate(pages, 1)},
        **{f"table {number}": table["json"] for number, table in enumerate(tables)},
        "contents": dumped({"length": len(pages), "sheets": sheets, "scanned": [], "buckets": 0}),
    }


async def _keep(
    rewriter: Rewriter, conversation: str, file: Record, parts: dict[str, str], *dropping: Words
) -> None:
    """The file is listed only when it is whole, and its old form is dropped in the same step."""
    identity = (file["kind"], file["name"], file["digest"], file["owner"], False)
    key = f"file:{conversation}:{_digest(repr(identity))}"
    until_ms = int(file["until"] * 1000)
    for name, part in parts.items():
        for number, start in enumerate(range(0, len(part) + 1, PIECE_CHARS)):
            piece = part[start : start + PIECE_CHARS]
            await rewriter.write(("HSET", key, _field(name, number), piece), ("PEXPIREAT", key, until_ms))
    index = f"files:{conversation}"
    kept_at = min(file["until"] - KEPT_SECONDS, time.time())
    await rewriter.write(
        ("HSET", index, key, dumped({**file, "whole": True, "at": kept_at})),
        ("PEXPIREAT", index, until_ms, "NX"),
        ("PEXPIREAT", index, until_ms, "GT"),
        *dropping,
    )


def _field(part: str, piece: int) -> str:
    return f"{part}+{piece}" if piece else part


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
