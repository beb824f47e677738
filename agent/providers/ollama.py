"""Reads what Ollama's own pages, /api/ps and /api/show, tell of a model."""

import re

from agent.providers.sizes import Sizes, count_in
from agent.providers.wires.wire import Json

MAGNITUDES = {"K": 10**3, "M": 10**6, "B": 10**9, "T": 10**12}
# What `ollama run` uses where the Modelfile is silent. Ollama's /v1 sets both to 1 unless they are sent.
SAMPLING = {"temperature": 0.8, "top_p": 0.9}


def loaded_sizes(loaded: Json) -> Sizes:
    """Read the sizes in an entry of /api/ps."""
    details = loaded.get("details") or {}
    parameters = None
    if written := re.fullmatch(r"(\d+(?:\.\d+)?)([KMBT])", str(details.get("parameter_size"))):
        parameters = float(written[1]) * MAGNITUDES[written[2]]
    return Sizes(count_in(loaded, "context_length"), parameters=parameters, provisional=True)


def is_relayed(model: str, shown: Json) -> bool:
    """Whether Ollama passes the model's requests on to its cloud. Such a model is never loaded."""
    _, colon, tag = model.lower().rpartition(":")
    named_so = bool(colon) and (tag == "cloud" or tag.endswith("-cloud"))
    return named_so or bool(shown.get("remote_host"))


def full_context(shown: Json) -> int | None:
    info = shown.get("model_info") or {}
    return count_in(info, *(key for key in info if key.endswith(".context_length")))


def is_blind(shown: Json) -> bool:
    """Ollama may drop the images of such a model and answer all the same. An old one lists nothing."""
    capabilities = shown.get("capabilities")
    return isinstance(capabilities, list) and "vision" not in capabilities


def sampling(shown: Json) -> dict[str, float]:
    """Return the fields that make a request sample as `ollama run` would."""
    stated = re.findall(r"^(\w+) +(\d+(?:\.\d+)?)$", shown.get("parameters") or "", re.MULTILINE)
    return SAMPLING | {name: float(value) for name, value in stated if name in SAMPLING}
