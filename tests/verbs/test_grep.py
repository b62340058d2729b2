import json
import re

GUIDE = "# Guide\n\nIntro.\n\n## Late fees\n\nA fee is due.\nAnother fee.\n\n## Other\n\nNo fee.\n"


def rows(content):
    return content.split("\n")[2:-1]


async def test_matches_in_the_open_document_name_their_sections(agent):
    agent.write("guide.md", GUIDE)
    await agent.ok("/open guide.md")
    assert await agent.ok("/grep -w fee") == (
        "3 matches\n---\n"
        "#L7 #late-fees: A fee is due.\n"
        "#L8: Another fee.\n"
        "#L12 #other: No fee.\n"
        "next: /open guide.md#late-fees"
    )
    assert rows(await agent.ok("/grep fee #other")) == ["#L12 #other: No fee."]
    assert rows(await agent.ok("/grep -A1 due guide.md#L1-L9")) == [
        "guide.md#L7 #late-fees: A fee is due.",
        "guide.md#L8- Another fee.",
    ]
    assert (await agent.ok("/grep -c fee")).startswith("4 matches\n")
    assert (await agent.ok("/grep absent")).startswith("No matches in guide.md.")


async def test_a_folder_is_searched_as_git_sees_it(agent):
    agent.write(".git/info/exclude", "private.txt\n")
    agent.write(".gitignore", "\ufeffbuild/\r\n*.log\r\n\\\r\n")
    agent.write("src/.gitignore", "!kept.log\n/local.py\n")
    names = ".git/x build/a.py a.log private.txt src/b.log src/local.py"
    for name in [*names.split(), "a b.py", "src/kept.log", "src/deep/local.py", "src/string.md"]:
        agent.write(name, "one\r\n    needle here\r\n")
    agent.write("image.bin", b"needle\0")
    (agent.workspace / "loop").symlink_to(agent.workspace)

    found = ["a b.py", "src/kept.log", "src/string.md", "src/deep/local.py"]
    listed = rows(await agent.ok("/grep needle"))
    assert listed == [f"{name}#L2: needle here" for name in found]
    for row in listed:
        assert "needle here" in await agent.ok(f"/open {row.partition(':')[0]}", "reader")
    assert rows(await agent.ok("/grep -rl needle src")) == found[1:]
    assert rows(await agent.ok("/grep -l needle *.py")) == [found[0], found[3]]
    assert (
        rows(await agent.ok("/grep -l needle . --include '*.py' --exclude-dir deep")) == found[:1]
    )
    assert rows(await agent.ok("/grep -l needle build")) == ["build/a.py"]
    assert len(rows(await agent.ok("/grep -l --no-ignore needle ."))) == 9


async def test_a_match_in_a_very_long_line_has_a_window_that_opens(agent, server):
    records = [{"id": n, "name": f"é{n}", "odd": n % 7} for n in range(40_000)]
    url = server.route("/data", json.dumps(records, ensure_ascii=False), type="application/json")
    await agent.install("api", f"```act.get\nGET {url}\n```")
    await agent.ok("/tool:api.get")
    found = rows(await agent.ok("/grep -w 'é(7|39000)' @out-1"))
    assert len(found) == 2
    for row, name in zip(found, ['"é7"', '"é39000"'], strict=True):
        assert name in row
        assert len(row) < 250
        assert name in await agent.ok("/open " + re.match(r"@out-1#B\d+-B\d+", row)[0])


async def test_a_web_page_is_searched_as_it_is_shown(agent, server):
    url = server.route("/p", "<h1>Tides</h1><p>High <b>water</b> at six.</p>", type="text/html")
    (row,) = rows(await agent.ok(f"/grep six {url}"))
    assert row.endswith("#tides: High **water** at six.")
    assert "at six" in await agent.ok(f"/open {row.split()[0]}")


async def test_a_pattern_cannot_spell_out_a_secret(agent):
    await agent.install("api", "# API", "requires: [KEY]\n")
    await agent.ok("/set $KEY = s3cr3t-value", "app:api")
    agent.write("notes.txt", "key s3cr3t-value\n")
    for target in ("notes.txt", "."):
        assert (await agent.ok(f"/grep -o s3cr. {target}")).startswith("No matches")


async def test_a_byte_address_neither_splits_a_secret_nor_drifts_after_one(agent):
    await agent.install("api", "# API", "requires: [KEY]\n")
    await agent.ok(f"/set $KEY = s3cr3t-{'x9' * 900}", "app:api")
    agent.write("notes.txt", f"s3cr3t-{'x9' * 900} {'-' * 9000} needle {'-' * 9000}")
    assert "s3cr" not in await agent.ok("/open notes.txt#B0-B12")
    assert "needle" in await agent.ok((await agent.ok("/grep needle notes.txt")).split("next: ")[1])


async def test_an_edit_by_a_line_that_grep_showed_is_checked(agent):
    agent.write("a.py", "one\ntwo\n")
    await agent.ok("/grep two .")
    agent.write("a.py", "zero\none\ntwo\n")
    assert (await agent("/replace a.py:L2\nTWO")).code == "CONFLICT"


async def test_mistakes_name_a_way_on(agent):
    agent.write("a.bin", b"\0\1")
    assert "/grep 'late fees'" in (await agent("/grep late fees")).content
    assert "is binary" in (await agent("/grep x a.bin")).content
    assert "needs a pattern" in (await agent("/grep")).content
