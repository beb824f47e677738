"""Every command and button in every role. The expectations are the manual's table, not the code's."""

import re
from dataclasses import dataclass

import pytest

from bot.app import all_features
from bot.policy.access import Right
from bot.view.post import digest
from tests.fakes.telegram import Chat, Person
from tests.stories.admin_kit import hold, own_tools
from tests.stories.world import World, calls

STRANGERS = {"stranger", "stranger in a group"}
OUTSIDERS = STRANGERS | {"denied admin of the group", "member in private, denied"}
BOT_ADMINS = {"bot admin in private", "bot admin in a group"}
ADMINS = BOT_ADMINS | {"group admin", "anonymous admin"}
OWN_CHAT = ADMINS | {"member in private"}
MEMBERS = OWN_CHAT | {"member in a group"}
PRIVATE = {"stranger", "member in private, denied", "member in private", "bot admin in private"}
NOBODY = set()

# What is typed, who may, and words that only its success shows.
TYPED = [
    ("/ask Why?", MEMBERS, "Because."),
    ("/retry", MEMBERS, "Because."),
    ("/trace", MEMBERS, "❓ Why?"),
    ("/export", OWN_CHAT, "conversation.txt"),
    ("/forget", OWN_CHAT | {"member in private, denied"}, "cannot be undone"),
    ("/forget 555", BOT_ADMINS, "settings of 555"),
    ("/new", MEMBERS, "new conversation"),
    ("/reset", MEMBERS, "new conversation"),
    ("/stop", MEMBERS, "Nothing is running"),
    ("/start", MEMBERS, "/help lists"),
    ("/help", MEMBERS, "/ask QUESTION"),
    ("/status", MEMBERS, "Running or waiting"),
    ("/usage", MEMBERS, "You:"),
    ("/pin", OWN_CHAT, "as a reply to a file"),
    ("/memory", MEMBERS, "I remember nothing"),
    ("/reminders", MEMBERS, "no reminders"),
    ("/settings", MEMBERS, "Step limit: 10"),
    ("/settings steps 3", ADMINS, "Step limit: 3"),
    ("/settings steps 40", BOT_ADMINS, "Step limit: 40"),
    ("/settings prompt Be brief", ADMINS, "Be brief"),
    ("/settings thinking off", ADMINS, "Nothing"),
    ("/settings default", BOT_ADMINS, "Defaults for all"),
    ("/settings default thinking actions", BOT_ADMINS, "Actions only"),
    ("/model", MEMBERS, "Model: first"),
    ("/model second", ADMINS, "Model: second"),
    ("/model costly", BOT_ADMINS, "Model: costly"),
    ("/tools", MEMBERS, "built-in"),
    ("/tools off calculator", ADMINS, "▫️ calculator"),
    ("/tools on launch", BOT_ADMINS, "✅ launch"),
    ("/timezone", MEMBERS, "here is UTC"),
    ("/timezone Asia/Tokyo", OWN_CHAT, "here is Asia/Tokyo"),
    ("/listen", MEMBERS - PRIVATE, "no log"),
    ("/listen on", ADMINS - PRIVATE, "I keep a log"),
    ("/allow 555", BOT_ADMINS, "555 is allowed"),
    ("/deny 555", BOT_ADMINS, "555 is denied"),
    ("/quota", BOT_ADMINS, "Daily caps"),
    ("/quota 555 7", BOT_ADMINS, "7 questions"),
    ("/reload", BOT_ADMINS, "Reloaded."),
    ("/signin", BOT_ADMINS & PRIVATE, "No MCP server"),
    ("/signout", BOT_ADMINS, "No MCP server"),
    ("/stats", BOT_ADMINS, "Seven days"),
]

# Sent on a message that never had such a button, as a changed client can.
FORGED = [
    ("menu:c:steps", MEMBERS, "Step limit"),
    ("menu:d:home", BOT_ADMINS, "Defaults for all"),
    ("menu:o:model", BOT_ADMINS, "may pick"),
    ("write:c", ADMINS, "for this chat"),
    ("write:d", BOT_ADMINS, "for all chats"),
    ("set:c:steps:5", ADMINS, "Step limit: 5"),
    ("set:c:steps:20", BOT_ADMINS, "Step limit: 20"),
    ("set:c:thinking:full", ADMINS, "Thoughts and actions"),
    ("set:c:prompt:default", ADMINS, "Instructions: —"),
    ("set:c:language:en", OWN_CHAT, "Language: English"),
    ("forget_topics:0", OWN_CHAT, "by their first questions"),
    ("forget_topic:0", OWN_CHAT, "this topic's history"),
    ("forget_group", OWN_CHAT, "in every topic"),
    ("set:c:listen:off", ADMINS - PRIVATE, "no log"),
    (f"set:c:model:{digest('first')}", ADMINS, "Model: first"),
    (f"set:c:model:{digest('costly')}", BOT_ADMINS, "Model: costly"),
    (f"set:c:tool:{digest('wikipedia')}=off", ADMINS, "▫️ wikipedia"),
    (f"set:c:tool:{digest('launch')}=on", BOT_ADMINS, "✅ launch"),
    (f"set:c:source:{digest('built-in')}=on", ADMINS, "✅ wikipedia"),
    (f"set:c:source:{digest('folder:rocket.py')}=on", BOT_ADMINS, "✅ launch"),
    ("set:d:steps:10", BOT_ADMINS, "Defaults for all"),
    (f"set:d:tool:{digest('wikipedia')}=on", BOT_ADMINS, "Defaults for all"),
    (f"set:o:tool:{digest('launch')}=off", BOT_ADMINS, "may pick"),
    (f"set:o:model:{digest('costly')}=off", BOT_ADMINS, "may pick"),
    ("request", STRANGERS, "I have asked the admins"),
    ("allow:556", BOT_ADMINS, "556 is allowed"),
    ("deny:556", BOT_ADMINS, "556 is denied"),
    *(
        (data, NOBODY, "")
        for data in (
            *(
                "stop:1",
                "revive:1",
                "continue:1",
                "approve:1:1",
                "refuse:1:1",
                "form:1:decline",
                "fill:-1:0:1:1:0",
                "unremember:a",
                "unremind:a",
                "forget:yes",
                "forget:555",
            ),
            *(
                "",
                "x",
                "allow:0",
                "allow:*",
                "menu:c:x",
                "menu:c:tools-a-9",
                "set:c:steps:0",
                "set:d:listen:on",
            ),
            *("models:c:a:0:", "add:c:a:a", "unadd:c:a", "signin:a", "reset:home", "set:t:steps:5"),
            *("set:c:model:a", "set:c:tool:a=on", "set:o:steps:5", "set:c:pinned:1", "set:c:x:default"),
        )
    ),
]


@dataclass
class Seat:
    """One role in one chat. `other` is a member there, who owns what the role does not."""

    world: World
    person: Person
    chat: Chat
    other: Person
    anonymous: bool = False

    async def say(self, text):
        return await self.world.ask(self.person, text, self.chat, anonymous=self.anonymous)

    async def state(self):
        """What an action may change, in one round trip."""
        chat, group = self.chat.id, ("options", "memories", "reminders")
        keys = ["access", "caps", "options:0", f"held:{chat}:0", *(f"{kind}:{chat}" for kind in group)]
        async with self.world.redis.pipeline() as together:
            for key in keys:
                together.hgetall(self.world.prefix + key)
            together.llen(f"{self.world.prefix}history:{chat}:0")
            together.hget(f"{self.world.prefix}conversation:{chat}:0", "from")
            return await together.execute()


async def a_running_question(seat, owner):
    return await hold(seat.world, owner, chat=seat.chat)


async def an_approval(seat, owner, tool="read_url"):
    arguments = {"url": f"{seat.world.web.url}/page"} if tool == "read_url" else {}
    seat.world.model.script(calls(tool, **arguments))
    return await seat.world.ask(owner, "Go on", seat.chat), None


async def an_operators_approval(seat, owner):
    return await an_approval(seat, owner, "launch")


async def a_memory(seat, owner):
    seat.world.model.script(calls("remember", fact="Tea at four"))
    await seat.world.ask(owner, "Remember", seat.chat)
    return await seat.world.ask(owner, "/memory", seat.chat), None


async def a_reminder(seat, owner):
    seat.world.model.script(calls("set_reminder", text="Tea", when="in 90 minutes"))
    await seat.world.ask(owner, "Remind me", seat.chat)
    return await seat.world.ask(owner, "/reminders", seat.chat), None


async def a_stale_question(seat, owner):
    return await seat.world.ask(owner, "Old", seat.chat, date=1_000_000), None


async def an_answer(seat, owner):
    return await seat.world.ask(owner, "Mine", seat.chat), None


async def a_confirmation(seat, owner):
    await an_answer(seat, owner)
    return await seat.world.ask(owner if seat.chat.person else seat.world.admin, "/forget", seat.chat), None


# What stands in the chat, the button or command, who may if it is their own, and who if it is another's.
OWNED = [
    (a_running_question, "Stop", MEMBERS, ADMINS),
    (a_running_question, "/stop", MEMBERS, ADMINS),
    (an_answer, "/retry", MEMBERS, ADMINS),
    (a_memory, "🗑 1", MEMBERS, ADMINS),
    (a_reminder, "🗑 1", MEMBERS, ADMINS),
    (a_stale_question, "Answer it", MEMBERS, ADMINS),
    (an_approval, "Approve", MEMBERS, BOT_ADMINS),
    (an_approval, "Deny", MEMBERS, BOT_ADMINS),
    (an_operators_approval, "Approve", BOT_ADMINS, BOT_ADMINS),
    (a_confirmation, "Delete", OWN_CHAT, OWN_CHAT),
]


async def take_seat(world, role):
    person = world.admin if role in BOT_ADMINS else world.member
    if role not in BOT_ADMINS and not role.startswith("member in private"):
        person = world.telegram.person("Pat")
    other = world.telegram.person("Oli")
    runs_it = role in ("group admin", "anonymous admin", "denied admin of the group", "stranger in a group")
    make = world.telegram.group if role == "stranger in a group" else world.group
    group = make(admins=[person] if runs_it else [])
    world.group("Other", admins=[person])  # which gives no right elsewhere
    world.model.respond = lambda request: "Because."
    await world.start(
        MODELS="second,costly", TOOLS_DIR=own_tools(world), ALLOWED_USER_IDS=f"{world.member.id},{other.id}"
    )
    menu = await world.ask(world.admin, "/settings")
    for label in ("Offers", "Model", "costly"):
        await world.press(world.admin, menu, label)
    chat = person.chat if role in PRIVATE else group
    await world.ask(person if role in PRIVATE else other, "/start", chat)
    if "denied" in role:
        await world.ask(world.admin, f"/deny {person.id}")
    return Seat(world, person, chat, other, role == "anonymous admin")


async def try_owned(seat, stage, action, owner):
    """Whether the action took effect."""
    world = seat.world
    message, gate = await stage(seat, owner)
    before, asked = await seat.state(), len(world.model.requests)
    if gate and action == "/stop":
        command = seat.person.say(world.addressed(action, seat.chat), seat.chat, anonymous=seat.anonymous)
        await seat.person.press(message, data="x")  # answered once the command has been handled
        assert command.reached_bot
    elif gate:
        await seat.person.press(message, action)
    elif action.startswith("/"):
        await seat.say(action)
    else:
        data = next(b["callback_data"] for row in message.keyboard for b in row if b["text"] == action)
        await world.press(seat.person, message, action)
        after = await seat.state()
        assert await world.press(seat.person, message, data=data), "a second press is refused"
        assert await seat.state() == after
    if gate:
        stopped = bool(await world.redis.keys(f"{world.prefix}stop:*")) or await seat.state() != before
        if not stopped:
            gate.set()
        await world.idle()
        assert stopped == ("Stopped" in message.text)
        return stopped
    return await seat.state() != before or len(world.model.requests) > asked


@pytest.mark.parametrize("role", sorted(OUTSIDERS | MEMBERS))
async def test_every_command_and_button_follows_the_table(world, role):
    seat, wrong = await take_seat(world, role), []
    board = seat.chat.last
    # A press always names the person, so an anonymous admin's is a group admin's.
    for action, allowed, success in TYPED + ([] if seat.anonymous else FORGED):
        before, sent, edits = await seat.state(), len(seat.chat.sent), len(board.versions)
        asked, toast = len(world.model.requests), ""
        if action.startswith("/"):
            await seat.say(action)
        else:
            toast = await world.press(seat.person, board, data=action)
        shown = [m.file.name if m.file else " ".join([m.text, *m.buttons]) for m in seat.chat.sent[sent:]]
        if role in allowed:
            right = not toast and success in " ".join(shown or [board.text])
        else:
            untouched = (before, edits, asked) == (
                await seat.state(),
                len(board.versions),
                len(world.model.requests),
            )
            told = toast or shown or (role in OUTSIDERS and action.startswith("/"))
            right = untouched and told and not any(success in text for text in shown)
        if not right:
            wrong.append((action, toast, shown or board.text))
    for stage, action, if_own, if_anothers in OWNED:
        if seat.anonymous and not action.startswith("/"):
            continue
        if stage is an_operators_approval:
            if role in PRIVATE - BOT_ADMINS:
                continue  # the tool never reaches such a chat
            await world.ask(world.admin, "/tools on launch", seat.chat)
        owners = [(seat.person, if_own)] * (role in MEMBERS) + [(seat.other, if_anothers)] * (
            role not in PRIVATE
        )
        for owner, allowed in owners:
            if await try_owned(seat, stage, action, owner) != (role in allowed):
                wrong.append((stage.__name__, action, owner))
    assert not wrong
    refusals = [call for call in world.telegram.refusals if call.method not in ("getChat", "getChatMember")]
    assert not [call for call in refusals if "not modified" not in call.description]  # 555 has no name


def test_no_command_or_button_lacks_a_row():
    """One that any member may use needs none: the router turns all others away."""
    commands = [c for feature in all_features() for c in feature.commands if c.right is not Right.ASK]
    assert commands and {c.name for c in commands} <= {text.split()[0][1:] for text, *_ in TYPED}
    patterns = [b.pattern for feature in all_features() for b in feature.buttons if b.right is not Right.ASK]
    assert [p for p in patterns if not any(re.fullmatch(p, data) for data, *_ in FORGED)] == []
