"""The short form of benchmarks/chaos."""

from benchmarks.chaos.checker import MUST_BE_ZERO
from benchmarks.chaos.run import run

KINDS = ("kill -9", "SIGSTOP", "Redis restart", "Sentinel failover")


async def test_one_fault_of_each_kind_loses_nothing(tmp_path):
    counts = await run(tmp_path, questions=20, chats=8, lease=2.5, sentinels=1, kinds=KINDS)
    assert {name: counts[name] for name in MUST_BE_ZERO if counts[name]} == {}
    assert counts["questions"] >= 20 and counts["side effects"]
    assert all(counts["faults"][kind] for kind in KINDS)
