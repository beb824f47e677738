"""Who reads a provider's own words."""

import json

import pytest

from tests.fakes import samples
from tests.fakes.model import Fail, FakeModel, Say
from tests.fakes.studio import Studio
from tests.stories.world import calls, eventually

ODD = Fail(400, "Team Acme is suspended for arrears")
SENTENCE = "first answered with an error, so try again or pick another model."
WHOLE = f"{SENTENCE} Details: Team Acme is suspended for arrears"


@pytest.mark.parametrize(("asker", "in_group"), [("member", False), ("member", True), ("admin", True)])
async def test_the_words_go_to_the_admins_own_chat_and_nowhere_else(world, asker, in_group):
    chat = world.group() if in_group else None
    await world.start()
    world.model.script(ODD)
    assert (await world.ask(getattr(world, asker), "Hi", chat)).text == f"⚠️ {SENTENCE}"
    await world.idle()
    assert world.admin.chat.texts == [f"🔔 {WHOLE}"]
    histories = [value for value in (await world.stored()).values() if '"halt"' in str(value)]
    assert histories and "Acme" not in str(histories)


async def test_an_admin_reads_them_on_the_card_each_time_and_gets_no_alert(world):
    await world.start()
    for _ in range(2):
        world.model.script(ODD)
        await world.ask(world.admin, "Hi")
    assert world.admin.chat.texts == [f"⚠️ {WHOLE}"] * 2


async def test_each_wording_makes_one_alert_whatever_its_figures(world):
    await world.start()
    for said in ("Seat 17 has lapsed", "Seat 18 has lapsed", "The team is suspended"):
        world.model.script(Fail(403, said))
        await world.ask(world.member, "Hi")
    await world.idle()
    quoted = [text.partition("Details: ")[2] for text in world.admin.chat.texts]
    assert quoted == ["Seat 17 has lapsed", "The team is suspended"]


async def test_a_content_filters_words_are_for_the_asker(world):
    await world.start()
    world.model.script(Fail(400, "Your input was flagged for harassment"))
    card = await world.ask(world.member, "Hi")
    assert card.text.endswith(
        "reword it or pick another model. Details: Your input was flagged for harassment"
    )
    assert not world.admin.chat.texts


async def test_the_admin_hears_of_the_fallbacks_failure_too(world):
    await world.start(FALLBACK_MODEL="second")
    world.model.script(ODD, Fail(402, "Pay up"))
    assert (await world.ask(world.member, "Hi")).text == f"⚠️ {SENTENCE}"
    await eventually(lambda: len(world.admin.chat.texts) == 2)
    assert any("second is out of credit" in text and "Pay up" in text for text in world.admin.chat.texts)


async def test_a_voice_notes_refusal_is_quoted_to_the_admin_alone(world):
    await world.start(TRANSCRIBE_MODEL="ears")
    world.ears.script(Fail(403, "Request not allowed"))
    note = world.member.send("voice", samples.ogg("Hello"))
    await world.idle()
    assert note.reply.text.endswith("the operator needs to set HTTPS_PROXY.")
    assert world.admin.chat.last.text.endswith("Details: Request not allowed")


async def test_a_pictures_refusal_reaches_the_admin_and_not_the_model(world):
    studio = Studio("local")
    studio.script(ODD)
    async with FakeModel(routes=studio.routes) as server:
        await world.start(SERVERS=json.dumps({"studio": {"base_url": server.url}}), IMAGE_MODEL="studio:m")
        world.model.script(calls("draw_picture", prompt="A cat"), Say("I could not."))
        await world.ask(world.admin, "Draw a cat")
        await eventually(
            lambda: any(text.startswith("🔔") and "Acme" in text for text in world.admin.chat.texts)
        )
    assert "answered with an error" in world.model.requests[-1].last
    assert "Acme" not in world.model.requests[-1].text


async def test_the_workspace_is_named_for_an_anthropic_model_that_is_not_the_default(world):
    async with FakeModel("Spare.", workspace="wrkspc_1") as anthropic:
        await world.start(
            FALLBACK_MODEL="anthropic:claude",
            ANTHROPIC_BASE_URL=anthropic.url,
            ANTHROPIC_API_KEY="sk-ant",
            ANTHROPIC_WORKSPACE_ID="wrkspc_1",
        )
        world.model.script(ODD)
        assert (await world.ask(world.member, "Hi")).text.startswith("Spare.")
    assert "anthropic-workspace-id" not in world.model.requests[0].headers
