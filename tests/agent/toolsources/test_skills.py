import re

import pytest

from agent import Context, ToolError
from agent.tool import output_of
from agent.toolsources import skills
from agent.transcript import Question, Remark


def write(root, name, text=None):
    (root / name).mkdir()
    text = text or f"---\nname: {name}\ndescription: About {name}.\n---\n\nDo {name} well.\n"
    (root / name / "SKILL.md").write_bytes(text if isinstance(text, bytes) else text.encode())
    return root / name


async def served(root):
    published = []
    (source,) = skills.sources(root)
    await source.serve(lambda tools, problem="": published.extend([*tools, problem]))
    return published


async def test_without_skills_there_is_no_tool(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "README.md").write_text("Ours.")
    assert await served(tmp_path) == [""]
    with pytest.raises(ValueError, match="absent: No such file"):
        skills.sources(tmp_path / "absent")


async def test_the_model_sees_descriptions_and_reads_the_rest_on_request(tmp_path):
    folder = write(tmp_path, "refunds")
    (folder / "scripts").mkdir()
    (folder / "scripts/pay.py").write_text("print('paid')")
    use, problem = await served(tmp_path)
    assert (use.name, use.parameters["required"], problem) == ("use_skill", ["name"], "")
    assert use.description.endswith("\n- refunds: About refunds.")
    assert await use.run({"name": "Refunds"}, Context()) == (
        "[Its files, which `file` reads: scripts/pay.py. Scripts among them cannot be run.]\n\n"
        "Do refunds well."
    )
    assert await use.run({"name": "refunds", "file": "./scripts/pay.py"}, Context()) == "print('paid')"


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: a\ndescription: Use when: it rains\n---\nBody",
        "---\nname: a\ndescription: Use when:\n  it rains\nlicense: MIT\n---\nBody",
        '\ufeff---\r\nname: a\r\ndescription: "Use when: it rains"\r\n---\r\nBody\r\n',
        "\n--- \ndescription: >-\n  Use when:\n  it rains\nmetadata:\n  name: b\n---\nBody",
        "---\nname: An Umbrella\ndescription: |\n  Use when:\n\n  it rains\nhint: [a] [b]\n---\nBody",
        "---\nname: a\ndescription: 'Use when: it rains'\nx: !!python/name:os.getcwd\n---\nBody",
        "---\nname: a\ndescription: Use when: it rains\n---\nBody".encode("utf-16"),
    ],
)
async def test_front_matter_as_people_write_it(tmp_path, text):
    write(tmp_path, "a", text)
    use, problem = await served(tmp_path)
    assert use.description.endswith("\n- a: Use when: it rains") and not problem
    assert await use.run({"name": "a"}, Context()) == "Body"


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("# Only a title", "must open with"),
        ("---\nname: worse\n---\nBody", "no description"),
        ("---\n- a list\n---\nBody", "no description"),
        ("---\nname: good\ndescription: Again.\n---\n", "the name good is taken"),
        (b"---\ndescription: caf\xe9\n---\n", "not text in UTF-8"),
    ],
)
async def test_a_bad_skill_is_left_out_alone_and_named(tmp_path, text, why):
    write(tmp_path, "good")
    write(tmp_path, "worse", text)
    use, problem = await served(tmp_path)
    assert use.description.endswith("skills:\n- good: About good.")
    assert problem.startswith("worse is left out: ") and why in problem


async def test_no_path_or_link_leaves_the_folder(tmp_path):
    (root := tmp_path / "skills").mkdir()
    outside, folder = write(tmp_path, "outside"), write(root, "a")
    (root / "linked").symlink_to(outside)
    (root / "hollow").mkdir()
    (root / "hollow/SKILL.md").symlink_to(outside / "SKILL.md")
    (folder / "out.md").symlink_to(outside / "SKILL.md")
    (folder / "dir").symlink_to(outside)
    (folder / "loop").symlink_to("loop")
    (folder / ".env").write_text("KEY=1")
    use, problem = await served(root)
    assert re.findall(r"(\w+) is left out", problem) == ["hollow", "linked"]
    assert await use.run({"name": "a"}, Context()) == "Do a well."
    paths = [
        "../../outside/SKILL.md",
        str(outside / "SKILL.md"),
        "out.md",
        "dir/SKILL.md",
        ".env",
        "loop",
        "\0",
    ]
    for file in paths:
        with pytest.raises(ToolError, match="there is no file"):
            await use.run({"name": "a", "file": file}, Context())
    with pytest.raises(ToolError, match="No skill has that name"):
        await use.run({"name": "../outside"}, Context())


@pytest.mark.parametrize("count", [60, 700])
async def test_the_menu_is_bounded_and_every_skill_can_be_found(tmp_path, count):
    for number in range(count):
        write(tmp_path, f"skill-number-{number}", f"---\ndescription: {'Ещё слова. ' * 90}\n---\nBody")
    write(tmp_path, "zoo", "---\ndescription: Feeding giraffes.\n---\nLeaves.")
    use, _ = await served(tmp_path)
    assert len(use.description.encode()) < skills.MENU_BYTES + 250
    assert ("- zoo: Feeding giraffes." in use.description) == (count == 60)
    with pytest.raises(ToolError, match="nearest:\n- zoo: Feeding giraffes"):
        await use.run({"name": "feed a giraffe"}, Context())


async def test_a_long_skill_comes_in_parts_that_fit(tmp_path):
    body = "\n".join(f"Step {number}." for number in range(400))
    write(tmp_path, "long", f"---\ndescription: Long.\n---\n{body}")
    use, _ = await served(tmp_path)
    read = ""
    while True:
        page = output_of(await use.run({"name": "long", "start": len(read)}, Context(room=1_000)))
        read += page.text
        assert len(page.text) <= 1_500
        if not page.note:
            break
        assert page.note == f"[For the rest, call again with start={len(read)}.]"
    assert read == body


async def test_a_name_may_start_with_a_hyphen(tmp_path):
    write(tmp_path, "-2chat")
    use, _ = await served(tmp_path)
    assert await use.run({"name": "-2chat"}, Context()) == "Do -2chat well."


async def test_skills_are_found_in_nested_folders_but_not_inside_a_skill(tmp_path):
    (tmp_path / "clone/skills/node_modules").mkdir(parents=True)
    (tmp_path / "clone/spec").mkdir()
    write(tmp_path / "clone", "template")
    write(write(tmp_path / "clone/skills", "pdf"), "example")
    write(tmp_path / "clone/skills/node_modules", "vendored")
    write(tmp_path / "clone/skills", "broken", "No front matter.")
    (tmp_path / "clone/skills/back").symlink_to(tmp_path / "clone")
    (tmp_path / "empty").mkdir()
    use, problem = await served(tmp_path)
    assert re.findall(r"^- (\w+):", use.description, re.MULTILINE) == ["template", "pdf"]
    assert re.findall(r"(\S+) is left out", problem) == ["clone/skills/broken"]


@pytest.mark.parametrize("description", ["Ships it.", "Use when: it is ready"])
async def test_a_skill_that_is_not_for_the_model_opens_only_if_a_person_names_it(tmp_path, description):
    write(tmp_path, "refunds")
    write(tmp_path, "deploy", f"---\ndescription: {description}\ndisable-model-invocation: true\n---\nShip.")
    use, _ = await served(tmp_path)
    assert "deploy" not in use.description and "$NAME" in use.description
    for asked in [
        Question("Please deploy it."),
        Question("Use $deploy-all"),
        Question("[Forwarded] $deploy\nWhat is this?", typed="What is this?"),
        Question("$deploy", dictated=True),
    ]:
        with pytest.raises(ToolError, match=r"^No skill has that name\.$"):
            await use.run({"name": "deploy"}, Context(transcript=[asked]))
    for asked, name in [
        (Question("Now $Deploy."), "deploy"),
        (Question("用$deploy发布"), "deploy"),
        (Remark("$deploy it"), "$deploy"),
    ]:
        assert await use.run({"name": name}, Context(transcript=[asked, Question("Go on.")])) == "Ship."
