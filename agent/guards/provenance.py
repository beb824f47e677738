"""Whether an address may be opened unasked. One that the model wrote or picked can carry the chat away."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import unquote

import httpx

from agent.net.public_net import parse
from agent.tool import Arguments, ToolError
from agent.transcript import Entry, Step, Turn, turns

# The choice among addresses tells their site something, so there are few choices, each among few.
MAX_OPENED = 3  # in a turn, of those that the asker did not type
MAX_OFFERED = 30  # a text that lists more vouches for none
REST = r"[^\s<>\"`\\“”«»，。、；：！？（）「」【】]"
LINK = re.compile(rf"https?://(?:(?!\]\(){REST})+", re.IGNORECASE)
# People also leave out the scheme.
TYPED_LINK = re.compile(rf"{LINK.pattern}|(?<![a-z\d@./_-])[a-z\d-]+\.[a-z\d]{REST}*", re.IGNORECASE)
BARE_LINK = re.compile(r"[\w.-]+\.[a-z]{2,}(:\d+)?[/?]\S*", re.IGNORECASE)


def may_open(url: httpx.URL, transcript: Sequence[Entry]) -> bool:
    """True if the asker typed it, or if it is one of the turn's first few that others offered."""
    found = turns(transcript)
    origin = _origin(url, found)
    if origin != "offered":
        return origin == "typed"
    earlier: set[tuple[bytes, bytes]] = set()
    for step in found[-1].steps:
        for call in step.reply.calls:
            result = step.results.get(call.id)
            if result and result.trust == "model":
                continue  # it was not run, or reached nobody
            for other in addresses(call.arguments):
                if _key(other) == _key(url):
                    return len(earlier) < MAX_OPENED or step.verdicts.get(call.id, False)
                if len(earlier) < MAX_OPENED and _origin(other, found) == "offered":
                    earlier.add(_key(other))
    return len(earlier) < MAX_OPENED


def addresses(value: Any, name: str = "") -> Iterator[httpx.URL]:
    """The addresses in a call's arguments, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from addresses(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from addresses(item, name)
    elif value is not None:
        text = str(value).strip()
        is_one_link = text and (name == "url" or BARE_LINK.fullmatch(text))
        links = [text] if is_one_link else LINK.findall(text)
        for link in links:
            with suppress(ToolError):
                yield parse(link)


def _origin(url: httpx.URL, found: Sequence[Turn]) -> Literal["typed", "offered", ""]:
    """Where it stood whole before the model wrote it. What was read already counts as offered."""
    hosts = (url.host, url.raw_host.decode())
    spelled = unquote(url.raw_path.decode()).lower().rstrip("/")
    written = ""  # every argument so far: what a tool might only be echoing
    said = ""  # every reply so far: what someone might only be passing on
    offered = False

    def stands_in(
        text: str, pattern: re.Pattern[str], by_model: str, *echoes: str, typed: bool = False
    ) -> bool:
        """Whether the text has the address, and the model had not written it or its `echoes` first."""
        lowered = text.lower()
        if not any(host in lowered for host in hosts):
            return False
        if any(echo.format(host, spelled) in by_model for echo in ("{}{}", *echoes) for host in hosts):
            return False
        if not typed and not _lists_few_links(text, url):
            return False
        matches = {match for match in pattern.findall(text) if any(host in match.lower() for host in hosts)}
        return any(_same(url, link) for match in matches for link in (match, _trimmed(match)))

    for turn in found:
        question = turn.question
        by_asker = question.same_asker(found[-1].question)
        opening = [remark.text for remark in turn.early_remarks]
        if not question.dictated:
            opening.append(question.own_words)
        if any(stands_in(text, TYPED_LINK, written, typed=by_asker) for text in opening):
            if by_asker:
                return "typed"
            offered = True
        if question.trust == "reader" and not offered:
            offered = stands_in(question.text, TYPED_LINK, written + said)
        for step in turn.steps:
            said += unquote(step.reply.text).lower()
            results = [(call, step.results.get(call.id)) for call in step.reply.calls]
            for call, result in results:
                kept = result and not result.failed and result.trust != "reader"
                written += _flat(call.arguments if kept else call.arguments | {"url": ""})
            for call, result in results:
                if result and not result.failed and result.trust == "reader" and not offered:
                    was_read = _same(url, str(call.arguments.get("url", "")))
                    offered = was_read or stands_in(result.text, LINK, written, "//{}")
            if any(stands_in(text, TYPED_LINK, written, typed=by_asker) for text in _typed_after(step)):
                if by_asker:
                    return "typed"
                offered = True
    return "offered" if offered else ""


def _typed_after(step: Step) -> list[str]:
    """The asker's answers to its questions, and remarks."""
    answers = (result for call_id, result in step.results.items() if call_id in step.questions)
    typed = [answer.text for answer in answers if answer.trust == "model"]
    return typed + [remark.text for remark in step.remarks]


def _flat(arguments: Arguments) -> str:
    return re.sub(r":\d+(?=[/?])", "", unquote(str(arguments)).lower())  # less any port


def _lists_few_links(text: str, url: httpx.URL) -> bool:
    """Without a scheme, only those on its own site count, since "e.g." and "3.5" look like addresses too."""
    site = ".".join(url.host.split(".")[-2:])
    links = {link for link in TYPED_LINK.findall(text) if "/" in link or site in link.lower()}
    return len(links) <= MAX_OFFERED


def _trimmed(link: str) -> str:
    """The link without the punctuation of the sentence around it. A bracket that it opened itself stays."""
    link = link[:2_100].rstrip(".,;:!?'*]")
    while link.endswith(")") and link.count(")") > link.count("("):
        link = link[:-1].rstrip(".,;:!?'*]")
    return link


def _key(url: httpx.URL) -> tuple[bytes, bytes]:
    return url.netloc, url.raw_path


def _same(url: httpx.URL, link: str) -> bool:
    with suppress(ToolError):
        return _key(parse(link)) == _key(url)
    return False
