import io
import json
import random
import re
import subprocess

import pytest
from reportlab.pdfgen.canvas import Canvas

GUIDE = "# Guide\n\nIntro.\n\n## Late fees\n\nA fee is due.\nAnother fee.\n\n## Other\n\nNo fee.\n"


def rows(content):
    return content.split("\n")[2:-1]


async def test_matches_in_the_open_document_name_their_sections(agent):
    agent.write("guide.md", GUIDE)
    await agent.ok("/open guide.md")
    assert await agent.ok("/grep -w fee") == (
        "3 matches\n---\n"
        "guide.md#late-fees\n7:A fee is due.\n8:Another fee.\n#other\n12:No fee.\n"
        "next: /open guide.md#late-fees"
    )
    assert rows(await agent.ok("/grep fee #other")) == ["guide.md#other", "12:No fee."]
    assert rows(await agent.ok("/grep -A1 due guide.md#L1-L9")) == [
        "guide.md#late-fees",
        "7:A fee is due.",
        "8-Another fee.",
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
    reply = await agent.ok("/grep needle")
    assert rows(reply)[::3] == found
    assert rows(reply)[1::3] == ["2:    needle here"] * 4
    assert reply.startswith(
        "4 matches in 4 files. Skipped 5 ignored (build/, a.log…; see --no-ignore), "
        "1 binary (image.bin), 1 linked or special (loop).\n"
    )
    assert rows(await agent.ok("/grep -rl needle src")) == found[1:]
    assert rows(await agent.ok("/grep -l needle *.py")) == [found[0], "src/local.py", found[3]]
    assert rows(await agent.ok("/grep -l needle . -t py --exclude-dir deep")) == found[:1]
    assert rows(await agent.ok("/grep -l needle build")) == ["build/a.py"]
    assert len(rows(await agent.ok("/grep -l --no-ignore needle ."))) == 9


async def test_a_match_in_a_very_long_line_has_a_window_that_opens(agent, server):
    records = [{"id": n, "name": f"é{n}", "odd": n % 7} for n in range(40_000)]
    url = server.route("/data", json.dumps(records, ensure_ascii=False), type="application/json")
    await agent.install("api", f"```act.get\nGET {url}\n```")
    await agent.ok("/tool:api.get")
    found = rows(await agent.ok("/grep -w 'é(7|39000)' @out-1"))[1:]
    assert len(found) == 2
    for row, name in zip(found, ['"é7"', '"é39000"'], strict=True):
        assert name in row
        assert len(row) < 250
        assert name in await agent.ok("/open @out-1" + re.match(r"#B\d+-B\d+", row)[0])


async def test_a_web_page_is_searched_as_it_is_shown(agent, server):
    url = server.route("/p", "<h1>Tides</h1><p>High <b>water</b> at six.</p>", type="text/html")
    address, row = rows(await agent.ok(f"/grep six {url}"))
    assert (address, row) == (f"{url}#tides", "3:High **water** at six.")
    assert "at six" in await agent.ok(f"/open {address}")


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


CODE = """import os

class Tide:
    def height(self):
        if self.late:
\t\t\treturn 1  \n        return 2

late = True
"""


async def test_lines_are_exact_under_their_path_and_symbol(agent):
    agent.write("a.py", CODE)
    agent.write("b.txt", "late\n")
    assert await agent.ok("/grep -A1 late") == (
        "3 matches in 2 files\n---\n"
        "a.py#Tide.height\n5:        if self.late:\n6-\t\t\treturn 1  \n#late\n9:late = True\n\n"
        "b.txt\n1:late\n"
        "next: /open FILE#Ln-Lm"
    )
    assert "(top level)\n3:os" in await agent.ok(
        "/write c.py <<E\ndef f():\n  os\nos\nE\n/grep os c.py"
    )


async def test_a_filter_or_a_file_gets_a_row_for_each_match(agent):
    long = "late " + "x" * 9000
    agent.write("a.py", CODE)
    agent.write("b.txt", long)
    await agent.ok("/grep late a.py b.txt > hits")
    assert (agent.workspace / "hits").read_text("utf-8") == (
        f"a.py:5:        if self.late:\na.py:9:late = True\nb.txt:1:{long}\n"
    )
    assert (await agent.ok("/grep late a.py | grep -c a.py")).startswith("2\n")
    assert (await agent.ok("/grep -oh 'l.te' a.py | head")).startswith("late\nlate\n")


async def test_long_lines_are_whole_while_the_budget_lasts(agent):
    paragraph = "The tide turns. " * 180
    agent.write("a.txt", f"needle\n{paragraph}\n" * 4)
    found = rows(await agent.ok("/grep -A1 needle a.txt"))
    assert [row.endswith("…") for row in found[2::2]] == [False, False, True, True]
    assert found[2] == f"2-{paragraph}"


TREE = "a.ts src/b.tsx src/c.js src/x/d.py src/[id]/e.py u/f.log u/v/g.log deps/h.py src/.i.py"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ('/grep -l x --include "*.{ts,tsx}"', "a.ts src/b.tsx"),
        ("/grep -l x -g 'src/**/*.py' -g '!.*'", "src/[id]/e.py src/x/d.py"),
        ("/grep -l x src/{b.tsx,c.js} src/b.tsx", "src/b.tsx src/c.js"),
        ("/grep -l x */*.log", "u/f.log"),
        ("/grep -l x u/*.log", "u/f.log u/v/g.log"),
        ("/grep -l x --include=*.log", "u/f.log u/v/g.log"),
        ("/grep -l x **/deps/*.py", "deps/h.py"),
        ("/grep -l x src/[id]/*.py", "src/[id]/e.py"),
        ("/grep -lS X. -t ts", ""),
        ("/grep -lS x -t ts --max-depth 1", "a.ts"),
        ("/grep -L ts -t ts -t js", "src/c.js"),
        ("/ls src/**/*.py", "src/[id]/e.py src/x/d.py"),
        ("/ls -a **/*.py", "deps/h.py src/.i.py src/[id]/e.py src/x/d.py"),
        ("/ls *.ts u/*.log", "a.ts u/f.log"),
        ("/ls {src,u}/*/", "src/[id]/ src/x/ u/v/"),
        ("/ls -R u", "u/f.log u/v/ u/v/g.log"),
    ],
)
async def test_globs_choose_files(agent, command, expected):
    agent.write(".gitignore", "*.log\ndeps/\n")
    for name in TREE.split():
        agent.write(name, f"x {name}\n")
    assert rows(await agent.ok(command)) == expected.split()


async def test_an_empty_choice_and_a_pruned_listing_say_so(agent):
    agent.write(".gitignore", "deps/\n")
    agent.write("deps/a.py", "x")
    assert (await agent.ok("/grep x --include '*.py'")).startswith(
        "No matches: there is no file to search in ./. Skipped 1 ignored (deps/; see --no-ignore)."
    )
    assert "Skipped 1 ignored (deps/; see /ls -a)." in await agent.ok("/ls **/*.py")


@pytest.mark.parametrize("target", ["a.log", "."])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
@pytest.mark.parametrize("first", ["начало работы", "crash\0\0\0\0"])
async def test_text_is_found_in_any_encoding(agent, target, encoding, first):
    agent.write("a.log", f"{first}\nFATAL ошибка: файл не найден\n".encode(encoding))
    for pattern in ("ошибка", "FATAL"):
        reply = await agent.ok(f"/grep {pattern} {target}")
        assert rows(reply) == ["a.log", "2:FATAL ошибка: файл не найден"]
        assert ("Guessed the encoding of a.log." in reply) == (encoding == "cp1251")


async def test_a_folder_s_documents_are_searched_as_text_and_its_html_as_source(agent):
    pdf = io.BytesIO()
    canvas = Canvas(pdf)
    for text in ("First", "A needle"):
        canvas.drawString(50, 700, text)
        canvas.showPage()
    canvas.save()
    agent.write("r.pdf", pdf.getvalue())
    agent.write("wide.txt", "needle\n".encode("utf-32"))
    agent.write("broken.pdf", b"%PDF-1.4 needle")
    agent.write("p.html", '<p>\n  <b class="needle">x</b>\n')
    reply = await agent.ok("/grep needle")
    assert rows(reply) == [
        "p.html",
        '2:  <b class="needle">x</b>',
        "",
        "r.pdf#page-2",
        "7:A needle",
    ]
    assert "Skipped 1 unreadable (broken.pdf), 1 binary (wide.txt)." in reply
    assert rows(await agent.ok("/grep needle p.html")) == rows(reply)[:2]


async def test_habitual_flags_work_or_get_an_answer(agent):
    agent.write("a.txt", 'f"{e}"\nother\n')
    for flags in ("-rnI", "-Hs --hidden --no-heading --color=never", "-uu", "-E"):
        assert rows(await agent.ok(f"/grep {flags} '\"{{e}}' .")) == ["a.txt", '1:f"{e}"']
    assert "Leave it out" in (await agent("/grep --color other a.txt")).content
    assert "1 match" in await agent.ok("/grep other --include=\\*.txt")
    assert "/ls" in (await agent("/grep --files")).content
    assert "within a line" in (await agent("/grep -U a.b")).content


async def test_a_folder_gives_the_matches_that_each_of_its_files_does(agent):
    """A folder's files are first sifted by what the pattern requires."""
    chance = random.Random(0)
    names = [f"d/{number:02}" for number in range(12)]
    for name in names:
        agent.write(name, "".join(chance.choices("aabbAé.(|{\n 7٣\u212a𝒞", k=14)))
    pieces = (
        r"a b ab A é . \. * + ? | ( ) (?: (?! (?<= (?i) {2} {0,1} { [ab] [^a] \w \b ^ $ \| \x61 \1"
        r" \W \d \s \S [a-é] [[:upper:]] {2,} {,2} {0} k É"
    )
    for _ in range(300):
        pattern = "".join(chance.choices(pieces.split(), k=chance.randint(1, 5)))
        command = f"/grep -l {chance.choice(['', '-i', '-w', '-E', '-F'])} -e '{pattern}'"
        sifted, named = await agent(f"{command} d"), await agent(f"{command} {' '.join(names)}")
        assert rows(sifted.content) == rows(named.content), command


async def test_a_folder_that_is_shared_among_workers_gives_all_in_order(agent):
    agent.write(".string/policy.toml", '[[rule]]\ndecision = "deny"\npath = "*.pem"\n')
    for number in range(6000):
        agent.write(f"d/{number:04}", "hay" if number % 500 else "ID12345")
    agent.write("d/é large", "hay\n" * 100_000 + "ID12345")
    agent.write("d/z.pem", "ID12345")
    agent.write("d/z.bin", b"\0ID12345")
    reply = await agent.ok("/grep -l '[A-Z]{2}\\d{5}' d")
    assert rows(reply) == [*(f"d/{number:04}" for number in range(0, 6000, 500)), "d/é large"]
    assert "Skipped 1 binary (d/z.bin). The policy kept 1 of the files out." in reply


async def test_what_is_ignored_is_what_git_ignores(agent):
    chance = random.Random(0)
    steps = ["a", "b.c", "ab", "a b"]
    for _ in range(40):
        agent.write("/".join([*chance.choices(steps, k=chance.randint(0, 3)), "f.c"]), "needle")
    subprocess.run(["git", "init", "-q"], cwd=agent.workspace, check=True)
    rules = "a a/ /a *.c f.* f.[a-c] a/* a/** **/ab/* a*/f.c /a* * */ a/*/ /* ?b b.c/**/f.c"
    for _ in range(60):
        chosen = [chance.choice(["", "", "!"]) + rule for rule in chance.sample(rules.split(), 3)]
        agent.write(".gitignore", "\n".join(chosen))
        listing = ["git", "ls-files", "-o", "--exclude-per-directory=.gitignore", "*f.c"]
        kept = subprocess.check_output(listing, cwd=agent.workspace, encoding="utf-8")
        assert sorted(rows(await agent.ok("/grep -l needle"))) == sorted(kept.splitlines()), chosen


async def test_denied_files_stay_out_of_a_folder_s_search(agent):
    rules = '[[rule]]\ndecision = "deny"\npath = ["*.PEM", "d/private/**"]\n'
    agent.write(".string/policy.toml", rules)
    for name in ("d/a.pem", "d/private/b.txt", "d/c.txt"):
        agent.write(name, "needle")
    (agent.workspace / "link").symlink_to("d")
    for folder in ("d", "link"):
        reply = await agent.ok(f"/grep -l needle {folder}")
        assert rows(reply) == [f"{folder}/c.txt"]
        assert "The policy kept 2 of the files out." in reply


async def test_a_large_folder_answers_a_right_guess_at_a_secret_as_it_does_a_wrong_one(agent):
    await agent.install("api", "# API", "requires: [KEY]\n")
    await agent.ok("/set $KEY = s3cr3t-value", "app:api")
    for number in range(60):
        agent.write(f"a{number}", "filler\n" * 12_000)
    agent.write("z.txt", "é key s3cr3t-value\n".encode("cp1252"))
    for shape in ("{}", "'secret:|{}'", "'y \\[|{}'", "'{}.*é'"):
        right, wrong = [await agent.ok(f"/grep {shape.format(g)}") for g in ("s3cr", "s4cr")]
        assert right == wrong
        assert "masked here" in right


async def test_a_pattern_without_its_quotes_runs_up_to_the_target(agent):
    agent.write("src/a.py", "import os as system\nimport re\n")
    found = await agent.ok("/grep import os as src")
    assert found.startswith("1 match. The pattern was read up to src.")
    assert (await agent("/grep import gone.py src")).code == "NOT_FOUND"


async def test_a_match_in_the_first_heading_names_its_section_after_a_bom(agent):
    agent.write("b.md", "\ufeff# Tide\n\ntext\n")
    assert "b.md#tide\n1:# Tide" in await agent.ok("/grep Tide b.md")
