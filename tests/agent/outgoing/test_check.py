from agent.outgoing.check import checked


async def test_a_formula_in_a_csv_becomes_text_and_the_model_is_told():
    result = await checked({"a.csv": b"n\r\n=1+1\r\n-5\r\n"}, {})
    assert result.files == {"a.csv": b"n\r\n'=1+1\r\n-5\r\n"}
    assert "'a.csv'" in result.notes[0]
