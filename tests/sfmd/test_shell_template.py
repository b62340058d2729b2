import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.errors import TooLarge
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.shell_syntax import command_is_complete
from string_runtime.sfmd.shell_template import check_command


@pytest.mark.parametrize(
    ("start", "rest"),
    [
        ("echo 'a", "b'"),
        ("echo it's {v}", "'"),
        ('python3 -c "\nimport sys\ntry:', '"'),
        ("jq '{\n  a: 1", "}'"),
        ("echo $(a", ")"),
        ("echo `a", "`"),
        ("echo a \\", "b"),
        ("echo a |", "wc"),
        ("a &&", "b"),
        ("if a; then\nb", "fi"),
        ("for x in a; do", "b; done"),
        ("case x in", "esac"),
        ("{ a;", "}"),
        ("cat <<END\nENDING it's\n  END", "END"),
        ("cat <<-'E' | wc; echo\n\tx", "\tE"),
        ("cat <<A <<B\na\nA\nb", "B"),
        ("x=$(cat <<E\na\nE", ")"),
        ("cat <<E |\na\nE", "wc"),
    ],
)
def test_a_command_goes_on_until_everything_is_closed(start, rest):
    assert not command_is_complete(start)
    assert command_is_complete(f"{start}\n{rest}")


@pytest.mark.parametrize(
    "text",
    ["a # it's \\", "echo a\\\\", "a &", "{tool} {a[1]} {...args}", "grep a$ f", "echo $((1<<2))"],
)
def test_complete_commands(text):
    assert command_is_complete(text)


@pytest.mark.parametrize(
    "command",
    [
        "eval {v}",
        'eval "echo $ARGS"',
        'eval "$(echo {v})"',
        'A={v}; B="x $A"; eval "$B"',
        "trap 'rm {v}' EXIT",
        "bash -c {v}",
        'bash -c "cd $(dirname {v})"',
        "\"$SHELL\" -c 'ls {v}'",
        "sudo sh -c 'ls {v}'",
        "env -i bash -c 'ls {v}'",
        "docker exec box sh -c 'ls {v}'",
        "ssh -p 22 host ls {v}",
        """python3 -c "print('{v}')" """,
        "/usr/bin/python3.12 -u -W ignore -c 'print({v})'",
        "python3 2>/dev/null -c 'print({v})'",
        "timeout 5 uv run python -c 'print({v})'",
        "bash -c 'python3 -c \"print({v})\"'",
        "cd a && python3 - <<'E'\nprint({v})\nE",
        "cat <<E | node\n{v}\nE",
        "echo {v} | sh",
        "bash <<< {v}",
        "node -e 'console.log({v})'",
        "perl -pe 's/a/{v}/'",
        "awk -F : '/{v}/' file",
        "[[ -v {v} ]]",
        "printf -v {v} x",
        "read -r {v}",
        "declare {v}",
        "unset {v}",
    ],
)
def test_a_placeholder_that_is_code_is_an_error(command):
    [(line, cause, fix)] = check_command(f"true\n{command}", ["v"])
    assert line == 1 + ("<<'E'" in command or "<<E" in command)
    assert cause.endswith("would be run as code.")
    assert "argument" in fix


@pytest.mark.parametrize(
    "command",
    [
        "python3 -c 'import sys; print(f\"{other}\", sys.argv)' {v}",
        "python3 tool.py -c {v}",
        "python3 -m tool -c {v}",
        "echo {v} | python3 -c 'print(input())'",
        "cat {v} | python3 tool.py",
        "python3 - {v} <<'E'\nprint(1)\nE",
        "A={v} python3 -c 'import os; print(os.environ[\"A\"])'",
        "awk -v a={v} '{print a}' {v}",
        "ssh {v} uptime",
        'eval "$(tool --for {v})"',
        "grep sh -c {v}",
        "read -p {v} answer",
        "export A={v}; local B={v}",
        "v={v}; echo ${v} \\${v}",
        "true # eval {v}",
    ],
)
def test_a_placeholder_that_is_data_is_not(command):
    assert check_command(command, ["v"]) == []


def test_a_shell_variable_named_like_a_parameter_is_caught():
    [(_, cause, _)] = check_command('echo "${v}"', ["v"])
    assert cause == "${v} is a shell variable, not the parameter."


def test_a_brace_range_is_refused_with_a_fix():
    [(_, _, advice)] = check_command("echo {1..{v}}", ["v"])
    assert "seq" in advice


@pytest.mark.parametrize(
    "command",
    [
        "a {v} && " * 2000 + "b",
        "echo {v};" * 9000,
        "a|" * 10_000,
        "a\\||" * 10_000 + "b",
        "a=(" * 60_000,
        "cat <<E\n{v}" + "$(a b" * 12_000 + ")" * 50 + "\nE",
    ],
    ids=["chained", "long", "pipes", "escaped pipes", "openers", "heredoc"],
)
def test_a_command_that_is_too_much_to_read_is_refused(command):
    page = parse(f"```act.go\nCLI {command}\n  v: string\n```\n".encode())
    [problem] = page.problems
    assert not page.actions
    assert "script" in problem.cause


@pytest.mark.parametrize(
    ("start", "end"), [("cat <<'E'", "E"), ('echo "', '"'), ("if true; then", "fi")]
)
def test_a_command_may_have_its_thousand_lines(start, end):
    command = "\n".join([start, *["    echo some words and a longer one"] * 990, end])
    assert (
        parse(f"```act.go\nCLI {command}\n# note\n```\n".encode()).actions["go"].target == command
    )


def test_the_commands_of_a_page_share_their_time(monkeypatch):
    clock = itertools.count(step=0.001)
    monkeypatch.setattr("time.thread_time", lambda: next(clock))
    page = parse("".join(f"```act.a{n}\nCLI echo {n}\n```\n" for n in range(900)).encode())
    assert "a0" in page.actions
    assert "a899" not in page.actions
    assert "on its page" in page.problems[-1].cause


def test_typed_shell_text_has_the_same_limits():
    with pytest.raises(TooLarge, match="script"):
        command_is_complete("a|" * 10_000)


PARTS = ["{v}", "$ARGS", "bash -c ", "<<E\n", "\nE\n", "$(", "${", "./a", "é", "eval "]


@given(st.lists(st.sampled_from([*PARTS, *"'\"`\\ \n;|)}(#=$"])).map("".join))
def test_any_text_can_be_checked(text):
    assert command_is_complete(text) in (True, False)
    assert all(0 <= line <= text.count("\n") for line, _, _ in check_command(text, ["v"]))
