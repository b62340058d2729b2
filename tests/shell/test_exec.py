import pytest

from string_runtime.body import Body
from string_runtime.formats.terminal import clean


async def lines(agent, command):
    return (await agent(command)).content.split("\n")[:-1]


async def test_exec_runs_in_the_workspace_with_the_callers_environment(agent):
    agent.env["MINE"] = "kept"
    command = "/exec cd / # a | comment > x\necho $OLDPWD $HOME $MINE\necho err >&2; cat; echo end"
    assert await lines(agent, command) == [
        "exit: 0",
        "---",
        f"{agent.workspace} {agent.home} kept",
        "err",
        "end",
    ]
    assert await lines(agent, "/exec pwd") == ["exit: 0", "---", str(agent.workspace)]


@pytest.mark.parametrize(
    ("command", "status"), [("exit 3", 3), ("kill -9 $$", 137), ("no-such-program", 127)]
)
async def test_the_status_is_true(agent, command, status):
    assert (await agent(f"/exec {command}")).code == f"EXIT_{status}"


async def test_crlf_is_a_line_end_only_when_the_first_line_has_it(agent):
    await agent.ok("/exec cat > a <<E\r\nx\r\nE\r\n")
    await agent.ok("/exec cat > b <<E\nx\r\nE")
    assert [(agent.workspace / name).read_bytes() for name in "ab"] == [b"x\n", b"x\r\n"]


async def test_a_command_larger_than_an_argument(agent):
    text = "a $b `c`\n" * 50_000
    await agent.ok(f"/exec cat > file <<'END'\n{text}END")
    assert (agent.workspace / "file").read_text("ascii") == text


async def test_neither_secrets_nor_variables_reach_a_shell(agent):
    await agent.install("vault", "# Vault\n")
    await agent.ok('/set $TOKEN = "hunter2-hunter2"', "app:vault")
    await agent.ok('/set {mine} = "1"', "app:vault")
    assert "\n<>\n" in await agent.ok('/exec echo "<$TOKEN$mine>"', "app:vault")
    assert "\n<>\n" in await agent.ok('echo "<$TOKEN>"', "bash:vault")


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("/exec", "COMMAND_UNSUPPORTED"),
        ("/exec echo a\0b", "INVALID_PAYLOAD"),
        ("/exec echo [secret:TOKEN] > file", "INVALID_PAYLOAD"),
    ],
)
async def test_refusals(agent, command, code):
    assert (await agent(command)).code == code


async def test_a_missing_workspace_is_named(agent):
    gone = agent.workspace / "gone"
    for command, topic in (("/exec ls", "main"), ("ls", "bash:dev")):
        assert f"{gone} no longer exists" in (await agent(command, topic, workspace=gone)).content
        assert (await agent(command, topic, workspace=None)).code == "INVALID_TARGET"


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("a\r\nb\r\r\n", "a\nb\n"),
        ("\x1b[1;31mré\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b]8;;\x07\x1b[?25l", "ré link"),
        ("downloading 99%\rdone\n", "done\n"),
        ("last frame\r", "last frame"),
        ("name,share\rann,10%\rbob,20%\r", "name,share\nann,10%\nbob,20%\n"),
        ("one\rtwo\rthree", "one\ntwo\nthree"),
        ("\rrow 1\rrow 2\n", "row 2\n"),
        ("1/3 a\r2/3 b\r3/3 c\n", "3/3 c\n"),
        ("a\x1b[2K\x1b[1Gb\n", "b\n"),
        ("wait |\b/\b-\bok\n", "wait ok\n"),
        ("N\bNA\bA _\bx\n", "NA x\n"),
        ("top\na 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\nend\n", "top\na 2\nb 2\nend\n"),
        ("kept\x1b[H\x1b[2Jafter\n", "kept\nafter\n"),
        ("\x1b[999999999999A\x1b[5Dx", "x"),
        ("\0binary\r\n\x1b[0m", "\0binary\r\n\x1b[0m"),
    ],
)
def test_output_is_cleaned(written, seen):
    assert clean(Body.of(written)).text() == seen


def test_frames_are_cleaned_across_megabytes():
    frames = "".join(f"\r\x1b[32m{n:60}\x1b[0m" for n in range(40_000))
    assert clean(Body.of(f"start\n{frames}\nend")).text() == f"start\n{39_999:60}\nend"
