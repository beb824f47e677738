from bot.features.files import cache
from tests.stories.world import eventually


async def test_the_entry_that_was_used_longest_ago_makes_room(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 6)
    recent = cache.Cache()
    recent.put("a", b"aaa")
    recent.put("b", b"bbb")
    recent.get("a")
    recent.put("c", b"cc")
    assert [recent.get(key) for key in "abc"] == [b"aaa", None, b"cc"]
    assert recent.size == 5


async def test_an_entry_goes_by_itself(monkeypatch):
    monkeypatch.setattr(cache, "KEPT_SECONDS", 0)
    recent = cache.Cache()
    recent.put("a", b"aaa")
    await eventually(lambda: not recent.size)
    assert recent.get("a") is None
