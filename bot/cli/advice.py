"""What to tell someone whose settings are missing, misspelt or refused."""

import os
from collections.abc import Iterator
from difflib import get_close_matches

from agent.model import WITH_DETAIL, explain
from agent.transcript import Halt
from bot.environment import used_by_tools
from bot.settings import FROM_FILES, NAMES, Settings

# What other programs call our settings.
ELSEWHERE = {
    "BOT_TOKEN": "TELEGRAM_BOT_TOKEN",
    "OPENAI_API_BASE": "OPENAI_BASE_URL",
    "OPENAI_MODEL": "MODEL",
    "OLLAMA_HOST": "OLLAMA_BASE_URL",
}
# A model's failures that are worded otherwise for the operator than for a chat, by cause or else by reason.
FOR_THE_OPERATOR = {
    "unavailable": "{model} cannot be reached, so check its address and that its server runs.",
    "key": "{model} refused the API key, so check it.",
    "credit": "The account behind {model} is out of credit, so top it up.",
    "no_tools": "{model} refuses native tool calls, so set PROTOCOL=auto.",
    "region": "{model} is not served to this region or network, so set HTTPS_PROXY or use another provider.",
    "forbidden": "The server denies access to {model}.",
    "workspace": "{model} needs the key's workspace, so set ANTHROPIC_WORKSPACE_ID.",
    "billing": "The free plan does not cover {model}, so switch on billing or pick another model.",
    "privacy": "The account's privacy settings rule out {model}, so change them or pick another model.",
    "verification": "{model} is only for verified organisations, so verify yours or pick another model.",
    "unknown": "{model} answered with an error.",
}


def for_the_operator(halt: Halt) -> str:
    """Say what to do about a model's failure, followed by the provider's own words."""
    wording = FOR_THE_OPERATOR.get(halt.cause or halt.reason)
    if not wording:
        return explain(halt)
    sentence = wording.format(model=halt.model)
    return WITH_DETAIL.format(sentence=sentence, detail=halt.detail) if halt.detail else sentence


def program(settings: Settings) -> str:
    return settings.variables.get("THINKALOUD_COMMAND", "thinkaloud")


def missing(settings: Settings) -> str:
    needs = []
    if not settings.telegram_bot_token:
        needs.append("TELEGRAM_BOT_TOKEN (from @BotFather)")
    if not (settings.model or settings.models):
        needs.append("MODEL (such as ollama:qwen3:8b)")
    return f"Put {' and '.join(needs)} in .env." if needs else ""


def misspellings(settings: Settings) -> Iterator[str]:
    """Other programs share the environment and `.env`, so only a near miss of an unset setting counts."""
    known = sorted(NAMES | {f"{name}_FILE" for name in FROM_FILES})
    for name in sorted(settings.variables.keys() - {*known, *used_by_tools(settings.variables)}):
        typed = name.upper()
        in_file = name not in os.environ
        guesses = [ELSEWHERE[typed]] if in_file and typed in ELSEWHERE else []
        guesses += [other for other in known if sorted(other) == sorted(typed)]
        if in_file or "_" in name:
            guesses += get_close_matches(typed, known, n=1, cutoff=0.85)
        if guesses and guesses[0] not in settings.variables and not typed.endswith(f"_{guesses[0]}"):
            yield f"{name} is not a setting, so it is ignored. Did you mean {guesses[0]}?"
