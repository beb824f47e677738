"""`thinkaloud setup`. It only ever adds lines to `.env`, each once it is known to work."""

import asyncio
import os
import re
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from getpass import getpass

import httpx

from agent.model import ModelError
from agent.models import Models
from agent.providers.ollama import loaded_sizes
from agent.providers.sizes import UNREADABLE
from agent.providers.vendors import NO_ADDRESS, VENDORS
from agent.react.protocol import is_small
from agent.transcript import Usage
from bot.cli.advice import for_the_operator, missing, program
from bot.cli.doctor import NO_CONTACT, Finding, TokenRefused, Unreachable, ask_telegram, judge_trial
from bot.cli.terminal import harmless
from bot.environment import ENV_FILE
from bot.errors import SetupError
from bot.prices import Prices
from bot.settings import BadSetting, Settings, load_settings
from bot.wiring import listed_models, open_models, servers_of, trial

BOTFATHER = """\
  Open https://t.me/BotFather, send /newbot, and choose a name and a username.
  It replies with a token like 123456:ABC-def. Paste that here.
  No token at hand? Press Enter, and try the agent in this terminal."""
SUGGESTED = {
    "openai": "gpt-6-luna",
    "anthropic": "claude-haiku-5-5",
    "dashscope": "qwen3.8-flash",
    "deepseek": "deepseek-flash",
    "gemini": "gemini-flash-latest",
}
NO_OLLAMA = """\
  No Ollama with a model was found. For a free model on this machine, install it from
  https://ollama.com, run `ollama pull qwen3:8b`, and run setup again. Or choose a provider:"""
SMALL_MODEL = """
  It has under 4 billion parameters. Expect it to get about half of the questions that need a tool
  wrong, often without saying so. For real work, use one of 8 billion or more, such as qwen3:8b."""
OWN = "another server that speaks OpenAI's API"


def guide(settings: Settings) -> str | None:
    """Asks for what is missing, and returns the command to go on with, if any."""
    if not sys.stdin.isatty():
        raise SetupError(f"Setup needs a terminal. {missing(settings) or 'No setting is missing.'}")
    print("Thinkaloud needs a Telegram bot and a model. Ctrl-C leaves at any time.")
    print(f"Settings go in {ENV_FILE.resolve()}")
    try:
        print("\nStep 1 of 2: the Telegram bot")
        has_token = _token(settings)
        print("\nStep 2 of 2: the model")
        _model(load_settings())
        print(f"\n`{program(settings)} doctor --live` tries the model with a chart, an image and its cache.")
        if not settings.wikipedia_contact:
            print(NO_CONTACT)
        if has_token:
            print(f"\nAll set. `{program(settings)}` runs the bot, until Ctrl-C.")
            if not settings.admin_user_ids:
                print("At its first start it prints a link. Open that to become its admin.")
            return "run" if _agrees("Start the bot now?") else None
        print(f"\nOnce you have a token, run `{program(settings)} setup` again.")
        return "chat" if _agrees("Chat in this terminal now?") else None
    except (EOFError, KeyboardInterrupt):
        print()
        raise SetupError(f"Setup stopped. `{program(settings)} setup` goes on from here.") from None


def _token(settings: Settings) -> bool:
    if settings.telegram_bot_token:
        me, _ = asyncio.run(ask_telegram(settings))
        print(f"  Keeping the token of @{me.username}.")
        return True
    print(BOTFATHER)
    while answer := getpass("  Token (stays hidden): ").strip():
        try:
            token = re.search(r"[0-9]+:[A-Za-z0-9_-]+", answer)
            if not token:
                raise SetupError("That is no token. Copy the line with a colon from BotFather's reply.")
            _try_token({"TELEGRAM_BOT_TOKEN": token[0]})
            return True
        except SetupError as error:
            print(f"  {error}")
    return False


def _try_token(new: dict[str, str]) -> None:
    while True:
        print("  Asking Telegram…")
        try:
            me, _ = asyncio.run(ask_telegram(load_settings(**new)))
            break
        except TokenRefused:
            raise TokenRefused("that token") from None
        except SetupError as error:
            bad_proxy = isinstance(error, BadSetting) and error.name == "TELEGRAM_PROXY"
            if not (isinstance(error, Unreachable) or bad_proxy) or load_settings().telegram_proxy:
                raise
            print(f"  {error}")
            new["TELEGRAM_PROXY"] = _ask("A proxy, as socks5://host:port, or Enter to try again")
    _save(new)
    print(f"  That is @{me.username}. Saved.")


def _model(settings: Settings) -> None:
    if settings.model or settings.models:
        print(f"  Keeping {settings.model_names[0]}. To change it, edit MODEL.")
        if not _try_and_save({}):
            raise SetupError(f"Mend that in {ENV_FILE} or the environment, and run setup again.")
        return
    while True:
        try:
            if _try_and_save(_choose(settings)):
                return
        except SetupError as error:
            print(f"  {error}")
        print()


def _choose(settings: Settings) -> dict[str, str]:
    """Asks for a model, and returns the variables that it needs."""
    local = asyncio.run(_offered(settings, "ollama")) or []
    if not local:
        print(NO_OLLAMA)
    small = asyncio.run(_small_models(settings)) if local else set()
    local.sort(key=lambda name: name in small)  # so that the one suggested is large enough
    local_models = {
        f"ollama:{name}": "on your Ollama" + (", small" if name in small else "") for name in local
    }
    vendors = [name for name, row in servers_of(settings).items() if row.key_variable and name in VENDORS]
    options = local_models | dict.fromkeys(vendors, "with an API key") | {"other": OWN}
    choice = _pick(options, suggest_first=bool(local))
    if choice in local_models:
        return {"MODEL": choice}
    own_server = choice == "other"
    vendor = "openai" if own_server else choice
    new = _address_and_key(settings, vendor, own_server)
    names = asyncio.run(_offered(load_settings(**new), vendor)) if own_server else None
    if names:
        name = _pick(dict.fromkeys(names, ""), suggest_first=True)
    else:
        name = _ask("Model", SUGGESTED.get(choice, ""))
    prefix = f"{vendor}:"
    return new | {"MODEL": prefix + name.removeprefix(prefix)}


def _address_and_key(settings: Settings, vendor: str, own_server: bool) -> dict[str, str]:
    new: dict[str, str] = {}
    if (own_server and not settings.openai_base_url) or servers_of(settings)[vendor].base_url == NO_ADDRESS:
        address = ""
        while "://" not in address:  # no scheme is guessed: with http://, a key would travel in the clear
            address = _ask("Its address, starting with http:// or https://")
        new[f"{vendor.upper()}_BASE_URL"] = address
    key = f"{vendor.upper()}_API_KEY"
    if key not in settings.variables:
        if_blank = "for none" if own_server else "goes back"
        new[key] = getpass(f"  API key (stays hidden; Enter {if_blank}): ").strip()
        if not (new[key] or own_server):
            raise SetupError("Choose again.")
    elif not _agrees(f"  {key} is already set. Send it to that server?"):
        raise SetupError(f"To use another key, first remove {key} from {ENV_FILE} or the environment.")
    return new


@asynccontextmanager
async def _client(settings: Settings) -> AsyncIterator[httpx.AsyncClient]:
    """The client that the models will have, before any of them is chosen."""
    models = Models({}, proxy=settings.machine_proxy, exempt=settings.exempt_from_proxy)
    async with aclosing(models):
        yield models.client


async def _offered(settings: Settings, vendor: str) -> list[str] | None:
    async with _client(settings) as client:
        names = await listed_models(client, servers_of(settings)[vendor])
    return names and [harmless(name) for name in names if "embed" not in name]


async def _small_models(settings: Settings) -> set[str]:
    """Those of Ollama's models that are too small to rely on."""
    address = servers_of(settings)["ollama"].outside_api("/api/tags")
    async with _client(settings) as client:
        with suppress(*UNREADABLE):
            listed = (await client.get(address)).json()["models"]
            return {entry["name"] for entry in listed if is_small(loaded_sizes(entry).parameters)}
    return set()


def _try_and_save(new: dict[str, str]) -> bool:
    """Tries the model with these further variables, and saves them if it works."""
    try:
        level, text = asyncio.run(_trial(load_settings(**new)))
    except ModelError as error:
        print(f"  {harmless(for_the_operator(error.halt))}")
        if error.halt.cause != "workspace":
            return False
        workspace = _ask("The workspace's id, from Settings > Workspaces in the Claude Console")
        return bool(workspace) and _try_and_save(new | {"ANTHROPIC_WORKSPACE_ID": workspace})
    print(f"  {harmless(text)}")
    if level != "ok" and not _agrees("  Use it anyway?"):
        return False
    if new:
        _save(new)
        print("  Saved.")
    return True


async def _trial(settings: Settings) -> Finding:
    async with aclosing(open_models(settings.model_copy(update={"fallback_model": ""}))) as models:
        model = models.get(settings.model_names[0])
        print("  Trying it with one tool call. A local model may take a minute to load…")
        level, text = judge_trial(model, await trial(model))
        notes = [text, f"It has room for {await model.context_tokens():,} tokens."]
        if is_small(models.parameters(model.name)):
            notes.append(SMALL_MODEL)
        if _is_unpriced(models, model.name):
            notes.append("Its price is not known, so only caps in tokens apply. MODEL_SETTINGS can give one.")
        return level, " ".join(notes)


def _is_unpriced(models: Models, name: str) -> bool:
    server, _ = models.locate(name)
    return not server.bills_nothing and Prices(models).micro_usd(name, Usage()) is None


def _pick(options: dict[str, str], suggest_first: bool) -> str:
    numbered = {str(number): name for number, name in enumerate(options, 1)}
    width = max(map(len, options))
    for number, name in numbered.items():
        print(f"  {number:>3}  {name:{width}}  {options[name]}".rstrip())
    while True:
        answer = _ask("Number", "1" if suggest_first else "")
        if answer in numbered or answer in options:
            return numbered.get(answer, answer)
        print(f"  Type a number from 1 to {len(options)}.")


def _ask(question: str, default: str = "") -> str:
    hint = f" [{default}]" if default else ""
    return input(f"  {question}{hint}: ").strip() or default


def _agrees(question: str) -> bool:
    return input(f"{question} [Y/n] ").strip().lower() in ("", "y", "yes")


def _save(new: dict[str, str]) -> None:
    def quoted(value: str) -> str:
        return value if re.fullmatch(r"[\w:/.@-]+", value) else "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"

    try:
        with os.fdopen(os.open(ENV_FILE, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+b") as file:
            ENV_FILE.chmod(0o600)
            file.seek(0)
            before = file.read()
            if before and not before.endswith(b"\n"):
                file.write(b"\n")
            file.write("".join(f"{name}={quoted(value)}\n" for name, value in new.items() if value).encode())
    except OSError as error:
        sys.exit(f"thinkaloud: {ENV_FILE} cannot be written ({error.strerror}). Run setup in another folder.")
