import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.ranking import MAX_TERM_CHARS, bm25, counts, search, snippet, terms


@pytest.mark.parametrize(
    "forms",
    [
        "lease leases leased Leasing lease's",
        "pay paid payment payments",
        "buy bought buying",
        "child children",
        "café cafe CAFÉ cafe\u0301",
        "file ﬁle ｆｉｌｅ fi\u00adle",
        "аренда аренды арендой аренду",
        "кредит кредита кредитом кредитов",
        "диван дивана диванов",
        "подарок подарка подарки",
        "ёлка елки Ёлку е\u0308лка",
        "ребёнок ребенка дети детей",
        "купить купил куплю покупка",
        "1,250 1250",
    ],
)
def test_the_forms_of_a_word_are_one_term(forms):
    (found,) = {tuple(terms(form)) for form in forms.split()}
    assert len(found) == 1


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("QX-77120", "Order qx77120 has shipped."),
        ("qx77120", "(QX‑77120)"),
        ("77120", "订单QX-77120已发货"),
        ("租约", "我们决定续签租约了"),
        ("猫", "我的猫叫小白"),
        ("redis", "我们用Redis存储"),
        ("сервер", "Redisсервер"),
        ("ホテル", "東京のﾎﾃﾙを予約した"),
        ("weather", "getCurrentWeather"),
        ("server", "HTTPServer"),
        ("issues", "github__create_issue"),
        ("github", "On GitHub."),
        ("email", "e-mail"),
        ("IT", "Ask IT."),
        ("किताब", "यह किताब है"),
    ],
)
def test_a_text_is_found(query, text):
    assert [number for number, _ in search(query, ["What is it about? 这是什么", text, "बात"], 5)] == [1]


def test_a_whole_code_beats_its_parts():
    assert search("QX-77120", ["QX-11 costs 77120", "QX-77120 costs 11"], 5)[0][0] == 1
    assert "15" not in terms("1.5")


def test_rare_terms_and_short_texts_come_first():
    texts = ["rent " + "filler " * 20, "rent filler", "deposit filler", "rent filler", "nothing"]
    assert [number for number, _ in search("the rent deposit", texts, 9)] == [2, 1, 3, 0]
    assert len(search("rent", texts, 2)) == 2
    assert search("the", texts, 9) == search("rent", [], 9) == []


def test_the_postings_of_the_query_alone_give_the_same_ranking():
    texts = ["We paid the rent.", "Rent, rent and more rent", "A dog", "Pay the vet for the dog"]
    held = [counts(text) for text in texts]
    postings = [
        [(n, c[term], c.total()) for n, c in enumerate(held) if term in c] for term in ("pay", "rent")
    ]
    assert bm25(postings, 4, sum(c.total() for c in held), 9) == search("paying rent", texts, 9)


def test_a_snippet_is_where_most_of_the_query_is():
    filler = "Nothing happens here. " * 30
    text = f"The lease. {filler}We renewed the lease until March. {filler}Renew it."
    found = snippet(text, "renewing leases", 80)
    assert "We renewed the lease until March." in found
    assert found[0] == found[-1] == "…"
    assert set(found.strip("…").split()) <= set(text.split())
    assert snippet(text, "absent", 30) == "The lease. Nothing happens…"
    assert "续签租约" in snippet("天气很好" * 99 + "续签租约" + "天气很好" * 99, "租约", 20)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text() | st.text("aB1,-_. ё猫ｶ\u0301\u00ad½"), st.integers(2, 30))
def test_any_text_has_bounded_terms_and_snippets(text, chars):
    assert all(0 < len(term) <= MAX_TERM_CHARS for term in terms(text * 9))
    found = snippet(text, text[-3:], chars)
    assert len(found) <= chars and found.strip("…") in text


def test_the_stemmer_is_not_loaded_until_it_is_needed():
    code = "import sys, agent.ranking, agent.react; assert 'Stemmer' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
