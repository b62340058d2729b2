import json

import pytest

SHELF = """[!nav:side](nav/side.md)

# Shelf

See [Late Fees](https://example.org/fees), [@map the floor map](https://example.org/map),
[a label that is much too long][long] and https://docs.example.org/a_(b). Also [rules](rules.md).

`https://example.org/code`

[!include:hours](parts/hours.md)

```act.lend
CLI echo secret-implementation
```

## Returns

Any day.

[long]: https://example.org/long
"""


@pytest.fixture
def shelf(agent):
    agent.write("shelf.md", SHELF)
    agent.write(
        "nav/side.md", "- [@loans Loans (new)](../loans.md)\n- [@fines Fines](../fines.md)\n"
    )
    agent.write("loans.md", "[!nav:side](nav/side.md)\n# Loans\n")
    agent.write(
        "parts/hours.md", "no\n<!-- #hours -->\nOpen at 9: [more](more.md)\n<!-- /hours -->\n"
    )
    agent.write("parts/more.md", "# More hours\n")


async def test_a_view_hides_urls_and_implementation(agent, shelf):
    assert (
        (await agent("/open shelf.md")).text
        == """<𝒞=string:main>
Opened shelf.md
---
[nav] side
[Loans (new)][@side.loans]
[Fines][@side.fines]
[actions] /lend

# Shelf

See [Late Fees][@late-fees], [the floor map][@map],
[a label that is much too long][@link-1] and @docs-example. Also [rules](rules.md).

`https://example.org/code`

Open at 9: [more][@more]

## Returns

Any day.
next: /act shelf.md#ID ARGS · /act shelf.md#ID --help
</𝒞>"""
    )
    assert "→ https://docs.example.org/a_(b)\n" in await agent.ok("/info @docs-example")
    assert "# More hours" in await agent.ok("/open @more")


async def test_a_menu_unfolds_once_and_history_goes_back(agent, shelf):
    await agent.ok("/open shelf.md#returns")
    assert "[Fines][@side.fines]" in await agent.ok("/open @loans")
    assert "[nav] side: /nav side\n" in await agent.ok("/refresh")
    assert "[Fines][@side.fines]" in await agent.ok("/nav side")
    assert (await agent.ok("/back")).startswith(
        "Back to shelf.md#returns\n---\n## Returns\n\nAny day."
    )
    assert (await agent("/back")).code == "INVALID_TARGET"


async def test_blocks_and_ranges_of_the_current_document(agent, shelf):
    await agent.ok("/open shelf.md")
    assert "## Returns\n\nAny day.\nnext:" in await agent.ok("/open #Returns")
    assert "\n---\n# Shelf\nnext:" in await agent.ok("/open #L3")
    missing = await agent("/open #retruns")
    assert missing.code == "BLOCK_NOT_FOUND"
    assert missing.content.endswith("next: /open shelf.md#returns")
    assert (await agent("/open #L900-L910")).code == "INVALID_TARGET"
    assert "secret-implementation" in await agent.ok("/source")


async def test_a_link_keeps_its_name_for_the_life_of_the_topic(agent):
    agent.write("a.md", "[Docs](https://a.example/) [Docs](https://a.example/)")
    agent.write("b.md", "[Docs](https://b.example/) [@docs Mine](https://c.example/)")
    assert "[Docs][@docs] [Docs][@docs]" in await agent.ok("/open a.md")
    await agent.ok("/open b.md")
    await agent.restart()
    assert "a.example" in await agent.ok("/info @docs")
    await agent.ok("/close")
    assert (await agent("/info @docs")).code == "NOT_FOUND"
    assert "[@docs]" not in await agent.ok("/open a.md")


async def test_a_link_resolves_against_its_document(agent):
    agent.write("notes.md", "outer")
    agent.write("sub/notes.md", "inner")
    agent.write("sub/only.md", "only here")
    agent.write("sub/index.md", "[Notes](notes.md) [Only](only.md)")
    assert "[Notes][@notes] [Only](only.md)" in await agent.ok("/open sub/index.md")
    assert "only here" in await agent.ok("/open only.md")
    assert "inner" in await agent.ok("/open @notes")
    assert "outer" in await agent.ok("/open notes.md")


async def test_include_faults_are_shown_in_place(agent):
    agent.write("a.md", "<!-- #a -->\nA\n[!include:a](a.md)\n<!-- /a -->\n[!include:x](gone.md)\n")
    shown = await agent.ok("/open a.md")
    assert "a.md:3: not included. Circular include of #a." in shown
    assert "a.md:5: not included. No file gone.md." in shown


async def test_includes_that_multiply_are_refused(agent):
    levels = (f"# h{n}\n" + f"[!include:h{n + 1}](a.md)\n" * 9 for n in range(15))
    agent.write("a.md", "".join(levels) + "# h15\n")
    assert (await agent("/open a.md")).code == "TOO_LARGE"


async def test_a_source_folder_is_compiled_with_its_actions(agent):
    agent.write("page.md", "# Page\n\n[!include:tools]()\n")
    agent.write("page.md.source/tools.md", "Tools\n\n```act.hi\nCLI echo hello\n```\n")
    assert "[actions] /hi" in await agent.ok("/open page.md")
    assert (await agent.ok("/hi")).startswith("hello\n")


async def test_a_broken_action_is_disabled_with_its_reason(agent):
    agent.write("a.md", "```act.bad\nCLI touch x\n  n: numbr\n```\n```act.good\nCLI echo ok\n```\n")
    shown = await agent.ok("/open a.md")
    assert "[actions] /good\n[!] a.md:3:" in shown
    assert (await agent("/act.bad")).code == "FORMAT_ERROR"
    assert not (agent.workspace / "x").exists()


async def test_other_files_are_shown_as_they_are(agent):
    agent.write("my code.py", "# [a](https://example.org)\n```act.x\nCLI id\n```\n")
    assert "# [a](https://example.org)\n```act.x" in await agent.ok("/open my code.py")
    agent.write("blob.bin", b"\0\1\2" * 100)
    assert "Binary data" in await agent.ok("/open blob.bin")
    assert (await agent("/open /dev/zero")).code == "INVALID_TARGET"
    assert (await agent("/open my cod.py")).content.endswith("next: /open 'my code.py'")


async def test_listing(agent):
    for name in ("b.txt", "A.txt", "z/x", ".env"):
        agent.write(name, "")
    assert (
        await agent.ok("/ls")
        == "Listing ./ (1 hidden: /ls -a)\n---\nz/\nA.txt\nb.txt\nnext: /open PATH"
    )
    assert ".env" in await agent.ok("/ls -a")
    assert "Listing z/\n---\nx\n" in await agent.ok("/open z")
    assert (await agent("/ls", "app:x")).code == "INVALID_TARGET"


async def test_without_a_workspace_only_absolute_paths_open(agent):
    path = agent.write("a.md", "hi")
    assert (await agent("/open a.md", workspace=None)).code == "INVALID_TARGET"
    assert "hi" in await agent.ok(f"/open {path}", workspace=None)


@pytest.mark.parametrize(
    "cmd", ["", "hello", "/nope", "/open", "/open 'a", "/act.x", "/tool:x", "/etc/hosts", "/more"]
)
async def test_every_error_has_a_code_and_a_next_line(agent, cmd):
    reply = await agent(cmd)
    assert reply.content.startswith(f"ERROR({reply.code}): ")
    assert reply.code != "INTERNAL_ERROR"
    assert reply.content.split("\n")[-1].startswith("next: /")


async def test_every_verb_answers_help(agent):
    for command in agent.runtime.services.verbs.all:
        if command.name and not command.scope:
            assert (
                f"/{command.name.partition('.')[0]}" in await agent.ok("/help")
                or command.name == "help"
            )
            assert command.summary.replace("`", "") in (
                await agent.ok(f"/help {command.name}")
            ).replace("`", "")


async def test_a_long_list_of_actions_is_not_given_twice(agent):
    names = [f"measure_the_tide_{number}" for number in range(12)]
    fences = "".join(f"```act.{name}\nCLI true\n```\n\n" for name in names)
    rows = [f"- /act.{name}\n" for name in names]
    agent.write("all.md", fences + "".join(rows))
    agent.write("some.md", fences + "".join(rows[1:]))
    assert "[actions] 12, listed below\n" in await agent.ok("/open all.md")
    assert "[actions] /measure_the_tide_0, " in await agent.ok("/open some.md")


@pytest.mark.parametrize(
    "about",
    [
        "# Introduction\n\n![](logo.png) [Tides](https://tides.example) by **port**. More.",
        "<h2>Introduction</h2><p>Tides by <b>port</b></p><p>More.</p>",
    ],
)
async def test_an_imported_app_is_listed_in_plain_words(agent, about):
    paths = {f"/p{n}": {"get": {"tags": [f"t{n % 2}"]}} for n in range(41)}
    spec = {"openapi": "3.1.0", "info": {"title": "Sea", "description": about}, "paths": paths}
    agent.write("sea.json", json.dumps(spec))
    await agent.ok("/install sea.json")
    assert "\nsea — Tides by port\n" in await agent.ok("/open app")
    assert (await agent("/open app:sea")).content.endswith("next: /open app:sea/PAGE.md")


async def test_a_verb_after_edit_or_exec_is_the_next_command(agent):
    path = agent.write("a.md", "# A\n\nold\n")
    shown = await agent.ok("/edit a.md#a\n/exec echo ran\n/open a.md")
    assert "[2] exit: 0\n---\nran\n[3] Opened a.md" in shown
    assert path.read_bytes() == b"# A\n\nold\n"
    assert "\n/open a.md\n" in await agent.ok("/exec cat <<EOF\n/open a.md\nEOF")


async def test_grep_of_an_app_searches_all_its_files(agent):
    agent.write("guide/more.md", "Name things well.")
    await agent.install("guide", "[More](more.md)")
    assert "Name things well." in await agent.ok("/grep things app:guide")
    assert "No file guide/absent." in (await agent("/open guide/absent")).content


async def test_much_data_opens_as_a_glance(agent):
    agent.write("sales.csv", "day,amount\n" + "".join(f"{n},{n * 7}\n" for n in range(20000)))
    assert len(first := await agent.ok("/open sales.csv")) < 2500
    assert "| jq" in first
    assert len(await agent.ok("/more")) > 7000


async def test_find_offers_a_bundled_app_by_its_name(agent):
    assert "/install by name: pdf\n" in await agent.ok("/find save pdf page")


@pytest.mark.parametrize(
    ("typed", "sent"),
    [('"Ship it" she said', '"Ship it" she said'), ('"It\'s done"', "It's done"), ("'tis", "'tis")],
)
async def test_a_message_loses_only_the_quotes_around_all_of_it(agent, typed, sent):
    await agent.ok(f"/events.send default {typed}")
    assert f"From agent default: {sent}\n" in await agent.ok("/events.wait 0")
