import pytest

from agent.isolation.sandbox.requests import END, MAX_OUTLINE_BYTES, pack, unpack


@pytest.mark.parametrize("request_", [{}, {"a": ""}, {"a": 'ÿþ\n"', "b": [1, "я"], "c": "", "d": None}])
def test_a_request_arrives_as_it_was_sent(request_):
    assert unpack(pack(request_)) == request_


def test_half_a_surrogate_pair_arrives_as_its_escape():
    assert unpack(pack({"a": "\ud800", "b": ["\ud800"]})) == {"a": "\\ud800", "b": ["\ud800"]}


JUNK = {
    "nothing": b"",
    "a number": b"1",
    "a list for a mapping": b"[[], []]",
    "a list for a name": b"[{}, [[]]]",
    "no UTF-8": b'[{}, ["a"]]\xff\x80',
    "too many texts": b'[{}, ["a"]]\xffb\xffc',
    "too deep": b"[" * 50_000,
    "too much JSON": b'[{"a": [' + b"0," * MAX_OUTLINE_BYTES + b"0]}, []]",
}


@pytest.mark.parametrize("junk", JUNK.values(), ids=JUNK)
def test_junk_is_refused(junk):
    with pytest.raises(ValueError):
        unpack(junk + END)
