import subprocess
import sys

PROGRAM = """
import sys
from bot.cli.lean import UNUSED_EXTRAS, import_without_extras
import_without_extras(*UNUSED_EXTRAS)
import bot.app
print(*sys.modules)
import cryptography.x509
"""
EXTRAS = {"click", "cryptography", "opentelemetry", "pygments", "pytz", "rich"}
LOADED_WHEN_USED = {"PIL", "genai_prices", "lxml", "markdown_it", "matplotlib", "mcp", "starlette", "yaml"}


def test_the_bot_starts_without_heavy_libraries_and_can_load_them_later():
    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()
    assert "bot.app" in loaded
    assert not (EXTRAS | LOADED_WHEN_USED) & set(loaded)
