import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent import Agent, Example, Tool
from agent.context import window
from agent.context.images import NO_IMAGE, images_in
from agent.context.openings import Opening
from agent.model import Aside, Request
from agent.results import UNKNOWN_OUTCOME
from agent.testing import ScriptedModel, calling
from agent.text import lengths
from agent.transcript import (
    CONTINUE,
    AnswerNeeded,
    ApprovalNeeded,
    Call,
    Halt,
    Image,
    Question,
    Remark,
    Reply,
    Result,
    Started,
    Summary,
    Verdict,
    WrapUp,
    dumps,
    last_turn,
    loads,
)

PHOTO = Image("image/png", "AAAA")
TEXT = st.builds(
    str.__mul__, st.sampled_from(["", " ", "a", "word ", "7", "数😀"]), st.sampled_from([1, 2, 30, 400])
)
ID = st.sampled_from("ab")
CALLS = st.lists(
    st.builds(Call, ID, st.just("t"), st.fixed_dictionaries({"x": TEXT})), unique_by=lambda c: c.id
)
QUESTION = st.builds(
    Question, TEXT, st.sampled_from(["", "Ann"]), st.sampled_from([(), (), (PHOTO,)]), st.booleans()
)
ENTRY = st.one_of(
    QUESTION,
    st.builds(Reply, TEXT, CALLS.map(tuple)),
    st.builds(Reply, TEXT, problem=st.sampled_from(["", "Mend it."])),
    st.builds(
        Result, ID, TEXT, st.sampled_from(["ok", "failed"]), images=st.sampled_from([(), (), (PHOTO,) * 3])
    ),
    st.builds(Remark, TEXT),
    st.builds(Summary, TEXT),
    st.sampled_from(
        [
            Started("a"),
            ApprovalNeeded("a"),
            AnswerNeeded("b", "Which?", ("A", "B")),
            Verdict("a", True),
            WrapUp("repeating"),
            WrapUp("step_limit"),
            CONTINUE,
            Halt("stopped"),
            Halt("rejected"),
        ]
    ),
)


def texts(messages):
    return [message.text for message in messages]


def rounds(count, result="ok", thought=""):
    return [e for n in range(count) for e in (calling("t", thought, n=n), Result("call_1", f"{n} {result}"))]


def assert_valid(messages, room):
    assert window.size(messages) <= room
    assert isinstance(messages[0], Question)
    assert not isinstance(messages[-1], Reply)
    owed = []
    for previous, message in zip([None, *messages], messages, strict=False):
        if isinstance(message, Result):
            assert message.call_id == owed.pop(0)
            continue
        assert not owed
        assert type(previous) is not type(message) or type(message) is Aside
        assert not (window.opens_a_turn(previous) and window.opens_a_turn(message))
        owed = [call.id for call in message.calls] if isinstance(message, Reply) else []
        assert owed or message.text.strip()
    assert not owed


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(ENTRY, max_size=15), QUESTION, st.lists(ENTRY, max_size=6), st.integers(-10, 4000))
def test_any_saved_transcript_gives_valid_messages_within_the_room(before, question, after, room):
    transcript = loads(dumps([*before, question, *after]))
    assert_valid(window.fit(transcript, 10**6), 10**6)
    if messages := window.fit(transcript, room):
        assert_valid(messages, room)
        assert any(last_turn(transcript).question.text.strip() in text for text in texts(messages))
        if smaller := window.shrink(transcript, messages, last_try=room % 2 == 0):
            assert_valid(smaller, window.size(messages) - 1)


def test_wherever_the_cut_falls_a_call_keeps_its_result():
    transcript = [
        Summary("Tea"),
        *[Question("One"), *rounds(4, "word " * 50), Reply("Done.")] * 2,
        Question("Two"),
    ]
    for room in range(10, 1100):
        assert_valid(window.fit(transcript, room), room)


def test_the_oldest_turns_go_first_and_the_summary_leads():
    transcript = [Question("Covered"), Reply("Yes"), Summary("Tea.")]
    transcript += [entry for n in range(9) for entry in (Question(f"Q{n}"), Reply("word " * 30))]
    first, *rest = texts(window.fit([*transcript, Question("Now")], 180))
    assert ("Tea." in first, first[-2:], rest[1::2]) == (True, "Q7", ["Q8", "Now"])


def test_a_long_result_is_clipped_with_a_note():
    result = window.fit([Question("Go"), *rounds(1, "word " * 9000)], 16_000)[-1].text
    kept, note, _ = result.split("\n")
    assert 10_000 < window.tokens(kept) < 16_000
    assert note == f"[clipped: {45_002 - len(kept)} more characters]"


def test_a_turn_that_outgrows_the_room_keeps_its_question_and_newest_steps():
    messages = window.fit([Question("Go"), *rounds(9, thought="word " * 60)], 300)
    assert [m.text for m in messages if not isinstance(m, Reply)] == ["Go", "7 ok", "8 ok"]


def test_a_follow_up_sees_the_turn_before_even_if_that_is_too_long():
    question, answer, _ = texts(
        window.fit([Question("A story?"), Reply("Once " * 900), Question("Why?")], 500)
    )
    assert (question, answer[:9], answer[-11:]) == ("A story?", "Once Once", "characters]")


def test_calls_left_open_by_a_new_question_are_closed_truthfully():
    reply = Reply("", (Call("a", "t", {}), Call("b", "t", {"n": 1})))
    messages = window.fit([Question("One"), reply, Started("a"), Question("Two")], 1000)
    assert texts(messages)[2:4] == [UNKNOWN_OUTCOME, window.NOT_RUN]


def test_a_retry_takes_the_place_of_the_turn_before():
    assert texts(window.fit([Question("Hi"), Reply("Bad"), Question("Hi", "Ann", retry=True)], 99)) == [
        "Ann: Hi"
    ]


def test_a_photo_is_shown_while_it_has_data_and_room():
    photo, gone = Question("A", images=(PHOTO,)), Opening("A" + NO_IMAGE)
    assert window.fit([photo, Reply("Cat"), Question("B")], 9999)[0] == Opening("A", images=photo.images)
    assert window.fit([photo, Reply("Cat"), Question("B")], 9999, history=500)[0] == gone
    assert window.fit([Question("A", images=(Image("image/png", ""),)), Question("B")], 9999)[0] == gone


@pytest.mark.parametrize(("room", "length", "shown"), [(99_999, 4, 12), (5_000, 4, 3), (99_999, 5 << 20, 3)])
def test_the_newest_photos_are_shown_within_bounds(room, length, shown):
    photo = Image("image/png", "A" * length)
    asked = [entry for n in range(20) for entry in (Question(f"Q{n}", images=(photo,)), Reply("Cat"))]
    questions = window.fit([*asked, Question("All?")], room)[:-1:2]
    assert [len(question.images) for question in questions] == [0] * (20 - shown) + [1] * shown


def test_the_newest_images_of_tools_are_shown_and_only_in_their_turn():
    steps = [e for n in range(4) for e in (calling("t", n=n), Result("call_1", "Page", images=(PHOTO,) * 3))]
    results = window.fit([Question("Read"), *steps], 99_999)[2::2]
    assert [(len(r.images), r.text.count(NO_IMAGE)) for r in results] == [
        (0, 3),
        (2, 1),
        (3, 0),
        (3, 0),
    ]
    assert [len(r.images) for r in window.fit([Question("Read"), *steps], 1_500)[2::2]] == [0, 0, 0, 1]
    assert not images_in(window.fit([Question("Read"), *steps, Reply("Done"), Question("Next")], 99_999))


@pytest.mark.parametrize(
    ("later", "waits"),
    [
        ([Question("Hi", "Bo")], True),
        ([Question("Daily news", "Ann", dictated=True)], True),
        ([Question("Never mind", "Ann"), Reply("Fine"), Question("Hi", "Bo")], False),
        ([Halt("stopped"), Question("Hi", "Bo")], False),
    ],
)
@pytest.mark.parametrize("wait", [ApprovalNeeded("call_1"), AnswerNeeded("call_1", "Which?", ("A", "B"))])
def test_a_paused_turn_reads_as_waiting_until_its_asker_moves_on(wait, later, waits):
    _, _, result, closing, *_ = window.fit([Question("Send", "Ann"), calling("send"), wait, *later], 9999)
    assert result.text == (window.WAITING if waits else window.NOT_RUN)
    assert ("waiting" in closing.text) == waits


def test_a_request_starts_with_the_one_before_it():
    transcript = [Question("One"), *rounds(2, "word " * 1500)]
    first = window.fit(transcript, 16_000)
    assert window.fit([*transcript, Reply("Done."), Question("Two")], 16_000)[: len(first)] == first


def test_a_full_window_moves_seldom_and_stays_three_quarters_full():
    transcript, requests = [], []
    for number in range(100):
        requests.append(window.fit([*transcript, question := Question(f"Question {number:02}")], 4000, 2000))
        transcript += [question, Reply("word " * 20)]
    full = requests[40:]
    assert all(1500 < window.size(messages[:-1]) <= 2000 for messages in full)
    assert len({messages[0].text for messages in full}) <= 9


def test_a_turn_of_many_long_results_is_read_only_a_few_times(monkeypatch):
    transcript, read, real = [Question("Read"), *rounds(100, "word " * 8000)], [], lengths.tokens
    for module in (lengths, window):
        monkeypatch.setattr(module, "tokens", lambda text: read.append(len(text)) or real(text))
    assert window.fit(transcript, 100_000)
    assert sum(read) < 3 * 100 * 40_000


async def test_the_room_is_within_the_context_and_the_limit():
    assert 3000 < await Agent(ScriptedModel(context=4096)).room() < 4096 - 512
    large = ScriptedModel(context=200_000)
    assert await Agent(large).room() == 16_000
    assert 183_000 < await Agent(large).capacity() < 200_000 - 16_000
    assert [await Agent(large, budget=lambda n=n: n).capacity() for n in (50_000, 5)] == [50_000, 16_000]


def test_what_a_turn_read_stays_whole_while_it_fits_and_is_cheap_afterwards():
    page = "word " * 18_000
    transcript = [*[Question("Old"), Reply("word " * 600)] * 40, Question("Go"), *rounds(4, page)]
    messages = window.fit(transcript, 180_000, 16_000)
    assert texts(messages[-7::2]) == [f"{n} {page}" for n in range(4)]
    assert 14_000 < window.size(messages[:-9]) <= 16_000
    assert window.size(window.fit([*transcript, Reply("Done."), Question("Next")], 180_000, 16_000)) < 16_100


def test_older_results_give_way_to_the_newest():
    page = "word " * 6000
    *_, older, _, newest = texts(window.fit([Question("Go"), *rounds(3, page)], 20_000))
    assert newest == f"2 {page}" and "more characters]" in older


def test_a_document_is_in_outline_in_later_turns_and_where_it_does_not_fit():
    asked = Question("word " * 9000, "Ann", time="noon", brief="Outline")
    outline = "Ann: Outline\n[Local time: noon]"
    assert asked.text.strip() in (whole := window.fit([asked], 20_000))[0].text
    assert texts(window.fit([asked], 9000)) == texts(window.refit(whole, 9000)) == [outline]
    assert texts(window.fit([asked, *rounds(1, "word " * 900)], 15_200))[0] == outline
    assert texts(window.fit([asked, Reply("Fine."), Question("Why?")], 20_000)) == [outline, "Fine.", "Why?"]


def test_results_are_clipped_for_a_smaller_model_that_stands_in():
    messages = window.fit([Question("Go"), *rounds(2, "word " * 9000)], 100_000)
    assert_valid(window.refit(messages, 3000), 3000)


def test_a_request_that_is_fitted_again_tells_each_time_once():
    transcript = [
        Question("word " * 99),
        Reply("No"),
        Question("A", time="noon"),
        Reply("B"),
        Question("C", time="one"),
    ]
    messages = window.fit(transcript, 999)
    assert window.refit(messages, 99) == messages[2:]
    assert (messages[-1].text, messages[-1].parts.words) == ("C\n[Local time: one]", "C")


async def test_a_tools_examples_are_written_out_once_however_often_the_room_is_measured():
    written = []

    class Counted(Example):
        def __repr__(self):
            written.append(self)
            return "An example."

    request = Request("", [], [Tool("add", "Add.", {}, None, examples=[Counted("1+1?", [], "2")])])
    rooms = {await window.tokens_for_messages(ScriptedModel(), request, 10**6) for _ in range(3)}
    assert len(rooms) == len(written) == 1


def test_a_skill_stays_whole_in_later_turns_while_there_is_room():
    text = "Do this step. " * 1_500
    calls = (Call("a", "use_skill", {"name": "pdf"}), Call("b", "read_url", {}))
    steps = [Reply("", calls), Result("a", text), Result("b", text)]
    transcript = [Question("Fill in the form."), *steps, Reply("Which name?"), Question("Ann.")]

    def whole_results(entries, room):
        messages = window.fit(entries, room)
        assert window.size(messages) <= room
        return [message.text == text for message in messages if isinstance(message, Result)]

    size = window.tokens(text)
    assert size > window.MAX_RESULT_TOKENS
    assert whole_results(transcript, 10 * size) == [True, False]
    assert whole_results(transcript, size + 500) == [True, False]
    assert whole_results(transcript, size // 2) == [False, False]
    under_way = [transcript[0], *steps, Reply("", (Call("c", "read_url", {}),)), Result("c", "Short.")]
    assert whole_results(under_way, size + 4_000) == [True, False, False]
