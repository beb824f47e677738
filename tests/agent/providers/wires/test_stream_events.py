import pytest

from agent.providers.wires.wire import EventStream

STREAM = ": ping\n\nevent: a\ndata: é\u2028\x0c😀\n\ndata:two\nid: 1\ndata:  lines\n\n\ndata: cut off\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_events_are_the_same_however_the_bytes_are_cut(line_end):
    whole = STREAM.replace("\n", line_end).encode()
    for size in range(1, len(whole) + 1):
        stream = EventStream()
        events = [data for at in range(0, len(whole), size) for data in stream.feed(whole[at : at + size])]
        assert events == ["é\u2028\x0c😀", "two\n lines"]
