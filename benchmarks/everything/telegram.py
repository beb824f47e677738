"""The cases through Telegram: every errand, and the commands and tools that only a chat has."""

import asyncio
import json
import time
from functools import partial

from benchmarks.everything.chats import call_for_each, fall_due, regular, say, seen, serve, timed
from benchmarks.everything.inputs import DOCUMENTS, KEY, written
from benchmarks.everything.questions import Errand, cases_for, own_tools
from benchmarks.everything.scene import ANSWER, expect
from bot.chat import Place
from bot.features.chat_log import MAX_LINES
from bot.features.chat_log.log_pages import LogLine
from bot.records import dump
from bot.store import conversations
from tests.fakes.mcp_oauth import consent, running_oauth_mcp
from tests.fakes.model import Say
from tests.stories.world import calls, eventually

SECRET = "{secret}"
# What a regular sends, and a part of the reply.
COMMANDS = {
    "/ask Why?": ANSWER,
    "/retry": ANSWER,
    "/trace": ANSWER,
    "/trace json": ANSWER,
    "/status": "Model: first",
    "/export": SECRET,
    "/files": SECRET,
    "/memory": SECRET,
    "/reminders": "July",
    "/timezone Asia/Tokyo": "Asia/Tokyo",
    "/settings": "first",
    "/model": "first",
    "/tools": "calculator",
    "/usage": "questions",
    "/help": "/export",
    "/start": "/help",
}
ADMINS_COMMANDS = {
    "/quota": "Daily caps",
    "/stats": "Seven days",
}
# The model's step for a regular, and a part of its result.
TOOLS = {
    "search_history": lambda s: ({"query": KEY}, s.secret),
    "set_reminder": lambda s: ({"text": "Stretch", "when": "0 9 2 7 *"}, "Set for"),
    "remember": lambda s: ({"fact": "Likes quince"}, "Saved."),
}


async def perform(scene, errand, person=None, chat=None):
    await serve(scene, **errand.settings)
    if errand.settings:  # the operator's tools are on for a bot admin alone
        await say(scene, person := scene.admin, "/new")
    errand.script(scene)
    person = person or scene.telegram.person()
    chat = chat or person.chat
    before, album = len(chat.sent), {"media_group_id": str(person.id)} if len(errand.files) > 1 else {}
    async with timed(scene):
        for name, data in errand.files.items():
            named = {"name": name} if errand.media == "document" else {}
            person.send(errand.media, data, caption=errand.text, **named, **album)
        if not errand.files:
            person.say(scene.addressed(errand.text, chat), chat)
    scene.telegram.files.clear()
    sent = chat.sent[before:]
    return "\n".join(m.text for m in sent), {m.file.name: m.file.data for m in sent if m.file}


async def _errand(scene, errand, person=None, chat=None):
    errand.check(scene, *await perform(scene, errand, person, chat))


async def _command(scene, person, text, part, chat=None):
    async with timed(scene):
        reply = await say(scene, person, text, chat)
    expect(part, reply)
    return reply


async def command(text, part, scene, s):
    await serve(scene)
    person = await regular(scene, s)
    person = scene.admin if text in ADMINS_COMMANDS else person
    await _command(scene, person, text, part.format(secret=s.secret))


async def rule(verb, part, scene, _):
    await serve(scene)
    await say(scene, person := scene.telegram.person(), "/start")
    await _command(scene, scene.admin, f"/{verb} {person.id}", part)


async def tool(name, scene, s):
    await serve(scene)
    person = await regular(scene, s)
    arguments, part = TOOLS[name](s)
    await _errand(scene, Errand(calls(name, **arguments), part), person)


async def forget_fact(scene, s):
    await serve(scene)
    person, facts = scene.telegram.person(), s.paragraphs(1, 40, "facts", words=20)[-40:]
    await call_for_each(scene, person, "remember", [{"fact": fact} for fact in facts])
    whole = next(fact for fact in facts if s.secret in fact)
    await _errand(scene, Errand(calls("forget", fact=whole), "Deleted."), person)


async def _with_history(scene, s):
    await serve(scene)
    await scene.store_history(Place.private_chat((person := scene.telegram.person()).id), s)
    return person


async def new(scene, s):
    await _command(scene, person := await _with_history(scene, s), "/new", "new conversation")
    assert not (await scene.database.read(conversations.recent(Place.private_chat(person.id)))).transcript
    return person


async def chats(scene, s):
    """With the press that goes on with one."""
    person = await new(scene, s)
    async with timed(scene):
        await say(scene, person, "/chats")
        await person.press(person.chat.last, "1")
    expect("We go on", person.chat.last.text)
    expect(s.secret, person.chat.last.text)


async def forget(scene, s):
    """From the press that confirms it."""
    await say(scene, person := await _with_history(scene, s), "/forget")
    async with timed(scene):
        await person.press(person.chat.last, "Delete")
    assert not await scene.database.read(conversations.length(Place.private_chat(person.id)))


async def first_search(scene, s):
    errand = Errand(calls("search_history", query=KEY), s.secret)
    await _errand(scene, errand, await _with_history(scene, s))


async def stop(scene, s):
    await serve(scene)
    person = await regular(scene, s)
    scene.lines.append(Say(hold=asyncio.Event()))
    question = person.say("Take your time.")
    await eventually(lambda: question.reply and not scene.lines, 60)
    async with timed(scene):
        person.say("/stop")
    expect("Stopped", question.reply.text)


async def pin(scene, s):
    await serve(scene)
    person, data = scene.telegram.person(), DOCUMENTS["pdf"](s)
    async with timed(scene):
        person.send("document", data, caption="/pin", name="a.pdf")
    expect("I will keep a.pdf", seen(person.chat))


async def reload(scene, s):
    await serve(scene, **(settings := own_tools(s, scene)))
    source = settings["TOOLS_DIR"] / "jobs.py"
    source.write_text(source.read_text().replace(f"def {s.secret}", "def renamed"))
    await _command(scene, scene.admin, "/reload", s.secret)


async def sign_in(scene, _):
    url, _ = await scene.stack.enter_async_context(running_oauth_mcp())
    folder = written(scene.new_folder(), {"mcp.json": json.dumps({"mcpServers": {"orders": {"url": url}}})})
    await serve(scene, MCP_CONFIG=folder / "mcp.json")
    return await _command(scene, scene.admin, "/signin orders", "/authorize")


async def sign_out(scene, s):
    link = next(word for word in (await sign_in(scene, s)).split() if "/authorize" in word)
    expect("Signed in", await say(scene, scene.admin, await consent(link)))
    await _command(scene, scene.admin, "/signout orders", "I have signed out")


async def _listened_to(scene, s):
    await serve(scene)
    person, now = scene.telegram.person(), time.time()
    group = scene.telegram.group(admins=[person], bot="administrator")
    await say(scene, person, "/listen on", group)
    texts = s.paragraphs(10, MAX_LINES, "messages", words=12)[-MAX_LINES:]
    lines = [LogLine(now - 9 - len(texts) + n, 0, "Bob", text) for n, text in enumerate(texts)]
    await scene.redis.zadd(f"{scene.prefix}heard:{group.id}", {dump(x): x.at * 10**6 for x in lines})
    return person, group


async def listen(scene, s):
    person, group = await _listened_to(scene, s)
    await _command(scene, person, "/listen off", "no log", group)


async def read_chat_log(arguments, scene, s):
    await _errand(scene, Errand(calls("read_chat_log", **arguments), s.secret), *await _listened_to(scene, s))


async def ask_user(scene, s):
    """The question, the press and the answer."""
    await serve(scene)
    person = scene.telegram.person()
    options = [s.secret, *(s.words(4) for _ in range(s.count(2, 8, "options", most=8) - 1))]
    scene.lines.append(calls("ask_user", question="Which?", options=options))
    async with timed(scene):
        await say(scene, person, "Choose.")
        await person.press(person.chat.last, person.chat.last.buttons[0])  # long options get numbers
    expect(s.secret, scene.told.last)
    expect(ANSWER, seen(person.chat))


async def watcher(name, argument, scene, s):
    """One check, from when it falls due."""
    await serve(scene)
    person, timers = scene.telegram.person(), partial(scene.redis.zrange, f"{scene.prefix}chores:due", 0, -1)
    others, text = set(await timers()), f"{s.words(s.count(3, 100, 'words', most=100))} {s.secret}"
    scene.lines.append(calls("set_reminder", text="Any news?", when="in 90 minutes", watch=True))
    await say(scene, person, "Tell me of news.")
    (timer,) = set(await timers()) - others
    scene.lines.append(calls(name, **{argument: text}))
    before = len(person.chat.sent)
    async with timed(scene):
        await fall_due(scene, timer)
    assert not scene.lines and (text in seen(person.chat, before)) == (name == "tell_user")


async def album(scene, s):
    count = s.count(2, 10, "photos", most=10)
    photos = {str(n): s.picture("JPEG", 1) for n in range(count)}
    s.label = f"{count} photos"
    await _errand(scene, Errand(files=photos, media="photo", images=count))


async def location(scene, s):
    await serve(scene)
    latitude = s.random.randint(1, 80) + 0.25
    async with timed(scene):
        scene.telegram.person().send_location(latitude, 10.75)
    expect(str(latitude), scene.told.last)


CASES = {
    **{text: partial(command, text, part) for text, part in (COMMANDS | ADMINS_COMMANDS).items()},
    "/allow": partial(rule, "allow", "is allowed"),
    "/deny": partial(rule, "deny", "is denied"),
    **{f"/{case.__name__}": case for case in (stop, new, chats, forget, pin, listen)},
    **{f"tool {name}": partial(tool, name) for name in TOOLS},
    "tool forget": forget_fact,
    "tool search_history unindexed": first_search,
    "tool read_chat_log": partial(read_chat_log, {}),
    "tool read_chat_log search": partial(read_chat_log, {"search": KEY}),
    "tool ask_user": ask_user,
    "tool tell_user": partial(watcher, "tell_user", "news"),
    "tool stay_silent": partial(watcher, "stay_silent", "note"),
    "file album": album,
    "file location": location,
    **cases_for(perform),
    "/reload": reload,
    "/signin": sign_in,
    "/signout": sign_out,
}
