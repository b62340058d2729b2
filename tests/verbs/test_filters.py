import asyncio
import json
import re
import shutil
import subprocess

import pytest

from string_runtime.body import MIB
from string_runtime.errors import StringError

TEXT = "alpha one\nBeta two\n\nf(x) + c++\n| a | b |\nÉté 12\nalpha\naa-b\nlast"


@pytest.fixture
def piped(agent):
    """What a filter makes of a file, as saved by `> FILE`."""

    async def run(command, data):
        agent.write("in", data)
        (agent.workspace / "out").unlink(missing_ok=True)
        reply = await agent(f"/open in | {command} > out")
        if not reply.ok:
            raise StringError(reply.content)
        return (agent.workspace / "out").read_bytes().decode()

    return run


@pytest.mark.parametrize(
    "command",
    [
        *("grep alpha", "grep -i beta", "grep -v a", "grep -c a", "grep -n '^$'", "grep -x alpha"),
        *("grep -w a", r"grep 'one\|two'", "grep -E 'one|two'", r"grep '\(a\)\1'", "grep 'f(x)'"),
        *("grep c++", "grep '| a |'", "grep -F 'f('", "grep 'f('", r"grep 'a\{2\}'", "grep -m1 a"),
        *("grep -on '[[:digit:]]'", "grep -nC1 -e two -e aa", "grep -A2 one", "grep -B 9 Beta"),
        *(r"grep '\<t'", "grep 't$'", "grep -e -b", "grep -- -b", "grep 'e[^x]*B'", "grep ''"),
        *(r"grep 'e\sB'", "grep -vc a", "grep -1 12", "grep --ignore-case --count BETA"),
        *("head", "head -3", "head -n 3", "head -n3", "head -c 4", "head -n 99", "tail -2"),
        *("tail -n 2", "tail -n +3", "tail -c 3", "tail -n 0", "tail -c +5", "tail -n 99"),
    ],
)
@pytest.mark.parametrize("ending", ["", "\n"])
async def test_a_filter_prints_what_the_program_does(piped, command, ending):
    if not shutil.which(command.split()[0]):
        pytest.skip("nothing to compare with")
    real = subprocess.run(command, shell=True, input=(TEXT + ending).encode(), capture_output=True)
    assert await piped(command, TEXT + ending) == real.stdout.decode()


@pytest.mark.parametrize(
    ("command", "data", "expected"),
    [
        ("head 1", TEXT, "alpha one\n"),
        ("head -n -1", "a\nb\nc\n", "a\nb\n"),
        ("tail 1", TEXT, "last"),
        ("grep 'one|two'", TEXT, "alpha one\nBeta two\n"),
        ("grep -i 'éTÉ \\d+'", TEXT, "Été 12\n"),
        ("grep '-b'", TEXT, "aa-b\n"),
        ("grep -c '^a$'", "\ufeffa\r\nb\r\na\r\n", "2\n"),
        ("jq .a", '{"a": 12345678901234567890123}', "12345678901234567890123\n"),
        ("jq '.[]'", '\ufeff[{"a": "é"}, "x"]', '{"a":"é"}\n"x"\n'),
        ("jq -rc '.[] | .a'", '[{"a": "x\\ty"}, {"a": 1.10}]', "x\ty\n1.10\n"),
        ('jq select(.a=="x")', '{"a":"x"}\n{"a":"y"}\n', '{"a":"x"}\n'),
        ("jq -s 'map(.n) | add'", "n;zip\r\n1;007\r\n2;008\r\n", "3\n"),
        ("jq .zip", 'n,zip\n1,007\n2,"a\nb"\n', '"007"\n"a\\nb"\n'),
        ("jq -n '[inputs]'", "1 2", "[1,2]\n"),
        ("jq -R length", "ab\nc\n", "2\n1\n"),
        ("jq --arg a 1 --argjson b 1 '[$a, $b]'", "0", '["1",1]\n'),
        ("jq -S --indent 1", '{"b":[1],"a":"[,"}', '{\n "a": "[,",\n "b": [\n  1\n ]\n}\n'),
        ("jq '[env, $ENV] # nothing'", "0", "[{},{}]\n"),
    ],
)
async def test_filters(piped, command, data, expected):
    assert await piped(command, data) == expected


@pytest.mark.parametrize(
    ("command", "data", "cause"),
    [
        ("sort", "", "a pipe takes jq, grep, head, tail"),
        ("grep", "", "needs a pattern"),
        ("grep late fees", "", "grep 'late fees'"),
        ("grep -z a", "", "grep: Unknown flag -z"),
        ("grep -E '('", "", "Bad pattern"),
        ("grep '(a{999}){999}'", "", "may repeat"),
        ("grep -E '(?R)'", "", "Recursive"),
        ("head many", "", "not a count"),
        ("jq '.['", "[]", "syntax error"),
        ("jq .a", "[]", "Cannot index array"),
        ("jq '.[] | .a'", "a,b\n1,2\n3,4\n", "one row at a time"),
        ("jq .", "plain words", "not JSON"),
        ("jq .", '{"a":', "not JSON"),
        ("jq 'import \"data\" as $d; $d'", "0", "syntax error"),
        ("jq '\"data\" | modulemeta'", "0", "modules are not available"),
    ],
)
async def test_a_bad_filter_names_its_cause(piped, command, data, cause):
    with pytest.raises(StringError, match=re.escape(cause)):
        await piped(command, data)


async def test_a_slow_pattern_is_stopped_and_stalls_nothing(agent, monkeypatch):
    monkeypatch.setattr("string_runtime.text.grep._SECONDS", 0.5)
    agent.write("a.txt", "a" * 80 + "b")
    slow = asyncio.create_task(agent("/open a.txt | grep '(a|aa)+$'"))
    await agent.ok("/open a.txt", "other")
    assert not slow.done()
    assert (await slow).code == "TIMEOUT"


async def test_an_endless_jq_filter_is_stopped(agent, monkeypatch):
    monkeypatch.setattr("string_runtime.effects.jq._SECONDS", 1)
    agent.write("a.json", "[]")
    assert (await agent("/open a.json | jq 'until(false; .)'")).code == "TIMEOUT"


async def test_filters_cross_block_boundaries_and_long_lines(piped):
    lines = [f"é{number}" for number in range(150_000)]
    lines[70_000] = "x" * MIB + "needle" + "é" * MIB + "needle"
    data = "\n".join(lines) + "\n"
    assert await piped("grep -n '^é149999$'", data) == "150000:é149999\n"
    assert await piped("grep -no 'ne*dle'", data) == "70001:needle\n" * 2
    assert await piped("grep -c '^needle'", data) == "0\n"
    assert await piped("grep -B1 é70001", data) == f"{lines[70_000]}\né70001\n"
    assert await piped("tail 80000", data) == "\n".join(lines[-80_000:]) + "\n"


ROWS = [{"id": n, "it's": f"row {n}", "page": f"https://x.example/{n}"} for n in range(30_000)]


@pytest.mark.parametrize(
    "body",
    [
        ROWS[:9],
        ROWS[:900],
        {"a b": {"items": ROWS}},
        {"numbers": list(range(9000))},
        {f"key{row['id']}": row for row in ROWS[:900]},
        {"content": "long text " * 2000},
        "\n".join(map(json.dumps, ROWS[:900])),
        "id,full name\n" + "".join(f"{n},Row {n}\n" for n in range(40_000)),
    ],
    ids=range(8),
)
async def test_the_jq_hint_works_as_printed(agent, server, body):
    url = server.route("/data", body, type="text/plain")
    await agent.install("api", f"```act.get\nGET {url}\n```")
    hints = (await agent.ok("/tool:api.get")).rpartition("next: ")[2].split(" · ")
    first = (await agent.ok(next(hint for hint in hints if "| jq" in hint))).split("\n")[0]
    assert first[0] in '[{"'
    assert "null" not in first


async def test_line_filters_see_every_record_of_a_huge_reply(agent, server):
    url = server.route("/data", {"items": ROWS})
    content = await agent.ok(f"/open {url} | grep 'row 29998'")
    assert content.split("\n")[0] == json.dumps(ROWS[29_998])


async def test_line_filters_see_the_records_of_a_held_result(agent, server):
    await agent.ok(f"/open {server.route('/data', ROWS[:900])}")
    content = await agent.ok("/open @out-1 | grep 'row 777'")
    assert content.split("\n")[0] == json.dumps(ROWS[777])


async def test_line_filters_see_a_large_data_file_as_it_is(agent):
    agent.write("t.csv", "id,name\n" + "".join(f"{n},Row {n}\n" for n in range(9000)))
    assert (await agent.ok("/open t.csv | head 2")).startswith("id,name\n0,Row 0\nnext:")


@pytest.mark.parametrize("name", ["2026", "1.5", "copy(1)"])
@pytest.mark.parametrize("pipe", ["", "| head 1", "| jq '.'"])
async def test_any_name_can_be_saved_to(agent, pipe, name):
    agent.write("a.json", "[7]\n")
    await agent.ok(f"/open a.json {pipe} > {name}")
    assert (agent.workspace / name).read_bytes() == b"[7]\n"


@pytest.mark.parametrize("ending", ["> 5", ">5", "> (.[0]-1)", "| (. > 5)"])
async def test_an_unquoted_jq_filter_may_end_in_a_comparison(agent, ending):
    agent.write("a.json", "[7]\n")
    assert (await agent.ok(f"/open a.json | jq .[0] {ending}")).startswith("true\n")


async def test_jq_reads_csv_under_a_separator_line_or_a_title(agent):
    agent.write("sep.csv", "sep=,\r\nid,name\r\n1,Ada\r\n")
    agent.write("title.csv", "Staff\nid,name\n1,Ada\n")
    agent.write("title.txt", "Staff\nid,name\n1,Ada\n")
    assert "tail -n +2" in (await agent("/open title.txt | jq .")).content
    for source in ("sep.csv", "title.csv | tail -n +2"):
        assert (await agent.ok(f"/open {source} | jq .")).startswith('{"id":1,"name":"Ada"}\n')
