import math
from datetime import date, timedelta
from itertools import combinations

import pytest
from matplotlib.text import Text

from agent import ToolError
from agent.writers.charts import drawing, lettering
from agent.writers.charts.fields import checked

AB = ["a", "b"]
OTHER_KINDS = ["stacked", "stacked area", "histogram", "area", "barh", "bar+line", "spline", "timeline"]
DAYS = [str(date(2025, 1, 1) + timedelta(n)) for n in range(500)]
LONG = [f"Department of Very Long Administrative Names and Other Affairs {n}" for n in range(7)]


@pytest.mark.parametrize(
    ("labels", "series", "name"),
    [
        (AB, {"n": [1, 2.5]}, "n"),
        ("a, b", '{"n": ["1", "2,5"]}', "n"),
        ("['a', 'b']", {"n": "1, 2.5"}, "n"),
        (AB, [{"name": "n", "data": [1, 2.5]}], "n"),
        (AB, {"label": "n", "values": [1, 2.5]}, "n"),
        (AB, {"datasets": [{"label": "n", "data": ["$1", "$2.50"]}]}, "n"),
        (AB, [{"n": [1, 2.5]}], "n"),
        (AB, [{"key": "a", "n": 1}, {"key": "b", "n": 2.5}], "n"),
        (AB, {"n": {"b": 2.5, "a": 1}}, "n"),
        (AB, {"a": {"n": 1}, "b": {"n": 2.5}}, "n"),
        ([], {"n": [["a", 1], ["b", 2.5]]}, "n"),
        (AB, [1, 2.5], ""),
        (AB, [[1, 2.5]], ""),
        (AB, {"b": [2.5], "a": [1]}, ""),
        (AB, [{"name": "a", "value": 1}, {"name": "b", "value": 2.5}], ""),
        (None, {"a": 1, "b": 2.5}, ""),
    ],
)
def test_each_shape_gives_the_same_chart(labels, series, name):
    found = checked("Bar chart", labels, series)
    assert (found.kind, found.labels, found.series) == ("bar", AB, {name: [1, 2.5]})


@pytest.mark.parametrize(
    ("labels", "series"),
    [(["3", 1.5], {"y": [1, 2]}), (AB, {"x": [3, 1.5], "y": [1, 2]}), ([], {"y": [[3, 1], [1.5, 2]]})],
)
def test_points_lie_at_their_numbers(labels, series):
    found = checked("scatter", labels, series)
    assert (found.xs, found.series) == ([3, 1.5], {"y": [1, 2]})


@pytest.mark.parametrize(
    ("kind", "labels", "series", "message"),
    [
        ("radar", AB, [1, 2], "bar, stacked_bar, line, scatter, pie"),
        *((kind, AB, [1, 2], "cannot be drawn") for kind in OTHER_KINDS),
        ("scatter", [], {"x": [1, None], "y": [1, 2]}, "needs an x"),
        ("bar", AB, {"n": [1, 2, 3]}, "2 labels, but the series 'n' has 3"),
        ("bar", AB, {"n": [1, "many"]}, "'many' is not a number"),
        ("bar", AB, {"n": [1, "1,200"]}, "plain numbers"),
        ("bar", AB, {"n": [1, math.inf]}, "'inf' is not"),
        ("bar", AB, {"n": [1, 10**400]}, "is not"),
        ("bar", AB, {"n": [None, "n/a"]}, "no numbers"),
        ("bar", AB, {}, "no numbers"),
        ("bar", [AB], [1], "flat list"),
        ("bar", [], [1] * 1_001, "Sum them"),
        ("line", AB, {n: [1, 2] for n in range(21)}, "20 series"),
        ("pie", AB, [1, -1], "negative"),
        ("pie", AB, {"m": [1, 2], "n": [1, 2]}, "one series"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_error_says_what_to_mend(kind, labels, series, message):
    with pytest.raises(ToolError, match=message):
        checked(kind, labels, series)


@pytest.fixture
def drawn(monkeypatch):
    """The texts that are really painted, each with its box, and the page."""

    def drawn(*fields):
        boxes, pages, paint, png = [], [], Text.draw, drawing.Page.png

        def noting(text, renderer):
            if text.get_visible() and text.get_text():
                boxes.append((text.get_text(), text.get_window_extent(renderer)))
            paint(text, renderer)

        monkeypatch.setattr(Text, "draw", noting)
        monkeypatch.setattr(drawing.Page, "png", lambda page: pages.append(page) or png(page))
        drawing.as_png(checked(*fields))
        return boxes, pages[0]

    return drawn


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        (
            ("bar", LONG, {"_net $a$": [1.2e9, -3e8, None, 0, 5, 7e8, 1]}, "From $5 to $6_ 📈"),
            "_net $a$|From $5 to $6_|−300M",
        ),
        (("line", LONG, [1, None, 3, None, -5, 6, 7], LONG[0] * 4), "−5"),
        (("line", DAYS, {"Цена": list(range(500))}), "Цена|2025-07|400"),
        (("bar", DAYS, [n % 7 for n in range(500)]), "2025-01-01"),
        (("line", [2019, 2020, 2021], [1_000_001, 1_000_003, 1_000_002]), "2020|1\u202f000\u202f002"),
        (("line", [f"2026-03-01 {h:02}:00" for h in range(24)], [1] * 24), "12:00"),
        (("scatter", list(range(0, 500_000, 1000)), [n * 1e16 for n in range(500)]), "200k|4e+18"),
        (
            ("bar", ["北京", "廣州"], {f"地区 {n}": [n, 1] for n in range(20)}, "销售额"),
            "廣州|地区 19|销售额",
        ),
        (("pie", [f"{LONG[0]} {n}" for n in range(40)], [1] * 40), "… (+31)|31  ·  77.5%"),
        (("bar", ["only"], [0]), "only"),
        (("stacked bar", AB, {"m": [30, 1], "n": [12, -9]}, "", "Год", "吨"), "30|12|42|−9|Год|吨"),
        (("stacked_bar", LONG, {"m": [5] * 7, "n": [3] * 7}, "", "Unit", LONG[0]), "5|3|8|Unit"),
        (("line", DAYS, list(range(500)), "", "Day", LONG[0]), "Day"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_every_text_is_on_the_page_and_clear_of_the_others(drawn, fields, shown):
    boxes, page = drawn(*fields)
    assert set(shown.split("|")) <= {text for text, _ in boxes}
    assert [
        text for text, box in boxes if not all(page.figure.bbox.contains(*c) for c in box.corners())
    ] == []
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.padded(-1).overlaps(other)] == []


def test_stacked_bars_stand_on_each_other_on_both_sides_of_zero(drawn):
    _, page = drawn("Stacked columns", AB, {"k": [3, -1], "m": [None, 4], "n": [2, -5]})
    spans = [
        [tuple(box.get_extents().intervaly) for box in bars.get_paths()] for bars in page.axes.collections
    ]
    assert spans == [[(0, 3), (-1, 0)], [(0, 4)], [(3, 5), (-6, -1)]]


def test_axis_titles_follow_bars_that_lie_flat(drawn):
    boxes = dict(drawn("bar", LONG, [1] * 7, "", "Department", "Staff count")[0])
    assert boxes["Department"].height > boxes["Department"].width
    assert boxes["Staff count"].y1 < boxes["Department"].y0


def test_a_pie_refuses_axis_titles():
    with pytest.raises(ToolError, match="no axes"):
        checked("pie", AB, [1, 2], "", "", "Share")


@pytest.mark.parametrize(("labels", "series"), [(AB, {}), ([AB], [1]), (AB, {"n": ["x", "y"]})])
def test_an_error_holds_no_sample_to_copy(labels, series):
    with pytest.raises(ToolError, match=r"^[^\d\[]+$"):
        checked("bar", labels, series)


def test_dates_are_put_in_order_and_at_their_distance(drawn):
    _, page = drawn("line", ["2026-01-11", "2026-01-01", "2026-01-02"], [3, 1, 2])
    xs, ys = page.axes.lines[0].get_data()
    assert [x - xs[0] for x in xs] == [0, 1, 10] and list(ys) == [1, 2, 3]


def test_the_model_is_told_what_the_picture_lacks():
    _, note = drawing.as_png(checked("bar", [f"Item {n}" for n in range(60)], [1] * 60))
    assert "Only some of the labels" in note and lettering.lacking("aя中ก") == "ก"


@pytest.mark.parametrize(
    ("labels", "days", "told"),
    [
        ([20260130, 20260131, 20260201], [0, 1, 2], "20260201 is 2026-02-01"),
        (["202511", "202512", "202601"], [0, 30, 61], "202601 is 2026-01-01"),
        (["30/01/2026", "31/01/2026", "10/02/2026"], [0, 1, 11], "10/02/2026 is 2026-02-10"),
        (["1/30/2026", "1/31/2026", "2/10/2026"], [0, 1, 11], "2/10/2026 is 2026-02-10"),
        (["01/02/2026", "05/02/2026", "02/03/2026"], [0, 4, 29], "02/03/2026 is 2026-03-02"),
        (["2026/1/30", "2026/1/31 12:00", "2026/2/10"], [0, 1.5, 11], ""),
        (["30.01.2026", "31.01.2026", "1.3.2026"], [0, 1, 30], ""),
        (["2026-01", "2026-02", "2026-04"], [0, 31, 90], ""),
        (["2026-01-01T00:00Z", "2026-01-01T14:00+02:00", "2026-01-04T00:00Z"], [0, 0.5, 3], ""),
        (["01/02/2026", "01/03/2026", "01/09/2026"], [0, 1, 2], "spaced evenly"),
        ([51, 52, 1], [0, 1, 2], "spaced evenly"),
        ([20000000, 20000050, 20000400], [0, 50, 400], ""),
    ],
    ids=lambda value: str(value)[:24],
)
def test_dates_lie_at_their_distance_however_they_are_written(drawn, labels, days, told):
    _, page = drawn("line", labels, [1, 2, 3])
    xs, _ = page.axes.lines[0].get_data()
    assert [x - xs[0] for x in xs] == days
    assert [told in note for note in page.notes] == ([True] if told else [])


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        (("line", AB, {"Revenue": [1.2e6, 1.5e6], "Margin": [12.5, 14]}), "'Margin' cannot be read"),
        (("bar", AB, {"Revenue": [1.2e6, 1.5e6], "Staff": [12, 12]}), "'Staff' cannot be read"),
        (("line", AB, {"hPa": [1009, 1021], "km": [200, 700]}), "'hPa' cannot be read"),
        (
            ("bar", AB, [{"name": "n", "data": [1, 2], "type": "line", "stack": "s"}]),
            "no effect: stack, type",
        ),
        (("bar", [], {"labels": AB, "datasets": [{"label": "n", "data": [1, 2]}]}), "no effect: labels"),
        (("bar", AB, {"n": {"c": 1, "d": 2}}), "Your labels are not shown"),
        (("scatter", AB, {"x": [1, 2], "y": [3, 4]}), "Your labels are not shown"),
        (("bar", AB, {"m": [1], "n": [2]}), "drawn as one"),
        (("bar", AB, ["12%", "14%"]), "without their unit"),
        (("bar", AB, ["5 SEK", "7 SEK"]), "without their unit"),
        (("pie", AB, [1, None]), "no value are left out"),
        (("line", [f"Item {n}" for n in range(60)], [1] * 60), "Only some of the labels"),
        (("bar", AB, [1, 2], LONG[0] * 4), "lose their middle"),
        (("line", LONG, [1] * 7), "lose their middle"),
        (("bar", ["🍎", "🍐"], [1, 2]), "lacks signs such as 🍎🍐"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_model_is_told_how_the_picture_differs(fields, told):
    assert told in drawing.as_png(checked(*fields))[1]


@pytest.mark.parametrize("kind", ["Grouped bars", "line_chart", "scatter plot"])
def test_a_chart_that_is_as_asked_needs_no_note(kind):
    series = {"Sales": [100, 180, 150], "Target": [140] * 3, "Returns": [0] * 3}
    assert drawing.as_png(checked(kind, ["Q1", "Q2", "Other…"], series, "Sales"))[1] == ""


def test_a_key_that_only_later_rows_have_is_drawn():
    found = checked("bar", AB, [{"m": 1}, {"m": 2, "n": 3}])
    assert found.series["n"][1] == 3


def test_series_of_points_share_their_axis():
    found = checked("line", [], {"m": [[1, 5], [2, 6]], "n": [[1, 7], [2, 8]]})
    assert (found.xs, found.series) == ([1, 2], {"m": [5, 6], "n": [7, 8]})


def test_a_scatter_of_x_and_y_needs_no_labels():
    found = checked("scatter", [], {"x": [3, 1.5], "y": [1, 2]})
    assert (found.xs, found.series) == ([3, 1.5], {"y": [1, 2]})


def test_numbers_are_short_but_never_alike():
    values = [0.5, -1234, 999_999, 12_345, 1e-7]
    assert lettering.distinct(values) == ["0.5", "−1234", "1M", "12.3k", "1e-07"]
    assert lettering.distinct([1_201_000, 1_202_000]) == ["1.201M", "1.202M"]
