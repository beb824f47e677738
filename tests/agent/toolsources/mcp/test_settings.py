import pytest

from agent.toolsources.mcp.settings import ServerEntry


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [({}, 60), ({"timeout": 300}, 300), ({"timeout": 30_000}, 30), ({"timeout": 1e9}, 3600)],
)
def test_a_timeout_is_in_seconds_unless_it_can_only_be_milliseconds(keys, seconds):
    assert ServerEntry.model_validate({"command": "notes", **keys}).timeout == seconds
