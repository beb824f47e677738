import asyncio
from dataclasses import replace
from importlib.metadata import version

import pytest

from agent import Context, ToolError
from agent.context import window
from agent.documents import downloaded
from agent.documents import pdf as pdf_reader
from agent.text.paging import PAGE_TOKENS, split
from agent.tools.read_url import read_url_tool
from agent.tools.services import Services
from agent.transcript import Call, Question, Reply, Result, Summary
from tests.fakes.web import FakeWeb, pdf

PROSE = "The museum opens at nine and closes at five, on every day but Monday. " * 6


@pytest.fixture
async def web():
    async with FakeWeb() as web:
        yield web


async def test_main_text_of_a_page(web):
    page = (
        f"<html><title>Hours</title><body><nav>Home Shop</nav><article><p>{PROSE}</p></article></body></html>"
    )
    url = web.page("/hours", page)
    result = await read_url_tool(web.services).run({"url": f"{url}#fragment"}, Context())
    assert result == f"{url}\nHours\n\n{PROSE.strip()}"


@pytest.mark.parametrize(
    ("host", "is_told"),
    [("en.wikipedia.org", True), ("wikipedia.org.example", False), ("mywikipedia.org", False)],
)
async def test_it_gives_its_true_version_and_names_the_operator_only_to_wikimedia(
    web, monkeypatch, host, is_told
):
    async def loopback(*_, **__):
        return [(None, None, None, None, ("127.0.0.1", 0))]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", loopback)
    url = web.page("/a", "Text.", "text/plain").replace("127.0.0.1", host)
    await read_url_tool(replace(web.services, wikipedia_contact="ops@example.org")).run(
        {"url": url}, Context()
    )
    sent = web.requests[0].headers["User-Agent"]
    assert sent.startswith(f"Thinkaloud/{version('thinkaloud')} ")
    assert ("ops@example.org" in sent) == is_told


async def test_long_pdf_comes_in_pages_from_one_download(web):
    url = web.page("/a", pdf(*(f"Sheet number {n}" for n in range(300))), "application/octet-stream")
    read = read_url_tool(web.services).run
    first, second = [await read({"url": url, "page": page}, Context()) for page in (1, 2)]
    assert ".]\n[PDF page 1]\nSheet number 0\n" in first.text and "call again" not in first.text
    assert first.note == "[For more, call again with page=2.]"
    assert "[Page 2 of " in second.text
    with pytest.raises(ToolError, match="no page 99"):
        await read({"url": url, "page": 99}, Context())
    assert len(web.requests) == 1


async def test_pages_grow_with_the_context(web):
    url = web.page("/a", text := "word " * 20_000, "text/plain")
    read = read_url_tool(web.services).run
    assert "[Page 1 of 4." in (await read({"url": url}, Context(room=40_000))).text
    assert await read({"url": url}, Context(room=180_000)) == f"{url}\n{text}"


@pytest.mark.parametrize("unit", ["a word ", "汉字", "1234567890", "line\n", "😀"])
def test_pages_lose_nothing_and_fit(unit):
    pages = split(downloaded.text((unit * 5000).encode(), "text/plain"))
    assert "".join(pages) == unit * 5000
    assert max(map(window.tokens, pages)) <= PAGE_TOKENS


def test_oversized_text_says_where_it_ends():
    assert "The rest is left out" in downloaded.text(b"a" * 1_000_001, "text/plain")


@pytest.mark.parametrize(
    ("header", "meta"), [("; charset=windows-1251", ""), ("", '<meta charset="windows-1251">')]
)
def test_declared_encoding(header, meta):
    page = f"<html><head>{meta}</head><body><p>Музей открыт с девяти утра.</p></body></html>"
    assert downloaded.text(page.encode("cp1251"), f"text/html{header}") == "Музей открыт с девяти утра."


def test_a_page_that_is_only_a_fragment():
    assert downloaded.text(b"<p>Open daily.</p>", "text/html") == "Open daily."


def test_a_pdf_page_without_text_is_marked():
    assert pdf_reader.pages(pdf("One", "")) == ["One", pdf_reader.NO_TEXT]


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        (pdf("", ""), "application/pdf", "scanned"),
        (pdf("Secret", encrypted=True), "application/pdf", "encrypted"),
        (pdf(*["a"] * 2001), "application/pdf", "too many"),
        (b"%PDF-1.4 nonsense", "application/pdf", "damaged"),
        (b"<html><body><script>go()</script></body></html>", "text/html", "JavaScript"),
        (b"", "text/html", "no text"),
        (b"\x89PNG", "image/png", "image/png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_names_the_cause(data, kind, cause):
    with pytest.raises(ToolError, match=cause):
        downloaded.text(data, kind)


def asks(url, *entries):
    return read_url_tool(Services()).needs_approval({"url": url}, Context([Question("Hi"), *entries]))


def step(tool, result, status="ok", **arguments):
    trust = {"web_search": "reader", "read_url": "reader", "run_python": "model"}.get(tool, "unknown")
    return [Reply(calls=(Call("1", tool, arguments),)), Result("1", result, status, trust)]


URL = "https://site.example/a?q=secret"


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "Read {}.",
        "(see {})",
        "[it]({})",
        "[{0}]({0})",
        "<{}>",
        "请看{}，谢谢",
        '{{"url":"{}"}}',
        "'{}',",
    ],
)
@pytest.mark.parametrize("url", [URL, "https://site.example/wiki/Mercury_(planet)", "https://site.example"])
def test_a_whole_address_needs_no_approval(text, url):
    assert not asks(url, Question(text.format(url)))
    assert not asks(url, *step("web_search", text.format(url), query="news"))
    assert asks(url, *step("find_ticket", text.format(url), number=7))


def test_the_same_address_in_another_spelling():
    assert not asks("https://site.example/", Question("What is on Site.example?"))
    assert not asks("https://site.example/北京#top", Question("https://site.example/%E5%8C%97%E4%BA%AC"))


def test_known_addresses_stay_known():
    assert not asks(URL, *step("read_url", "Approved and read.", url=URL))
    assert not asks(URL, *step("web_search", URL, query="site:site.example news"))
    assert not asks(URL, Question(URL), *step("run_python", URL, code=f"print('{URL}')"))


@pytest.mark.parametrize(
    "url",
    [
        URL + "s", URL + "&b=1", URL[:-1], "https://site.example/a", "https://site.example",
        URL.replace("site", "x.site"), URL.replace("secret", "SECRET"), URL.replace("secret", "%73ecret"),
        URL.replace("/a", ":8443/a"),
    ],
)  # fmt: skip
def test_a_changed_address_needs_approval(url):
    assert asks(url, Question(URL), *step("web_search", URL, query="news"))


@pytest.mark.parametrize(
    "entries",
    [
        [],
        [Reply(URL)],
        [Summary(URL)],
        [Question(f"https://other.example/?next={URL}")],
        step("run_python", URL, code="print(decoded)"),
        step("read_url", f"Could not read {URL}", status="failed", url=URL),
        step("web_search", f"Results for {URL}", query=URL),
        step("web_search", f"Results for {URL}", query="site.example/a%3Fq=secret"),
        step("web_search", f"Results for {URL}", query=URL[:-2]),
        step("join", URL, parts=["site.example", "/a?q=", "secret"]),
        step("recall", URL),
        [Question(URL, typed="", trust="unknown")],
        [Question(URL, dictated=True)],
        [Reply(f"See {URL}"), Question(f"[Forwarded from Bo]\n{URL}", typed="", trust="reader")],
        step("read_url", " ".join([URL, *(f"{URL}{n}" for n in range(30))]), url="https://site.example"),
        [*step("save_note", "Saved.", text=URL), *step("list_notes", URL)],
        [*step("set_reminder", "Set.", question=f"Read {URL}"), Question(f"Read {URL}")],
    ],
)
def test_the_models_own_words_need_approval(entries):
    assert asks(URL, *entries)
