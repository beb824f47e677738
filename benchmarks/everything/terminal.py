"""The cases through the `thinkaloud` program. Each is timed from its start to its exit."""

import asyncio
import os
import pty
from asyncio.subprocess import PIPE, STDOUT
from importlib.metadata import version

from benchmarks.everything.questions import cases_for, own_tools
from benchmarks.everything.scene import ANSWER, expect
from benchmarks.speed.bots import family
from bot.chat import Place
from bot.store import conversations
from tests.stories.world import THINKALOUD, calls

PLACE = Place.private_chat(4242)


async def thinkaloud(scene, *arguments, folder=None, typed=None, keyboard=PIPE, **settings):
    """All that it prints."""
    environment = {"PATH": os.environ["PATH"], **scene.variables(**settings)}
    streams = {"stdin": keyboard, "stdout": PIPE, "stderr": STDOUT}
    async with scene.timed():
        process = await asyncio.create_subprocess_exec(
            THINKALOUD, *arguments, env=environment, cwd=folder or scene.folder, **streams
        )
        output = (await process.communicate(typed and typed.encode()))[0].decode()
    assert not process.returncode, output[-1000:]
    return output


async def perform(scene, errand):
    errand.script(scene)
    given, folder, options = scene.new_folder(), scene.new_folder(), []
    for name, data in errand.files.items():
        (given / name).write_bytes(data)
        options += ["--file", given / name]
    output = await thinkaloud(scene, "ask", *options, errand.text, folder=folder, **errand.settings)
    return output, {path.name: path.read_bytes() for path in folder.iterdir()}


async def _only_history(scene, s):
    await scene.redis.flushall()
    await scene.store_history(PLACE, s)


async def show_version(scene, _):
    expect(version("thinkaloud"), await thinkaloud(scene, "--version"))


async def run(scene, s):
    """Until its first poll."""
    await _only_history(scene, s)
    async with scene.timed(lambda: family(os.getpid())):
        await scene.start_bot()
    await scene.bot.end()


async def setup(scene, _):
    """It tries the token and the model that are set, and is told not to start the bot."""
    scene.lines.append(calls("calculator", expression="1234*5678"))
    keys, line = pty.openpty()
    with os.fdopen(keys, "wb", 0) as typing, os.fdopen(line) as keyboard:
        typing.write(b"n\n")
        expect("All set.", await thinkaloud(scene, "setup", keyboard=keyboard))


async def doctor(scene, s):
    await _only_history(scene, s)
    scene.lines += [calls("calculator", expression="1234*5678")] * 2
    expect(scene.telegram.username, await thinkaloud(scene, "doctor"))


async def chat(scene, s):
    questions = s.paragraphs(1, 200, "questions", words=12)
    output = await thinkaloud(scene, "chat", typed="\n".join(questions))
    assert output.count(ANSWER) == len(questions)
    expect(s.secret, scene.told.last)


async def ask(scene, s):
    expect(ANSWER, await thinkaloud(scene, "ask", s.needle, **own_tools(s, scene)))
    expect(s.secret, scene.told.last)


async def backup(scene, s):
    await _only_history(scene, s)
    await thinkaloud(scene, "backup", path := scene.new_folder() / "backup.json")
    expect(s.secret, path.read_text())
    return path


async def restore(scene, s):
    path = await backup(scene, s)
    await scene.redis.flushall()
    await thinkaloud(scene, "restore", path)
    expect(s.secret, (await scene.database.read(conversations.history(PLACE, 0, 1)))[0].text)


async def forget(scene, s):
    """It only queues the work, which the case of /forget times."""
    await _only_history(scene, s)
    await thinkaloud(scene, "forget", str(PLACE.chat))
    assert await scene.redis.zrange(f"{scene.prefix}chores:due", 0, -1) == ["erase"]


CASES = {
    "thinkaloud --version": show_version,
    **{
        f"thinkaloud {case.__name__}": case
        for case in (run, setup, doctor, chat, ask, backup, restore, forget)
    },
    **cases_for(perform),
}
