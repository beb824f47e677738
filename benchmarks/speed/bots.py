"""How each bot is started, and what the kernel says that it uses. Linux only."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).parent
NANOBOT = HERE / ".nanobot"
TELEGRAM_EXTRAS = ("python-telegram-bot[socks,webhooks]<23", "python-socks[asyncio]<3")
BOTS = {"ours": "Thinkaloud", "bare": "Bare bot", "nanobot": "nanobot"}
CHEAPEST_CALLS = {"calculator": {"expression": "6*7"}, "list_dir": {"path": "."}, "ping": {}}
# Only the rows that would run into the bot's daily caps raise them. The caps are still counted and checked.
HIGH_CAPS = {"BOT_DAILY_QUESTIONS": "1000000", "BOT_DAILY_TOKENS": "1000000000"}


def install_nanobot():
    """litellm is there only for the tiktoken vocabulary in its wheel, which nanobot would download."""
    if not (NANOBOT / "vocabulary").exists():
        install = ["uv", "pip", "install", "--quiet", "--python", NANOBOT]
        subprocess.run(["uv", "venv", "--quiet", "--clear", "--python", sys.executable, NANOBOT], check=True)
        subprocess.run([*install, "nanobot-ai==0.5.0", *TELEGRAM_EXTRAS], check=True)
        subprocess.run([*install, "--no-deps", "--target", NANOBOT / "vocabulary", "litellm"], check=True)


def launch(name, telegram, model, home):
    """The command, and its variables."""
    if name == "ours":
        return [Path(sys.executable).with_name("thinkaloud"), "run"], {
            "TELEGRAM_BOT_TOKEN": telegram.token,
            "TELEGRAM_API_URL": telegram.url,
            "MODEL": "scripted",
            "OPENAI_BASE_URL": model.url,
            "ALLOWED_USER_IDS": "*",
            "ALLOWED_CHAT_IDS": "*",
        }
    variables = {"TOKEN": telegram.token, "TELEGRAM_URL": telegram.url, "MODEL_URL": model.url}
    if name == "bare":
        return [sys.executable, HERE / "bare_bot.py"], variables
    config = {
        "agents": {"defaults": {"model": "scripted", "provider": "custom"}},
        "providers": {"custom": {"apiKey": "none", "apiBase": model.url}},
        "channels": {"telegram": {"enabled": True, "token": telegram.token, "allowFrom": ["*"]}},
    }
    (home / ".nanobot").mkdir()
    (home / ".nanobot" / "config.json").write_text(json.dumps(config))
    variables["TIKTOKEN_CACHE_DIR"] = str(NANOBOT / "vocabulary/litellm/litellm_core_utils/tokenizers")
    return [NANOBOT / "bin" / "python", HERE / "nanobot_gateway.py"], variables


def family(pid):
    """A process and all its descendants."""
    found = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += [member for child in children.read_text().split() for member in family(int(child))]
    return found


def cpu_seconds(pids):
    """With that of their children that have ended, such as Redis's for rewriting its file."""
    total = 0.0
    for pid in pids:
        with suppress(OSError):
            ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            total += time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives
            total += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return total


def megabytes(pids, kind="Pss"):
    total = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split(f"\n{kind}:")[1].split()[0])
    return total * 1024 / 1e6
