import base64

import pytest

from agent.tools.scrubber import Scrubber

SECRET = "k3y?>~-0123456789"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "u:", "ada:", "admin:"])
@pytest.mark.parametrize("after", ["", ":"])
def test_a_secret_that_is_echoed_in_base64_is_hidden(encode, before, after):
    header = encode(f"{before}{SECRET}{after}".encode()).decode()
    left, right = Scrubber([SECRET]).text(header).split("[secret]")
    assert len(left) <= len(before) * 4 // 3 + 1 and len(right) <= 4
