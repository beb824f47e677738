"""The model that the examples use: MODEL, at OPENAI_BASE_URL with OPENAI_API_KEY where those are set."""

import os
import sys

from agent.model import Model
from agent.models import connect
from agent.providers.vendors import VENDORS


def chosen_model(protocol: str = "auto") -> Model:
    name = os.getenv("MODEL") or sys.exit("Set MODEL, for example to ollama:qwen3:8b.")
    # OpenAI's address and key are for a bare name, and must not go to the vendor in `vendor:name`.
    prefix = name.partition(":")[0]
    if prefix in VENDORS and prefix != "openai":
        return connect(name, api_key=os.getenv(VENDORS[prefix].key_variable or ""), protocol=protocol)
    return connect(
        name, base_url=os.getenv("OPENAI_BASE_URL"), api_key=os.getenv("OPENAI_API_KEY"), protocol=protocol
    )
