"""What is taken out of a server's words, and what is left of them."""

from base64 import b64encode

import pytest

from agent.providers.errors.cleaning import cleaned
from agent.providers.errors.faults import fault_from
from agent.providers.vendors import Server

SERVER = Server("https://bob:p%40ss%2Fword@gateway.corp.example/v1?key=short%2Bsecret&v=1")


@pytest.mark.parametrize(
    "secret",
    [
        "p%40ss%2Fword",
        "p@ss/word",
        b64encode(b"bob:p@ss/word").decode(),
        "short+secret",
        "short%2Bsecret",
        "Gateway.Corp.Example",
    ],
)
def test_each_secret_in_the_servers_address_is_removed_in_each_form(secret):
    assert cleaned(f"Refused {secret} in step 1", SERVER) == "Refused … in step 1"


def test_the_words_can_neither_drive_a_terminal_nor_turn_the_line_around():
    assert cleaned("No\x1b[2J \u202eyek\x00 here\nat all", SERVER) == "No[2J yek here at all"


@pytest.mark.parametrize(
    "page",
    [
        "<HTML><HEAD><TITLE>Blocked by IT &amp; Legal</TITLE></HEAD><BODY>Call us</BODY></HTML>",
        '<html><style>h1 {}</style><body><h1 class="big">Blocked by IT &amp; Legal</h1></body></html>',
    ],
)
def test_a_proxys_page_is_told_by_its_title_or_heading(page):
    assert fault_from(page, 403).detail(SERVER) == "Blocked by IT & Legal"
