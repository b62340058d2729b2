"""The editing verbs: what each form does to the bytes, and what it replies."""

import pytest

FIVE = "one\ntwo\nthree\nfour\nfive\n"
PAGE = "# Top\n\n## A\n\nold a\n\n### Sub\ns\n\n## B\n<!-- #m -->\nmarked\n<!-- /m -->\n\n## Empty"


async def edited(agent, before, command):
    path = agent.workspace / "f.txt"
    path.write_bytes(before if isinstance(before, bytes) else before.encode())
    reply = await agent(command)
    assert reply.ok, reply.content
    after = path.read_bytes()
    assert (await agent("/undo")).ok
    assert path.read_bytes() == (before if isinstance(before, bytes) else before.encode())
    return after if isinstance(before, bytes) else after.decode()


@pytest.mark.parametrize(
    ("before", "command", "after"),
    [
        (
            "red\r\ngreen\r\nblue",
            "/replace f.txt\nred\ngreen\n---\nred\nlime",
            "red\r\nlime\r\nblue",
        ),
        (
            "aXb",
            "/replace f.txt\nX\n---\n$$ $& \\1 \\g<0> $HOME {name}",
            "a$$ $& \\1 \\g<0> $HOME {name}b",
        ),
        (b"n=1\n# M\xfcller\n", "/replace f.txt\nn=1\n---\nn=2", b"n=2\n# M\xfcller\n"),
        ("a\n---\nb\n", "/replace f.txt --sep ===\na\n---\nb\n===\nc", "c\n"),
        ("a\nb\n", "/replace f.txt\na\n---\nx\n---\ny", "x\n---\ny\nb\n"),
        ("a b\n", "/replace f.txt\n b\n---", "a\n"),
        ("a b\n", "/replace f.txt\na\n---\nfrom a heredoc\n", "from a heredoc b\n"),
        ("a\nb\n", "/replace f.txt\na\n\n---\nx\ny\n", "x\ny\nb\n"),
        ("a\nb\n", "/replace f.txt\r\na\r\nb\r\n---\r\nx\r\ny", "x\ny\n"),
        ("a\r\nb\r\n", "/replace f.txt --all\n\r\n\n---\n\n\n", "a\n\nb\n\n"),
        ("a\r\nb\nc\r\nd\n", "/replace f.txt\na\nb\nc\nd\n---\na\nB\nc\nd", "a\r\nB\nc\r\nd\n"),
        ("a\r\nb\nc\r\nd\n", "/replace f.txt:L1-L4\na\nc\nd", "a\r\nc\r\nd\n"),
        ("x\r\nx\n", "/replace --all f.txt\nx\n---\ny\nz", "y\r\nz\r\ny\nz\n"),
        ("a\na\na\n", "/replace f.txt:L2-L3 --all\na\n---\nb", "a\nb\nb\n"),
        ("a | b > c\n", "/replace f.txt\n| b >\n---\n| head 1 >", "a | head 1 > c\n"),
        (FIVE, "/replace f.txt:L3-L5\n", "one\ntwo\n"),
        (FIVE, "/replace f.txt:L3-5 --delete", "one\ntwo\n"),
        (FIVE, "/replace f.txt#L2-L4\nx\n", "one\nx\nfive\n"),
        (FIVE, "/replace f.txt:2-4\nx", "one\nx\nfive\n"),
        (FIVE, "/replace f.txt L2-L4\n\n", "one\n\nfive\n"),
        (FIVE, "/replace f.txt:L2- it's", "one\nit's\n"),
        ("a\fb\u2028c\rd\ne\n", "/replace f.txt:L2\nx", "a\fb\u2028c\rd\nx\n"),
        ("a\nb", "/replace f.txt:L2\nx\n", "a\nx"),
        ("a", "/append f.txt\nb\n", "a\nb\n"),
        ("", "/append f.txt b  'c", "b  'c"),
        (FIVE, "/append f.txt:L0\nzero", "zero\n" + FIVE),
        ("a\nb\n", "/append f.txt:L1\nx", "a\nx\nb\n"),
        (FIVE, "/write --force f.txt hi", "hi"),
        (FIVE, "/write f.txt --force\n", ""),
        (FIVE, "/write f.txt --force --empty", ""),
        ("a\r\n", "/write f.txt --force\n  x \n\n", "  x \n\n"),
        ("", "/edit f.txt\nx\r\n", "x\r\n"),
        (PAGE, "/replace f.txt#a\nnew", PAGE.replace("old a\n\n### Sub\ns", "new")),
        (PAGE, "/edit f.txt#sub\n### Sub\nnew\n", PAGE.replace("\ns\n", "\nnew\n")),
        (PAGE, "/write f.txt#m\n# comment\n", PAGE.replace("marked", "# comment")),
        (PAGE, "/replace f.txt#m --delete", PAGE.replace("marked\n", "")),
        (PAGE, "/write f.txt#empty\nx", PAGE + "\nx\n"),
        (PAGE, "/append f.txt#a\nmore", PAGE.replace("\ns\n", "\ns\nmore\n")),
        ("# A\n```\n# B\n```\n# B\nb\n", "/write f.txt#b\nx", "# A\n```\n# B\n```\n# B\nx\n"),
    ],
)
async def test_an_edit_and_its_undo(agent, before, command, after):
    assert await edited(agent, before, command) == after


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
async def test_edits_agree_however_the_file_was_saved(agent, save):
    for command in (
        "/replace f.txt\n# Top\n\n## A\n---\n# Café\n## A",
        "/replace f.txt:L1-L2\nx\ny\nz",
        "/write f.txt#a\nx\ny",
        "/append f.txt\nx\ny\n",
        "/write f.txt\nx\ny\n",
    ):
        results = []
        for before in (PAGE.encode(), save(PAGE)):
            (agent.workspace / "f.txt").write_bytes(before)
            view = (await agent("/edit f.txt")).content
            results.append((view.partition("\n")[2], await edited(agent, before, command)))
        assert results[1] == (results[0][0], save(results[0][1].decode()))


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("/edit f.txt --help", None),
        ("/edit f.txt L2-L40", None),
        ("/edit f.txt\n", None),
        ("/edit f.txt hello", "INVALID_PAYLOAD"),
        ("/write f.txt --force", "INVALID_PAYLOAD"),
        ("/write --froce f.txt x", "INVALID_PAYLOAD"),
        ("/write my f.txt\nx", "INVALID_PAYLOAD"),
        ("/write f.txt --force\nkey=[secret:KEY]", "INVALID_PAYLOAD"),
        ("/append f.txt [secret:KEY]", "INVALID_PAYLOAD"),
        ("/replace f.txt\na\n---\n[secret:KEY]", "INVALID_PAYLOAD"),
        ("/replace f.txt:L1", "INVALID_PAYLOAD"),
        ("/replace f.txt:L1\na\n---\nx", "INVALID_PAYLOAD"),
        ("/replace f.txt\na\n---\nb\n---\nc", "INVALID_PAYLOAD"),
        ("/replace f.txt\n---\nx", "INVALID_PAYLOAD"),
        ("/replace f.txt\nno separator", "INVALID_PAYLOAD"),
        ("/replace f.txt\nzz\n---\nx", "CONFLICT"),
        ("/replace f.txt:L0\nx", "INVALID_TARGET"),
        ("/replace f.txt:L3-L2\nx", "INVALID_TARGET"),
        ("/replace f.txt:L3-L9\nx", "INVALID_TARGET"),
        ("/replace f.txt#nowhere\nx", "NOT_FOUND"),
        ("/replace g.txt\na\n---\nb", "NOT_FOUND"),
        ("/append g.txt x", "NOT_FOUND"),
        ("/write g.txt#a\nx", "NOT_FOUND"),
        ("/write https://example.com/a x", "INVALID_TARGET"),
        ("/write new/ x", "INVALID_TARGET"),
        ("/write . x", "INVALID_TARGET"),
        ("/write\nx", "INVALID_TARGET"),
        ("/undo", "NOT_FOUND"),
    ],
)
async def test_nothing_is_written(agent, command, code):
    agent.write("f.txt", "a\n---\nb\nzzz\n")
    assert (await agent(command)).code == code
    assert [(path.name, path.read_bytes()) for path in agent.workspace.iterdir()] == [
        ("f.txt", b"a\n---\nb\nzzz\n")
    ]


@pytest.mark.parametrize(
    ("typed", "name"),
    [("'a b.txt'", "a b.txt"), ("C#/a.cs", "C#/a.cs"), ("n#1.md", "n#1.md"), ("-- -x", "-x")],
)
async def test_unusual_names(agent, typed, name):
    await agent(f"/write {typed}\na\n")
    await agent(f"/replace {typed}\na\n---\nb")
    assert (agent.workspace / name).read_bytes() == b"b\n"


async def test_tilde_is_the_users_home(agent):
    assert (await agent("/write ~/a.md hi")).content.startswith("Created ~/a.md (1 line)")
    assert (agent.home / "a.md").read_bytes() == b"hi"


def shown(reply):
    return reply.content.rpartition("\nnext: ")[0].replace("\n---\n", "\n", 1)


async def test_views_and_diffs_use_the_files_numbers(agent):
    agent.write("p.md", PAGE)
    assert shown(await agent("/edit p.md#m")) == "p.md (L12 of 15)\n12 | marked"
    assert shown(await agent("/replace p.md\nold a\n---\nx\ny")) == (
        "Replaced 1 occurrence in p.md\n5 - old a\n5 + x\n6 + y"
    )
    assert shown(await agent("/verify p.md#m")) == "p.md#m (L13, 7 B, valid SFMD)\n13 | marked"


async def test_a_block_of_the_open_document(agent):
    agent.write("p.md", PAGE)
    await agent("/open p.md")
    await agent("/replace #m\nx")
    assert (agent.workspace / "p.md").read_bytes() == PAGE.replace("marked", "x").encode()


async def test_large_edits_have_small_replies(agent):
    agent.write("big.txt", "".join(f"row {number}\n" for number in range(1, 200_001)))
    agent.write("line.txt", "x" * 2_000_000 + " needle " + "y" * 2_000_000)
    one = await agent("/replace big.txt\nrow 150000\n---\nhere")
    every = await agent("/replace big.txt --all\nrow\n---\nline")
    long = await agent("/replace line.txt\nneedle\n---\nthread")
    assert "150000 - row 150000\n150000 + here" in one.content
    assert "1 - row 1\n" in every.content
    assert "1 + line 1\n" in every.content
    assert "xx thread yy" in long.content
    assert max(len(reply.content) for reply in (one, every, long)) < 1500


CODE = "".join(f"def f{n}(x):\n    total = x * {n}\n    return total\n\n" for n in range(300))


@pytest.mark.parametrize(
    ("old", "lines"),
    [
        ("def f77(x):\n\ttotal = x * 77", "L309-L310"),
        ("def f77(y):\n    totl = y * 77\n    return total", "L309-L311"),
        ("    TOTAL = x * 299", "L1198"),
        ("def f77(x):\n    return total", "L309-L311"),
    ],
)
async def test_a_miss_shows_the_nearest_text_at_an_address_that_works(agent, old, lines):
    agent.write("m.txt", CODE)
    await agent("/replace m.txt\ndef f0(x):\n---\ndef f0(x):\n    pass")
    await agent("/replace m.txt\n    pass\n\n---\n")
    reply = await agent(f"/replace m.txt\n{old}\n---\nnew")
    assert reply.code == "NOT_FOUND"
    assert f"next: /replace m.txt:{lines}" in reply.content
    assert (await agent(f"/replace m.txt:{lines}\nnew")).ok


async def test_several_matches_are_listed_by_line(agent):
    agent.write("f.txt", "a x\nb\nc x\n")
    assert shown(await agent("/replace f.txt\nx\n---\ny")).endswith("--all.\n1 | a x\n3 | c x")


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "error"),
    [
        ("a.json", '{\n"a": 1,\n"b": 2\n}\n', "2", "2 2", "JSON syntax error at L3"),
        ("a.py", "x = 1\nif x:\n    y = '\\d'\n", "if x:", "if x", "Python syntax error at L2"),
        ("a.toml", "a = 1\nb = 2\n", "2", "two", "TOML syntax error at L2"),
        ("a.yml", "a: !Ref x\n---\nb: [2]\nc: 3\n", "[2]", "[2", "YAML syntax error at L3"),
        (
            "a.md",
            "# A\n```act.a\nCLI true\n  n: number\n```\n",
            "number",
            "numbr",
            "SFMD syntax error at L4",
        ),
    ],
)
async def test_only_a_new_syntax_error_is_reported(agent, name, text, old, new, error):
    assert "syntax" not in (await agent(f"/write {name}\n{text}")).content
    broken = await agent(f"/replace {name}\n{old}\n---\n{new}")
    assert broken.ok
    assert f"New {error}" in broken.content
    assert "syntax" not in (await agent(f"/append {name}:L0\n\n")).content
    assert "not valid" in (await agent(f"/verify {name}")).content


async def test_a_clipped_line_shows_no_part_of_a_secret(agent):
    await agent("/set $KEY = hunter2hunter2hunter2", topic="app:x")
    agent.write("f.txt", "a" + "x" * 148 + "hunter2hunter2hunter2" + "y" * 200)
    assert "hunter" not in (await agent("/replace f.txt\na\n---\nb")).content
