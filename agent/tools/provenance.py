"""Whether an address came from outside the model. One that it made up could carry the chat to a stranger."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

import httpx

from agent.tool import ToolError
from agent.tools.public_net import parse
from agent.transcript import Entry, turns

# Tools whose output the model dictates, now or in an earlier conversation.
DICTATED = re.compile("run_python|calculator|memor|remember|recall|forget|remind")
# Tools for which naming a site is no way to forge an address on it.
READERS = ("web_search", "wikipedia", "read_url")
REST = r"[^\s<>\"`\\“”«»，。、；：！？（）「」【】]"
LINK = re.compile(rf"https?://(?:(?!\]\(){REST})+", re.IGNORECASE)
# People also leave out the scheme.
TYPED_LINK = re.compile(rf"{LINK.pattern}|(?<![a-z\d@./_-])[a-z\d-]+\.[a-z\d]{REST}*", re.IGNORECASE)


def is_known(url: httpx.URL, transcript: Sequence[Entry]) -> bool:
    """True if it stood whole in a question or a result before the model wrote it, or was read already."""
    hosts = (url.host, url.raw_host.decode())
    spelled = unquote(url.raw_path.decode()).lower().rstrip("/")
    written = ""  # every argument so far: what a tool might only be echoing

    def stands_in(text: str, pattern: re.Pattern[str], *echoes: str) -> bool:
        lowered = text.lower()
        if not any(host in lowered for host in hosts):
            return False
        if any(echo.format(host, spelled) in written for echo in ("{}{}", *echoes) for host in hosts):
            return False
        return any(_same(url, link) for match in pattern.findall(text) for link in (match, _trimmed(match)))

    for turn in turns(transcript):
        if not turn.question.dictated and stands_in(turn.question.text, TYPED_LINK):
            return True
        for step in turn.steps:
            arguments = [call.arguments for call in step.reply.calls if call.tool != "read_url"]
            written += re.sub(r":\d+(?=[/?])", "", unquote(str(arguments)).lower())  # less any port
            for call in step.reply.calls:
                result = step.results.get(call.id)
                if not result or result.failed or DICTATED.search(call.tool):
                    continue
                if call.tool == "read_url" and _same(url, str(call.arguments.get("url"))):
                    return True
                if stands_in(result.text, LINK, "//{}" if call.tool in READERS else "{}"):
                    return True
    return False


def _trimmed(link: str) -> str:
    """Without the punctuation of the sentence around it. A bracket that it opened itself stays."""
    link = link[:2_100].rstrip(".,;:!?'*]")
    while link.endswith(")") and link.count(")") > link.count("("):
        link = link[:-1].rstrip(".,;:!?'*]")
    return link


def _same(url: httpx.URL, link: str) -> bool:
    with suppress(ToolError):
        other = parse(link)
        return (other.netloc, other.raw_path) == (url.netloc, url.raw_path)
    return False
