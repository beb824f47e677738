"""The pages of /settings, as one caller sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bot.feature import Switch
from bot.features.settings import scopes
from bot.features.settings.page_parts import Menu, Pages
from bot.features.settings.scopes import CHAT, DEFAULTS, OF_A_TOPIC, OFFERS, TOPIC
from bot.features.settings.tool_pages import SEARCH_MARK, ToolPages
from bot.intake.incoming import Incoming, stale
from bot.language import LANGUAGES, catalogue, t
from bot.policy.access import Right
from bot.runtime import Runtime
from bot.store.choices import SOURCE, TOOL
from bot.view.post import Button, Keyboard, clip, digest, grid
from bot.wiring import providers

STEP_CHOICES = (1, 3, 5, 10, 20, 40)
MAX_MODELS = 90  # a message has up to 100 buttons
MAX_PROVIDERS = 40
TOPIC_PAGES = ("home", *OF_A_TOPIC)


async def show(incoming: Incoming, scope: str, page: str, query: str = "") -> None:
    await scopes.require(incoming, scope, Right.ASK)
    menus = Menus(incoming.caller, scope, bool(incoming.message.chat.is_forum), query or searched(incoming))
    menu = menus.page(page)
    if not menu:
        raise stale()
    incoming.reply(*menu)


def searched(incoming: Incoming) -> str:
    """Return the query of the page whose button was pressed, if that is a page of a search."""
    lines = (incoming.message.text or "").splitlines()[:2] if incoming.pressed else []
    return next((line.removeprefix(SEARCH_MARK) for line in lines if line.startswith(SEARCH_MARK)), "")


def prompt_request(scope: str) -> str:
    if scope == TOPIC:
        return t("✏️ Reply to this message with the instructions for this topic.")
    if scope == CHAT:
        return t("✏️ Reply to this message with the instructions for this chat.")
    return t("✏️ Reply to this message with the default instructions for all chats.")


def switches(runtime: Runtime) -> dict[str, Switch]:
    return {switch.name: switch for switch in runtime.declared(Switch) if switch.when(runtime.settings)}


@dataclass
class Menus(Pages):
    forum: bool = False
    query: str = ""

    @property
    def models(self) -> list[str]:
        return [name for name in self.options.models if self.admin or self.options.offers_model(name)]

    @property
    def _pages(self) -> dict[str, tuple[str, Callable[[], Menu | None]]]:
        """The pages that the home page leads to, each with its label and the function that draws it."""
        pages: dict[str, tuple[str, Callable[[], Menu | None]]] = {
            "model": (t("Model"), self._model),
            "tools": (t("Tools"), self._tools),
        }
        if self.scope == OFFERS:
            return pages
        pages["prompt"] = t("Instructions"), self._prompt
        pages["steps"] = t("Step limit"), self._steps
        pages["thinking"] = t("Thinking"), self._thinking
        pages["language"] = t("Language"), self._language
        in_a_group = self.scope != DEFAULTS and not self.caller.place.private
        for switch in switches(self.caller.runtime).values():
            if in_a_group or not switch.refusal:
                pages[switch.name] = switch.title(), partial(self._on_or_off, switch)
        return pages

    def page(self, name: str) -> Menu | None:
        """Draw a page with its title and its ways out. The result is None if there is no such page."""
        menu = self._body(name)
        if not menu:
            return None
        text, buttons = menu
        option = name.partition("-")[0]
        rows = [*buttons, *self._levels(option)]
        if name != "home":
            rows.append((self.link("« " + t("Settings"), "home"),))
        return f"{self._title(option)}\n{text}".strip(), tuple(rows)

    def _body(self, name: str) -> Menu | None:
        match name.split("-"):
            case ["home"]:
                return self._home()
            case ["tools", which, number] if number.isdecimal():
                return self._tools(which, int(number))
            case ["model", "more"] if self.admin and self.scope != OFFERS:
                return self._more_models()
        if name not in self._pages:
            return None
        _, draw = self._pages[name]
        return draw()

    @property
    def _whole(self) -> str:
        return t("Whole chat") if self.caller.place.private else t("Whole group")

    def _topic_has_its_own(self, option: str) -> bool:
        """Whether the caller's topic has a choice of its own."""
        options = self.caller.options
        if option == "tools":
            return any(key.startswith((TOOL, SOURCE)) for key in options.topic)
        return bool(options.topic) if option == "home" else options.choice_stands(options.topic, option)

    def _title(self, option: str) -> str:
        if self.scope == DEFAULTS:
            return t("Defaults for all chats")
        if self.scope == OFFERS:
            return t("What group admins may pick")
        if self.scope == CHAT or option not in TOPIC_PAGES:
            overruled = " " + t("(this topic has its own)") if self._topic_has_its_own(option) else ""
            return self._whole + overruled if self.forum or self.caller.place.topic else ""
        if self._topic_has_its_own(option):
            return t("This topic (📌 marks its own)") if option == "home" else "📌 " + t("This topic")
        if self.caller.place.private:
            return t("This topic (as in the whole chat)")
        return t("This topic (as in the whole group)")

    def _levels(self, option: str) -> Keyboard:
        """Return the buttons that lead from a topic's page to the whole chat's, and back."""
        if not (self.caller.place.topic and self.scope in (TOPIC, CHAT) and option in TOPIC_PAGES):
            return ()
        if self.scope == CHAT:
            return ((self.link(t("This topic") + " »", option, TOPIC),),)
        undo = t("Use the chat's") if self.caller.place.private else t("Use the group's")
        reset = [Button(undo, f"reset:{option}")] if self._topic_has_its_own(option) else []
        return ((*reset, self.link(f"{self._whole} »", option, CHAT)),)

    def _choices(self, option: str, labels: dict[str, str], now: str, width: int) -> Keyboard:
        return grid(
            (self.choice(label, option, value, value == now) for value, label in labels.items()), width
        )

    def _home(self) -> Menu:
        buttons = grid((self.link(label, page) for page, (label, _) in self._pages.items()), 2)
        if self.admin:
            labels = {CHAT: t("This chat"), DEFAULTS: t("Defaults"), OFFERS: t("Offers")}
            del labels[CHAT if self.scope == TOPIC else self.scope]
            buttons += grid((self.link(f"{label} »", "home", scope) for scope, label in labels.items()), 2)
        return "" if self.scope == OFFERS else self._summary(), buttons

    def _summary(self) -> str:
        options = self.options
        lines = {
            "model": t("Model: {name}", name=options.model),
            "tools": t("Tools switched on: {count}", count=len(options.tools)),
            "prompt": t("Instructions: {text}", text=clip(options.prompt, 100) or "—"),
            "steps": t("Step limit: {count}", count=options.steps),
            "thinking": self._thinking()[0],
        }
        for option in lines:
            if self.scope == TOPIC and self._topic_has_its_own(option):
                lines[option] += " 📌"
        return "\n".join(lines.values())

    def _model(self) -> Menu:
        options = self.options
        names = self.models[:MAX_MODELS]
        if self.scope == OFFERS:
            buttons = [self.switch(name, "model", options.offers_model(name)) for name in names]
            return t("Models"), grid(buttons, 1)
        buttons = [self.choice(name, "model", digest(name), name == options.model) for name in names]
        if self.admin:
            buttons.append(self.link(t("Add or remove…"), "model-more"))
        return t("Model: {name}", name=options.model), grid(buttons, 1)

    def _more_models(self) -> Menu:
        servers = providers(self.caller.runtime.settings)[:MAX_PROVIDERS]
        lists = (Button(f"{name} »", f"models:{self.scope}:{digest(name)}:0:") for name in servers)
        added = (
            Button(f"🗑 {name}", f"unadd:{self.scope}:{digest(name)}") for name in self.options.added_models
        )
        text = t(
            "Pick from a provider's list, or write /model provider:name. I try a model before I keep it."
        )
        return text, (*grid(lists, 3), *grid(added, 1))

    def _tools(self, which: str = "sources", number: int = 0) -> Menu | None:
        return ToolPages(self.caller, self.scope, self.query).page(which, number)

    def _steps(self) -> Menu:
        now = self.options.steps
        counts = [n for n in sorted({*STEP_CHOICES, now}) if self.admin or self.options.offers_steps(n)]
        labels = {str(count): str(count) for count in counts}
        return t("Step limit: {count}", count=now), self._choices("steps", labels, str(now), 4)

    def _thinking(self) -> Menu:
        labels = {"full": t("Thoughts and actions"), "actions": t("Actions only"), "off": t("Nothing")}
        now = self.options.thinking
        return t("Thinking shown: {level}", level=labels[now]), self._choices("thinking", labels, now, 1)

    def _prompt(self) -> Menu:
        row = [Button(t("Write"), f"write:{self.scope}")]
        if self.scope != TOPIC:
            row.append(self.choice(t("Clear"), "prompt", "default", chosen=False))
        return t("Instructions: {text}", text=self.options.prompt or "—"), (tuple(row),)

    def _language(self) -> Menu:
        labels = {"auto": t("Each person's own")} | {code: catalogue(code)["name"] for code in LANGUAGES}
        now = self.options.value("language") or "auto"
        return t("Language: {name}", name=labels.get(now, now)), self._choices("language", labels, now, 2)

    def _on_or_off(self, switch: Switch) -> Menu:
        now = "on" if self.options.is_on(switch.name) else "off"
        labels = {"on": t("On"), "off": t("Off")}
        return switch.describe(self.caller), self._choices(switch.name, labels, now, 2)
