"""Each reader gets the bot's own texts in their own language."""

import re

import pytest

from tests.fakes import samples
from tests.fakes.model import Fail, Rules
from tests.stories.admin_kit import hold, request_for
from tests.stories.world import calls, eventually


@pytest.fixture
def people(world):
    """A Russian bot admin and a Chinese member."""
    world.admin.language_code, world.member.language_code = "ru", "zh-hans"
    return world.admin, world.member


async def test_each_person_in_a_group_is_served_in_their_own_language(world, people):
    olga, mei = people
    others = [world.telegram.person("Rui", language_code="pt-br"), world.telegram.person("Nil")]
    group = world.group(members=[*people, *others])
    await world.start()
    assert "/ask 问题: 提问" in (await world.ask(mei, "/help", group)).text
    assert "/ask ВОПРОС: Задать вопрос" in (await world.ask(olga, "/help", group)).text
    for other in others:
        assert "/ask QUESTION: Ask a question" in (await world.ask(other, "/help", group)).text
    card, _ = await hold(world, mei, chat=group)
    assert await world.press(olga, card, "停止") == "Остановлено."
    assert "已停止。" in card.text


async def test_a_wait_for_approval_is_closed_in_its_own_askers_language(world, people):
    olga, mei = people
    group = world.group(members=[mei], admins=[olga])
    await world.start()
    world.model.script(calls("read_url", url="https://example.invalid/"))
    world.model.respond = lambda request: "Да."
    card = await world.ask(mei, "你好", group)
    await world.ask(olga, "/new", group)
    assert card.text == "⏹ read_url: 对话已继续，这次调用未执行。"


async def test_the_cards_seconds_and_a_blank_description_are_translated(world, people):
    olga, _ = people
    world.model.models = {"first": Rules(images=False), "eyes": Rules()}
    await world.start(VISION_MODEL="eyes")
    world.model.script(calls("calculator", expression="6*7"), "42.", " ")
    assert re.search(r"Шагов: 1 · [\d.]+ с\n", (await world.ask(olga, "6*7?")).text)
    photo = olga.send("photo", samples.jpeg())
    await world.idle()
    assert photo.reply.text.startswith("⚠️ Я не смог разобрать изображение")


async def test_a_chats_setting_beats_the_default_which_beats_telegram(world, people):
    olga, mei = people
    await world.start()
    await world.ask(olga, "/settings default language ru")
    menu = await world.ask(mei, "/settings")
    await world.press(mei, menu, "Язык")
    await world.press(mei, menu, "English")
    assert menu.text == "Language: English"
    await world.press(mei, menu, "Each person's own")
    assert menu.text == "语言：跟随各人的语言"


async def test_a_request_and_its_welcome_come_in_their_readers_languages(world, people):
    olga, _ = people
    li = world.telegram.person("Li", language_code="zh-hans")
    await world.start()
    await world.ask(olga, "/start")
    await world.restart()
    await world.press(li, await world.ask(li, "你好"), "申请使用")
    assert olga.chat.last.text == f"Li ({li.id}) просит доступ."
    await world.press(olga, olga.chat.last, "Разрешить")
    assert olga.chat.last.text == f"Доступ для Li ({li.id}) открыт."
    assert li.chat.last.text.startswith("管理员已为你开通权限")


async def test_each_admin_is_alerted_in_their_own_language(world, people):
    olga, mei = people
    bob = world.telegram.person("Bob", language_code="ru")
    await world.start(ADMIN_USER_IDS=f"{olga.id},{bob.id}")
    await world.ask(olga, "/start")
    await world.ask(bob, "/settings language en")
    world.model.script(Fail(401, "Bad key."))
    assert "拒绝了 API 密钥" in (await world.ask(mei, "你好")).text
    assert "не принимает ключ API" in olga.chat.last.text
    assert "refused the API key" in bob.chat.last.text


async def test_a_question_stores_no_language(world, people):
    await world.start()
    for person in people:
        await request_for(world, person)
        await request_for(world, person, text="/ask Hello")
    assert not [key for key in await world.stored() if key.startswith("options:")]


async def test_a_prompt_can_be_answered_in_another_language(world, people):
    olga, mei = people
    group = world.group(members=people)
    await world.start()
    prompt = await world.ask(mei, "/ask", group)
    assert prompt.text == "你想问什么？"
    world.model.script("Хорошо.")
    olga.say("Как дела?", group, reply_to=prompt)
    await world.idle()
    assert "Как дела?" in world.model.requests[-1].text and prompt.text not in world.model.requests[-1].text

    menu = await world.ask(olga, "/settings")
    await world.press(olga, menu, "Инструкция")
    await world.press(olga, menu, "Написать")
    prompt = olga.chat.last
    await world.ask(olga, "/settings language zh")
    assert (await world.ask(olga, "Be kind", reply_to=prompt)).text == "指令：Be kind"


async def test_an_anonymous_admin_gets_the_language_of_whoever_added_the_bot(world, people):
    _, mei = people
    group = world.group(admins=[mei], bot="left")
    await world.start()
    mei.add_bot(group)
    await world.idle()
    assert (await world.ask(mei, "/stop", group, anonymous=True)).text == "当前没有正在处理的问题。"
    await world.ask(mei, "/settings language ru", group, anonymous=True)
    assert (await world.ask(mei, "/stop", group, anonymous=True)).text == "Сейчас ничего не выполняется."


async def test_every_role_has_a_menu_in_every_language(world):
    await world.start()
    menus = world.telegram.commands
    await eventually(lambda: len(menus) >= 9 and {"zh", "ru"} <= {c for s, c in menus if s[0] == "chat"})
    for scope in (("default",), ("all_chat_administrators",), ("chat", world.admin.id)):
        english, chinese, russian = (menus[scope, code] for code in ("", "zh", "ru"))
        firsts = [menu[0]["description"] for menu in (english, chinese, russian)]
        assert firsts == ["Ask a question", "提问", "Задать вопрос"]
        assert len(english) == len(chinese) == len(russian)
