"""Questions that have no ending yet: those in a chat's queue, and those kept as too old to answer unasked."""

from contextlib import suppress
from dataclasses import dataclass

from bot import intents
from bot.ask import Ask
from bot.chat import MessageRef, Place
from bot.jobs import Job, dump_job, load_job
from bot.store.ops import Op, Write, records
from bot.store.queue import DAY, Lease, length, push

MAX_PENDING_A_CHAT = 30
STOP_SIGNAL = "stop"
MORE_SIGNAL = "more"  # a further part of the question has come
NEWS_SIGNAL = "news"  # an edit or a remark waits behind the run
LET_GO_SIGNAL = "let_go"  # names no run, but a suspended call whose form will get no answer


@dataclass(frozen=True, slots=True)
class Pending:
    run: str
    topic: int
    author: int


def _member(ask: Ask) -> str:
    return f"{ask.run} {ask.place.topic} {ask.author.id}"


def push_turn(place: Place, job: Job) -> Write:
    return push("turns", place.key, dump_job(job))


def turn_jobs(place: Place) -> Op[int]:
    return length("turns", place.key)


def add_pending(ask: Ask) -> Write:
    return ("RPUSH", f"pending:{ask.place.chat}", _member(ask))


def enqueue(ask: Ask) -> list[Write]:
    return [add_pending(ask), push_turn(ask.place, ask)]


def signal(kind: str, run: str) -> Write:
    return ("signal", f"{kind}:{run}")


def add_part(part: Ask, series: str) -> list[Write]:
    return [push_turn(part.place, part), signal(MORE_SIGNAL, series)]


def tell(run: str) -> Write:
    """Tells a run that a job behind it may concern it. If this is lost, its next commit finds the job."""
    return signal(NEWS_SIGNAL, run)


@dataclass(frozen=True, slots=True)
class Behind:
    """The jobs that wait behind a conversation's first."""

    count: int  # of those that a person has just sent
    asks: dict[str, Ask]  # by their stored form

    def parts(self, ask: Ask) -> dict[str, Ask]:
        """The further parts of that ask's question."""
        series = (ask.intent.series if isinstance(ask.intent, intents.Part) else "") or ask.run
        return {
            job: other
            for job, other in self.asks.items()
            if isinstance(other.intent, intents.Part) and other.intent.series == series
        }

    def amendments(self, ask: Ask) -> dict[str, Ask]:
        return {job: other for job, other in self.asks.items() if other.amends(ask)}

    def remarks(self, question: str) -> dict[str, Ask]:
        return {
            job: other
            for job, other in self.asks.items()
            if isinstance(other.intent, intents.Remark | intents.Answer) and other.intent.question == question
        }


def waiting_jobs(place: Place) -> Op[dict[str, Job]]:
    """Those behind the conversation's first, by their stored form."""

    def parse(stored: list[str]) -> dict[str, Job]:
        jobs = {}
        for each in stored:
            with suppress(ValueError):  # it fails when its own turn comes
                jobs[each] = load_job(each)
        return jobs

    return Op([("LRANGE", f"turns:lane:{place.key}", 1, -1)], parse)


def behind(place: Place) -> Op[Behind]:
    def sort_out(jobs: dict[str, Job]) -> Behind:
        asks = {stored: job for stored, job in jobs.items() if isinstance(job, Ask)}
        return Behind(sum(not job.scheduled_by for job in jobs.values()), asks)

    return waiting_jobs(place).map(sort_out)


def take(stored: str, ask: Ask) -> list[Write]:
    """An earlier question has taken this job in."""
    return [("LREM", f"turns:lane:{ask.place.key}", 1, stored), *settled(ask)]


def put_next(lease: Lease, job: str) -> list[Write]:
    """Right behind the job at work, from wherever it waited."""
    lane = f"turns:lane:{lease.lane}"
    return [("LREM", lane, 1, job), ("LINSERT", lane, "AFTER", lease.job, job)]


def arrival(update_id: int) -> Op[float]:
    """When the update was stored."""
    return Op([("ZSCORE", "seen", update_id)], lambda found: float(found or 0) / 1000)


def settled(ask: Ask) -> list[Write]:
    return [("LREM", f"pending:{ask.place.chat}", 0, _member(ask)), ("DEL", _stop_key(ask.place, ask.run))]


def pending(place: Place) -> Op[list[Pending]]:
    """Of all the chat's topics, oldest first."""
    return Op(
        [("LRANGE", f"pending:{place.chat}", 0, -1)],
        lambda found: [Pending(run, int(topic), int(who)) for run, topic, who in map(str.split, found)],
    )


def _stop_key(place: Place, run: str) -> str:
    return f"stop:{place.chat}:{run}"


def stop(place: Place, run: str) -> list[Write]:
    return [("SET", _stop_key(place, run), 1, "EX", 7 * DAY), signal(STOP_SIGNAL, run)]


def stopped(place: Place, run: str) -> Op[bool]:
    return Op([("EXISTS", _stop_key(place, run))], bool)


def unstopped(place: Place, among: list[Pending]) -> Op[list[Pending]]:
    return Op(
        [("EXISTS", _stop_key(place, other.run)) for other in among],
        lambda *flags: [other for other, flag in zip(among, flags, strict=True) if not flag],
    )


# A question that must wait gets a notice, which becomes its card. The notice's key holds "" until the
# notice is sent, and is gone once the turn has begun; so whichever comes second sees the other.


def expect_notice(run: str) -> Write:
    return ("SET", f"notice:{run}", "", "EX", 7 * DAY)


def notice_wanted(run: str) -> Op[bool]:
    return Op([("GET", f"notice:{run}")], lambda found: found == "")


def offer_notice(run: str, sent: MessageRef) -> Op[bool]:
    """False if the turn has begun without it."""
    return Op([("SET", f"notice:{run}", f"{sent.address} {sent.id}", "XX", "KEEPTTL")], bool)


def take_notice(run: str) -> Op[MessageRef | None]:
    """Safe to repeat: a notice that was sent stays until `drop_notice`."""
    return Op([("take_notice", f"notice:{run}")], lambda f: MessageRef(*map(int, f.split())) if f else None)


def drop_notice(run: str) -> Write:
    return ("DEL", f"notice:{run}")


def keep_stale(ask: Ask) -> list[Write]:
    key = f"held:{ask.place.key}"
    return [("hset_capped", key, ask.run, dump_job(ask), 100), ("EXPIRE", key, 7 * DAY)]


def stale(place: Place) -> Op[list[Ask]]:
    return records(Ask, ("HVALS", f"held:{place.key}"))


def drop_stale(place: Place, run: str) -> Write:
    return ("HDEL", f"held:{place.key}", run)
