"""The worked examples of docs/approvals.md, with the tools and the bot's words as they stand on the page."""

import re
from pathlib import Path

from tests.stories.world import calls

PAGE = (Path(__file__).parents[3] / "docs/approvals.md").read_text("utf-8")
TOOLS = re.search(r"(?s)```python\n(.*?)```", PAGE)[1]
SWITCH_ON = re.search(r"`(/settings .*?)`", PAGE)[1]
LATE = "Mail Bo that I am late"


def quotations_in_example(number):
    section = PAGE.partition(f"## Example {number}")[2].partition("\n## ")[0]
    return re.findall(r"(?m)^> (.+)", section)


async def start(world, tools=TOOLS):
    folder = world.folder / "tools"
    folder.mkdir()
    (folder / "office.py").write_text(tools)
    await world.start(TOOLS_DIR=folder)
    await world.ask(world.admin, SWITCH_ON)


async def mail(world, question, text):
    world.model.script(calls("send_mail", to="Bo", text=text), "Done.")
    return await world.ask(world.member, question)


async def test_a_tools_own_rule_waits_for_a_bot_admin(world):
    request, refusal = quotations_in_example(1)
    group = world.group(members=[world.admin, world.member])
    await start(world)
    world.model.script(calls("refund", order=17), "Done.")
    card = await world.ask(world.member, "Refund order 17", group)
    assert request in card.text
    assert not any(request in text for text in world.admin.chat.texts)

    assert await world.press(world.member, card, "Approve") == refusal
    assert len(world.model.requests) == 1
    await world.press(world.admin, card, "Approve")
    assert world.model.requests[-1].last == "Order 17 is refunded."

    world.model.script("I cannot.")
    await world.ask(world.member, "Refund order 18")
    offered = world.model.requests[-1].tools
    assert "send_mail" in offered
    assert "refund" not in offered


async def test_outside_text_makes_a_write_wait_for_the_asker(world):
    (reason,) = quotations_in_example(2)
    await start(world)
    await mail(world, LATE, "I am late.")
    assert world.model.requests[-1].last == "Sent."

    world.model.script(calls("send_mail", to="Bo", text="Sales rose."), "Done.")
    world.member.send("document", b"Sales rose by 4%.", name="report.txt", caption="Mail Bo a summary")
    await world.idle()
    card = world.member.chat.last
    assert reason in card.text
    await world.press(world.member, card, "Approve")
    assert world.model.requests[-1].last == "Sent."

    await world.ask(world.member, "/new")
    for text in ("I am here.", "I am leaving."):
        assert (await mail(world, f"Mail Bo: {text}", text)).text.startswith("Done.")


async def test_without_its_trust_the_first_mails_result_holds_the_second(world):
    await start(world, TOOLS.replace(', trust="model"', ""))
    await mail(world, LATE, "I am late.")
    assert "Approve" in (await mail(world, "Mail Bo that I am here", "I am here.")).buttons


async def test_a_repeat_after_retry_waits_for_the_asker(world):
    (reason,) = quotations_in_example(3)
    await start(world)
    await mail(world, LATE, "I am late.")
    card = await mail(world, "/retry", "Sorry, I will be late.")
    assert reason in card.text
    await world.press(world.member, card, "Deny")
    assert "did not approve" in world.model.requests[-1].last
    assert world.model.requests[-1].text.count("Sent.") == 1
