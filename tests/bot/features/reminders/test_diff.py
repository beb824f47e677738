"""What a watcher's model is told of a change."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.features.reminders import store
from bot.features.reminders.sources import Source, difference

LINES = st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=30)


def told(old, new, kept=store.MAX_KEPT_CHARS):
    """The lines below the heading."""
    (remembered,) = store.clipped(
        store.Memory((Source("read_url", {}, "old", "\n".join(old)),)), kept
    ).sources
    return difference(remembered, Source("read_url", {}, "new", "\n".join(new)), kept).splitlines()[1:]


def changed(lines):
    return [line for line in lines if line[0] in "+-"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(LINES, LINES)
def test_the_lines_that_it_shows_account_for_the_change(old, new):
    lines = changed(told(old, new))
    assert bool(lines) == (old != new)
    removed = [line[1:] for line in lines if line[0] == "-"]
    added = [line[1:] for line in lines if line[0] == "+"]
    assert sorted([*old, *added]) == sorted([*new, *removed])


def test_a_new_record_among_similar_ones_is_all_that_is_shown():
    old = [line for n in range(500) for line in (f"Item {n}", "Price: 5", "In stock")]
    new = ["Quince", "Price: 8", "In stock", *old]
    assert told(old, new) == ["+Quince", "+Price: 8", "+In stock", " Item 0"]


def test_a_change_among_lines_that_all_repeat_is_found_in_its_place():
    old = [str(n * n % 97) for n in range(25_000)]
    new = [*old[:9000], "alarm", *old[9001:20_000], *old[20_001:]]
    assert changed(told(old, new)) == [f"-{old[9000]}", "+alarm", f"-{old[20_000]}"]


def test_a_long_difference_is_cut_between_lines_and_counts_the_rest():
    *lines, note = told([f"was {n}" for n in range(1000, 2000)], [f"is {n}" for n in range(1000, 2000)])
    assert all(re.fullmatch(r"(-was|\+is) \d{4}", line) for line in lines) and lines[1] == "+is 1000"
    assert note == f"[{2000 - len(lines)} more changed lines are not shown. Read the source for them.]"


def test_what_moves_across_the_end_of_the_kept_part_is_no_change():
    old = [f"Line {n}" for n in range(300)]
    for new, expected in ((["Top", *old], ["+Top"]), (old[1:], ["-Line 0"]), ([*old, "End"], [])):
        lines = told(old, new, kept=1000)
        assert changed(lines) == expected and "first 1000 characters" in lines[-1]


def test_a_changed_word_shows_in_a_line_without_punctuation():
    words = [f"w{n}" for n in range(2000)]
    assert changed(told([" ".join(words)], [" ".join([*words[:-1], "quince"])])) == ["-w1999", "+quince"]
