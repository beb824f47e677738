"""Settings as people type them."""

import os
from contextlib import aclosing
from pathlib import Path

import pytest

from bot import environment as module
from bot.cli.advice import misspellings
from bot.errors import SetupError
from bot.settings import load_settings
from bot.wiring import open_models, servers_of
from tests.agent.providers.asking import ask
from tests.fakes.model import FakeModel


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(module, "SECRETS_DIR", tmp_path / "secrets")

    def load(text="", encoding="utf-8", **environment):
        Path(".env").write_bytes(text.encode(encoding))
        monkeypatch.setattr(os, "environ", environment)
        return load_settings()

    return load


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMODEL=a:b\r\nADMIN_USER_IDS=1,2\r\n",
        "export MODEL = \"a:b\"\n  ADMIN_USER_IDS= ' 1, 2 '",
        "model=a:b  # mine\n\nadmin_user_ids=1 2,\nMAX_STEPS=\nPORT= # later\nPASSED_ON",
        "MODEL=old\nMODEL=a:b\nADMIN_USER_IDS=1,2",
    ],
)
def test_a_file_as_people_save_it_equals_a_clean_one(load, text):
    clean = load("MODEL=a:b\nADMIN_USER_IDS=1,2\n")
    assert (clean.model, clean.admin_user_ids) == ("a:b", {1, 2})
    assert load(text).model_dump(exclude={"variables"}) == clean.model_dump(exclude={"variables"})


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("pa$$w#rd$HOME", "pa$$w#rd$HOME"),
        ("#first", "#first"),
        ("a${unset}b", "a${unset}b"),
        ('"a # b"', "a # b"),
        ("'${HOME}'", "${HOME}"),
        ("${HOME}-${unset:-x}", "/h-x"),
    ],
)
def test_dollars_and_hashes_survive(load, typed, value):
    assert load(f"OPENAI_API_KEY={typed}", HOME="/h").openai_api_key.get_secret_value() == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MODEL=a\n\n\nOPENAI_API_KEY: hush", "line 4: write NAME=value"),
        ('OPENAI_API_KEY="hush', "line 1: .* quotes"),
        ("123:hush", "line 1"),
        ("SYSTEM_PROMPT=You are the #1 bot", "SYSTEM_PROMPT short"),
        ("OPENAI_API_KEY_FILE=hush", "OPENAI_API_KEY_FILE: No such file"),
        ("OPENAI_API_KEY=hush\nOPENAI_API_KEY_FILE=x", "Both"),
        ("TELEGRAM_PROXY=socks5://me:hush#@host:1", "TELEGRAM_PROXY: .*percent-encode"),
        ("HTTPS_PROXY=ftp://me:hush@host", "HTTPS_PROXY: write"),
    ],
)
def test_what_cannot_be_read_is_named_but_not_quoted(load, text, message):
    with pytest.raises(SetupError, match=message) as raised:
        assert load(text).secrets
    assert "hush" not in str(raised.value)


def test_utf_16_is_named(load):
    with pytest.raises(SetupError, match="UTF-8"):
        load("MODEL=a", "utf-16")


@pytest.mark.parametrize("end", ["", "/", "/bot", "/bot/", "/bot1:Ab-c"])
@pytest.mark.parametrize("root", ["http://bot", "https://host:8081/tg"])
def test_the_bot_api_address_is_cut_to_its_root(load, root, end):
    assert load(TELEGRAM_API_URL=root + end).telegram_api_url == root


@pytest.mark.parametrize("end", ["", "/", "/v1", "/v1/"])
def test_a_base_url_needs_no_version(load, end):
    servers = servers_of(load(OPENAI_BASE_URL=f"http://a{end}", OLLAMA_BASE_URL=f"http://a{end}"))
    assert servers["openai"].base_url == servers["ollama"].base_url == "http://a/v1"


def test_the_environment_beats_the_file_unless_it_is_empty(load):
    settings = load("MODEL=file\nMAX_STEPS=3\nDATA_DIR=~/d", MODEL="env", MAX_STEPS="", HOME="/h")
    assert (settings.model, settings.max_steps, settings.data_dir) == ("env", 3, Path("/h/d"))


def test_secrets_come_from_files_and_are_hidden(load):
    Path("token").write_text("1:from-file\n")
    Path("mcp.json").write_text('{"key": "${SHOP_KEY}"}')
    Path("secrets").mkdir()
    files = {"groq_api_key": "gsk-1\n", "SHOP_KEY": "shop", "brave_api_key": "loses", "others": "x"}
    for name, text in files.items():
        Path("secrets", name).write_text(text)
    settings = load(
        "BRAVE_API_KEY=wins-1\nMCP_CONFIG=mcp.json", TELEGRAM_BOT_TOKEN_FILE="token", MODEL_FILE="x"
    )
    assert {"1:from-file", "gsk-1", "wins-1"} <= set(settings.secrets)
    assert settings.variables["SHOP_KEY"] == "shop"
    assert "OTHERS" not in settings.variables


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("TELEGRAM_TOKEN", "TELEGRAM_BOT_TOKEN"),
        ("MODLE", "MODEL"),
        ("ALLOWED_USERS_IDS", "ALLOWED_USER_IDS"),
        ("ANTROPIC_API_KEY", "ANTHROPIC_API_KEY"),
        ("REDIS_URI", "REDIS_URL"),
    ],
)
def test_a_misspelt_setting_is_named_with_a_suggestion(load, typed, meant):
    advice = [f"{typed} is not a setting, so it is ignored. Did you mean {meant}?"]
    assert list(misspellings(load(f"{typed}=1"))) == advice
    assert list(misspellings(load(**{typed: "1"}))) == advice


def test_other_programs_variables_are_left_alone(load):
    Path("mcp.json").write_text('{"env": {"A": "${REDIS_URI}"}}')
    names = (
        "REDIS_URI",
        "REDIS_HOST",
        "XAI_API_KEY",
        "AZURE_OPENAI_API_KEY",
        "UV_LOG_LEVEL",
        "OPENAI_ORG_ID",
    )
    text = "MCP_CONFIG=mcp.json\n" + "".join(f"{name}=1\n" for name in names)
    assert not list(misspellings(load(text, MODE="1", OLLAMA_HOST="0.0.0.0", SSL_CERT_FILE="none")))


async def test_a_models_own_settings_outrank_the_general_ones(load):
    async with FakeModel(respond=lambda request: "Hi") as server:
        settings = load(
            """MODEL_SETTINGS='{"openai:big": {"context_tokens": 200000, "reasoning_effort": "high"}}'""",
            OPENAI_BASE_URL=server.url,
            MODELS="small,big",
            CONTEXT_TOKENS="20000",
            MAX_REPLY_TOKENS="5000",
            REASONING_EFFORT="Low",
            EXTRA_HEADERS='{"X-Gate": "Bearer opensesame-1", "X-Tier": "2"}',
        )
        async with aclosing(open_models(settings)) as models:
            small, big = map(models.get, settings.model_names)
            assert await big.context_tokens() - await small.context_tokens() == 180_000
            for model in (small, big):
                await ask(model)
    sent = [(r.limit, r.body["reasoning_effort"], r.headers["X-Tier"]) for r in server.requests]
    assert sent == [(5000, "low", "2"), (5000, "high", "2")]
    assert {"opensesame-1", "2"} & set(settings.secrets) == {"opensesame-1"}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"MODEL_SETTINGS": '{"ollama:m": {"context": 9000}}'}, "MODEL_SETTINGS.ollama:m.context"),
        ({"MODEL_SETTINGS": '{"olama:m": {}}'}, "MODEL_SETTINGS: olama:m names no known server"),
        ({"EXTRA_HEADERS": '{"X-Key": "a\\nb"}'}, "EXTRA_HEADERS: A header is a name and one line"),
        ({"REASONING_EFFORT": "most"}, "REASONING_EFFORT.*'high'"),
        ({"MODEL": "azure:gpt", "AZURE_API_KEY": "k"}, "set AZURE_BASE_URL"),
    ],
)
def test_a_bad_setting_for_a_model_is_named(load, variables, message):
    with pytest.raises(SetupError, match=message):
        open_models(load("MODEL=ollama:m", **variables))
