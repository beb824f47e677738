"""An index of which pages hold which terms.

It is stored in buckets, so that a search fetches only the buckets of its own terms.
"""

import json
import time
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, islice, takewhile

from agent import ranking

POSTINGS_A_BUCKET = 2_000

# For each term: the gap from the last page that had it, how often this one has it, and so on for each page.
Terms = dict[str, list[int]]


def of(pages: Iterable[str]) -> tuple[Terms, list[int]]:
    """Returns the index of these pages, and the number of terms on each page."""
    found: Terms = defaultdict(list)
    last: dict[str, int] = {}
    lengths = []
    for number, counts in enumerate(map(ranking.counts, pages)):
        lengths.append(counts.total())
        for term, count in counts.items():
            found[term] += number - last.get(term, 0), count
            last[term] = number
    return found, lengths


def in_buckets(pages: Sequence[str], seconds: float) -> tuple[list[str], list[int]]:
    """Indexes as many of the first pages as `seconds` allows, since a text of nothing but codes takes long.

    Returns the packed buckets, and the number of terms on each page that was indexed.
    """
    deadline = time.monotonic() + seconds
    found, lengths = of(takewhile(lambda _: time.monotonic() < deadline, pages))
    posting_count = sum(map(len, found.values())) // 2
    bucket_count = posting_count // POSTINGS_A_BUCKET + 1
    buckets: list[list[str]] = [[] for _ in range(bucket_count)]
    for term in sorted(found):
        buckets[bucket_of(term, len(buckets))].append(term)
    return [_packed(terms, [found[term] for term in terms]) for terms in buckets], lengths


def bucket_of(term: str, buckets: int) -> int:
    return zlib.crc32(term.encode()) % buckets


def from_buckets(buckets: Iterable[str]) -> Terms:
    found: Terms = {}
    for bucket in buckets:
        terms, sizes, gaps, counts = json.loads(zlib.decompress(b64decode(bucket)))
        pairs = zip(gaps, counts, strict=True)
        for term, size in zip(terms.split(), sizes, strict=True):
            found[term] = list(chain.from_iterable(islice(pairs, size)))
    return found


def _packed(terms: Sequence[str], held: Sequence[list[int]]) -> str:
    """Compresses a bucket. Terms, sizes, gaps and counts each get a column, which compresses best."""
    numbers = list(chain.from_iterable(held))
    columns = [" ".join(terms), [len(each) // 2 for each in held], numbers[::2], numbers[1::2]]
    text = json.dumps(columns, ensure_ascii=False, separators=(",", ":"))
    return b64encode(zlib.compress(text.encode())).decode()


def postings(held: Sequence[int], lengths: Sequence[int], first: int) -> list[ranking.Posting]:
    """Unpacks one term's entry for ranking, with the pages numbered from `first`."""
    pages = zip(accumulate(held[::2]), held[1::2], strict=True)
    return [(first + page, count, lengths[page]) for page, count in pages]
