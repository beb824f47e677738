import base64

import pytest

from agent import Context, File, tool
from agent.secrets.scrubber import Scrubber

SECRET = "k3y?>~-0123456789"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "u:", "ada:", "admin:"])
@pytest.mark.parametrize("after", ["", ":"])
def test_a_secret_that_is_echoed_in_base64_is_hidden(encode, before, after):
    header = encode(f"{before}{SECRET}{after}".encode()).decode()
    left, right = Scrubber([SECRET]).text(header).split("[secret]")
    assert len(left) <= len(before) * 4 // 3 + 1 and len(right) <= 4


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "cp1251", "utf-16", "utf-16-be"])
async def test_a_secret_in_a_text_file_or_its_name_is_hidden(codec):
    @tool
    def export() -> File:
        """Export."""
        return File(f"{SECRET}.txt", f"ключ={SECRET}".encode(codec))

    (file,) = (await Scrubber([SECRET]).tool(export).run({}, Context())).files
    assert file.name == "[secret].txt"
    assert file.data.decode(codec) in ("ключ=[secret]", "ключ=" + "*" * len(SECRET))


def test_a_file_without_a_secret_keeps_its_bytes():
    for data in (bytes(range(256)), bytes(range(1, 256))):
        assert Scrubber([SECRET]).data(data) == data
