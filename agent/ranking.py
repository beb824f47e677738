"""The one ranking, for tools, files and histories: the terms of a text, BM25, and a snippet.

An index that is stored holds terms, so it must be built again if they change.
"""

import heapq
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from operator import add
from typing import TypeAlias

from agent.text.wordforms import COMMON, stem

# A document's number, how often it has one term, and how many terms it has in all.
Posting: TypeAlias = tuple[int, float, float]
Hit: TypeAlias = tuple[int, float]  # a document's number, and its score

K1 = 1.2  # BM25: how soon the repeats of a term stop counting
B = 0.75  # BM25: how much a document's length counts against it
MAX_TERM_CHARS = 40
REMEMBERED_WORDS = 30_000

HAN = "\u3400-\u9fff\U00020000-\U0003134f"
UNSPACED = f"{HAN}\u3005\u3041-\u30fa\u30fc\uac00-\ud7a3\u0e01-\u0e4e"  # with kana, Hangul and Thai
LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0981-\u0dff])"  # to `re`, Indic vowel signs are no letters
# These three are slow to compile, so that is left to their first use.
WORD = rf"([{UNSPACED}]+)|({LETTER}+(?:(?:[-./:@]|_+|(?<=\d),(?=\d{{3}}\b)){LETTER}+)*)"
IDEOGRAPH = f"[{HAN}]"
PLACE = rf"[{UNSPACED}](?=([{UNSPACED}])?)|[^\s{UNSPACED}]{{1,{MAX_TERM_CHARS}}}"
PART = re.compile(r"\d+|[\u0400-\u052f]+|[^-./:@_\d\u0400-\u052f]+")
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])")
# Soft hyphens, stress marks and the like are not seen, and nobody types the dots of ё or a special hyphen.
FOLDED = str.maketrans("ёЁ\u2010\u2012\u2013", "еЕ---", "\u00ad\u0301\u200c\u200d\u2060\ufeff")


def terms(text: str) -> list[str]:
    """Return a text's terms in order, with repeats.

    A compound or a code gives its parts, and also itself without the separators.
    """
    return list(chain.from_iterable(map(_term_cache.__getitem__, text.split())))


def counts(text: str) -> Counter[str]:
    return Counter(terms(text))


def bm25(
    postings: Iterable[Collection[Posting]], documents: int, total_length: float, limit: int
) -> list[Hit]:
    """Return the best documents, given the postings of each distinct term of a query.

    Of equals, the first wins.
    """
    scores: defaultdict[int, float] = defaultdict(float)
    fixed = K1 * (1 - B)
    slope = K1 * B * documents / (total_length or 1)
    for holders in postings:
        without_term = max(documents - len(holders), 0)
        weight = (K1 + 1) * math.log(1 + (without_term + 0.5) / (len(holders) + 0.5))
        for document, count, length in holders:
            scores[document] += weight * count / (count + fixed + slope * length)
    return heapq.nsmallest(limit, scores.items(), key=lambda hit: (-hit[1], hit[0]))


def rank(
    asked: Iterable[str], documents: Iterable[tuple[Mapping[str, float], float]], limit: int
) -> list[Hit]:
    """Rank documents that have no index. Each is its terms' counts, which may be weighted, and their sum."""
    postings: dict[str, list[Posting]] = {term: [] for term in asked}
    wanted = set(postings)
    number = -1
    total = 0.0
    for number, (counted, length) in enumerate(documents):
        total += length
        for term in counted.keys() & wanted:
            postings[term].append((number, counted[term], length))
    return bm25(postings.values(), number + 1, total, limit)


def search(query: str, texts: Iterable[str], limit: int) -> list[Hit]:
    """Rank texts by a query. It reads every text, so search a long file in a thread."""
    return rank(terms(query), ((counted, counted.total()) for counted in map(counts, texts)), limit)


def snippet(text: str, query: str, chars: int = 300) -> str:
    """Return the `chars` characters of a text that have most of the query, with "…" for what is cut off."""
    if len(text) <= chars:
        return text
    wanted = set(terms(query))
    width = max(chars - 2, 0)
    places = [
        (place.start(), place.end(), term)
        for place in re.finditer(PLACE, text)
        for term in _term_cache[place[0] + (place[1] or "")]
        if term in wanted
    ]
    first, last = _densest(places, width)
    start = max(0, min(first - max(width - (last - first), 0) // 2, len(text) - width))
    end = start + width
    # Cut between words, if one ends nearby.
    if start > 0:
        space = re.search(r"\s", text[start - 1 : min(first, start + 20)])
        if space:
            start += space.start()
    if end < len(text):
        last_word = re.search(r"\s\S*\Z", text[max(last, end - 20) : end + 1])
        if last_word:
            end -= len(last_word[0]) - 1
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    return before + text[start:end].strip() + after


def _densest(places: Sequence[tuple[int, int, str]], width: int) -> tuple[int, int]:
    """Return the bounds of the stretch that has most terms. One that is all over the text counts less."""
    worth = {term: 1 + 1 / uses for term, uses in Counter(term for _, _, term in places).items()}
    inside: Counter[str] = Counter()
    best = 0.0
    bounds = (0, 0)
    left = 0
    for right, (_, end, term) in enumerate(places):
        inside[term] += 1
        while left < right and (end - places[left][0] > width or inside[places[left][2]] > 1):
            inside[places[left][2]] -= 1
            left += 1
        score = sum(worth[each] for each, uses in inside.items() if uses)
        if score > best:
            best = score
            bounds = places[left][0], end
    return bounds


class _TermCache(dict[str, Sequence[str]]):
    """Remembers the terms of what stands between two spaces, as most of a text is the same few words."""

    def __missing__(self, chunk: str) -> Sequence[str]:
        found: list[str] = []
        plain = chunk if chunk.isascii() else unicodedata.normalize("NFKC", chunk).translate(FOLDED)
        for unspaced, word in re.findall(WORD, plain):
            if unspaced:
                found += _of_unspaced(unspaced)
            elif word == chunk:
                found += _of_word(word)
            else:
                found += self[word]
        if len(chunk) <= MAX_TERM_CHARS:
            if len(self) >= REMEMBERED_WORDS:
                self.clear()
            self[chunk] = tuple(found)
        return found


_term_cache = _TermCache()


def _of_unspaced(run: str) -> list[str]:
    """Nothing shows where its words end, so each pair of characters is a term, and so is each ideograph."""
    pairs = map(add, run, run[1:])
    singles = re.findall(IDEOGRAPH, run) if len(run) > 1 else [run]
    return [*pairs, *(single for single in singles if single not in COMMON)]


def _of_word(word: str) -> list[str]:
    word = word.replace(",", "")
    if word.isdigit():
        return [word[:MAX_TERM_CHARS]]
    parts = [part for run in PART.findall(word) for part in HUMP.split(run)]
    # In capitals, a common word is a name: IT, US, WHO.
    kept = [part for part in parts if part.casefold() not in COMMON or (part.isupper() and len(part) > 1)]
    found = [part if part.isdigit() else stem(part.casefold()[:MAX_TERM_CHARS]) for part in kept]
    if len(parts) > 1 and len(word) <= MAX_TERM_CHARS:
        whole = "".join(parts).casefold()
        found.append(word if whole.isdigit() else stem(whole))  # 1.5 is not 15
    return [term[:MAX_TERM_CHARS] for term in found if term]
