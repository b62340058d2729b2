import pytest

OTHER = "# Other\n\n## Notes\n\n<!-- #loop -->\n[!include:top](page.md)\n<!-- /loop -->\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```act.a\nGET /x\n  n: numbr (requierd)\n```", "4: error: "),
        ("```act.a\nGET /x", "2: error: The act.a fence is never closed. Close it."),
        ("<!-- #a -->", "2: error: Block #a is never closed. Add <!-- /a -->."),
        ("[!include:x](gone.md)", "2: error: There is no file gone.md."),
        (
            "[!include:note](other.md)",
            "2: error: other.md has no block #note. Did you mean #notes?",
        ),
        ("[!include:loop](other.md)", "2: error: The include of #loop includes itself."),
        ("[!include:x]()", "2: error: [!include:x] names no file."),
        ("[!nav:main](other.md)", "2: warning: The menu other.md has no entries."),
        ("[!inclde:x](other.md)", "2: warning: [!inclde] is no directive. Did you mean include?"),
        ("See [!nav:x](other.md)", "2: warning: [!nav] is shown as text."),
        ("[a](gone.md#x)", "2: warning: There is no file gone.md."),
        ("[a](#tpo)", "2: warning: This page has no block #tpo."),
        ("[a](act:go)", "2: warning: This page has no action go."),
        ("[a][@nowhere]", "2: warning: No shortcut @nowhere."),
        ("```action.go\nGET /x\n```", "2: warning: `action.go` is a code sample, not an action."),
        ("```act.a\nCLI echo {nmae}\n  name: string\n```", "3: warning: {nmae} is not a parameter"),
        ("```act.a\nGET https://h/{id}\n```", "3: warning: {id} is not a parameter of a."),
        ("```act.a\nCLI date\n  zone: string\n```", "3: warning: The command of a never uses"),
        ("```act.a\nCLI ./gone.sh\n```", "3: warning: The app has no file gone.sh"),
        ("caf\udce9", "2: warning: This line is not UTF-8."),
    ],
)
async def test_both_doors_give_the_file_line_cause_and_fix(agent, sfmd, text, expected):
    agent.write("other.md", OTHER)
    agent.write("page.md", f"# Top\n{text}\n".encode(errors="surrogateescape"))
    status, printed = sfmd("check", "page.md")
    finding, summary = printed.splitlines()
    assert finding.startswith(f"page.md:{expected}")
    assert status == (": error:" in expected)
    assert sfmd("check", "page.md", "--strict")[0] == 1
    reply = await agent("/check page.md")
    assert reply.code == ("FORMAT_ERROR" if status else None)
    assert summary in reply.content
    assert f"\n{finding}\n" in reply.content


def test_what_is_right_is_not_reported(agent, sfmd):
    agent.write("site/menu.md", "[@home Home](/index.md)\n")
    agent.write("site/a b.md", '# Café\n\n<a id="old"></a>\n')
    agent.write("site/.draft/bad.md", "```act.a\n")
    agent.write(
        "site/index.md",
        "[!nav:main](menu.md)\n\n[h][@main.home] [h][@home] [a](a%20b.md#caf%C3%A9) [b](menu)\n"
        "[c](<a b.md#old>) [d](/api/x) [e](https://example.org/x.md) `[f](gone.md)`\n"
        "[i][@j] a[/B][@C]\n\n"
        "[@j]: #L1-L2\n\n> [!NOTE]\n> x\n\n```act.a\nCLI awk '{print}' {f}\n  f: path\n```\n",
    )
    assert sfmd("check", "site") == (0, "No problems in 3 pages.\n")


def test_problems_are_placed_in_the_part_where_they_were_written(agent, sfmd):
    agent.write("p.md", "# P\n[!include:a]()\n[!include:b]()\n[!include:c]()\n[x](gone.md)\n")
    agent.write("p.md.source/a.md", "---\ntitle: A\n---\n\n```act.go\nGET /a\n```\n\n")
    agent.write("p.md.source/c.md", "\r\nText\r\n\r\n```act.go\r\nGET /b\r\n```\r\n")
    agent.write("p.md.source/spare.md", "Unused")
    places = [line.split(": ")[0] for line in sfmd("check", "p.md.source/c.md")[1].splitlines()]
    assert places[:-1] == ["p.md:3", "p.md:5", "p.md.source/c.md:4", "p.md.source/spare.md:1"]


async def test_check_takes_an_app_or_the_open_page(agent):
    agent.write("tides/more.md", "[a](gone.md)")
    await agent.install("tides", "# Tides")
    assert (await agent.ok("/check tides")).endswith("next: /install tides")
    assert "1 warning in 2 pages." in await agent.ok("/check app:tides")
    assert "1 warning in 2 pages." in await agent.ok("/check", "app:tides")
    assert (await agent("/check nothing.md")).code == "NOT_FOUND"


async def test_check_reads_nothing_that_the_policy_withholds(agent):
    (agent.root / "policy.toml").write_text(
        '[[rule]]\ndecision = "deny"\npath = "private/**"\n', "utf-8"
    )
    agent.write("private/a.md", "# Planted\n```act.planted\n")
    agent.write("page.md", "[a](private/a.md#plantd)")
    assert "lanted" not in await agent.ok("/check .")


def test_bad_targets_are_refused(agent, sfmd):
    agent.write("empty/a.txt", "")
    agent.write("wide.md", "# A".encode("utf-16"))
    for target, cause in (("x", "No file"), ("empty", "no Markdown"), ("wide.md", "UTF-16")):
        status, printed = sfmd("check", target)
        assert (status, cause in printed) == (1, True)


def test_the_public_apps_have_no_errors(corpus, sfmd):
    status, printed = sfmd("check", corpus / "apps")
    assert (status, " error" in printed) == (0, False)


def test_a_page_of_broken_links_is_given_up_aloud(agent, sfmd):
    agent.write("page.md", "[a](gone.md)\n" * 500)
    *_, last, summary = sfmd("check", "page.md")[1].splitlines()
    assert last.startswith("page.md:51: warning: Over 50 links are broken")
    assert summary == "51 warnings in 1 page."
