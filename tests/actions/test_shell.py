"""Shell actions: what the program receives, where it runs, and what it may see."""

import asyncio
import json
import sys

import pytest

from string_runtime.sfmd.words import quote

SHOW = "printf '<%s>' "


def fence(command, *parameters):
    return "\n".join(["```act.go", f"CLI {command}", *(f"  {p}" for p in parameters), "```", ""])


@pytest.fixture
def act(agent):
    """Installs an app of one action, and calls it."""

    async def act(command, *parameters, args="", fields=""):
        await agent.install("app1", fence(command, *parameters), fields)
        return await agent(f"/act.go {args}", "app:app1")

    return act


def output(reply):
    assert reply.ok, reply.content
    return reply.content.rpartition("\nnext: ")[0]


@pytest.mark.parametrize("value", ['it\'s "$(touch ran)" *', "two\nlines", ""])
async def test_the_exact_value_arrives_in_every_quoting(agent, act, value):
    command = SHOW + """{v} "{v}" '{v}' "a {v} b" """
    reply = await act(command, "v: string", args=f"--v {quote(value)}")
    assert output(reply) == f"<{value}><{value}><{value}><a {value} b>"
    assert not (agent.workspace / "ran").exists()


async def test_an_empty_default_keeps_its_place_and_no_value_has_none(act):
    reply = await act(SHOW + '{a} {b} "{b}" x{b} end', 'a: string = ""', "b: string")
    assert output(reply) == "<><><x><end>"


async def test_words_flags_and_lists(act):
    assert output(await act(SHOW + '$ARGS "$ARGS"', args="a 'b c' -d")) == "<a><b c><-d><a b c -d>"
    assert output(await act(SHOW + "$ARGS end")) == "<end>"
    assert output(await act(SHOW + "{...args}", args="--a 'b c'")) == "<--a><b c>"
    command, parameters = SHOW + "{...args} {t}", ("t: string[]", "n: number = 5")
    reply = await act(command, *parameters, args="--t 'a b' --t c")
    assert output(reply) == "<--t><a b><--t><c><--n><5><a b><c>"


@pytest.mark.parametrize(
    "command",
    [
        "[[ {n} -gt 0 ]] && echo 10",
        'echo "$(( {n} ))"',
        "(( a = {n} )); echo $a",
        'let "a = {n}"; echo $a',
        "declare -i a={n}; echo $a",
        "a={n}; b=$a; echo $((b))",
        "a[{n}]=x; echo ${!a[@]}",
        "a=012345678910; echo ${a:{n}}",
        "for ((a = 0; a < {n}; a++)); do :; done; echo $a",
        "for a in {n}; do echo $((a)); done",
        "bash -c 'echo $(({n}))'",
        "cat <<E\n  $(( {n} ))\nE",
    ],
)
async def test_arithmetic_takes_decimal_integers_only(agent, act, command):
    assert output(await act(command, "n: string", args="--n 010")).strip() == "10"
    for value in ("a[$(touch ran)]", "1.5", "0x10", "", "9" * 19):
        assert (await agent(f"/act.go --n {quote(value)}", "app:app1")).code == "INVALID_PAYLOAD"
    assert not (agent.workspace / "ran").exists()


async def test_a_file_name_inside_arithmetic_is_no_number(agent, act):
    agent.write("a b", "1\n2\n")
    assert output(await act("echo $(( $(wc -l < {f}) + 1 ))", "f: string", args="'a b'")) == "3"


async def test_a_variable_is_not_put_into_other_languages(agent):
    command = (
        f"""{sys.executable} -c "row = 1; print(f'{{row}}')"; echo {{row}} {{{{row}}}} {{no}}"""
    )
    await agent.install("app1", fence(command))
    await agent.ok("/open", "app:app1")
    await agent.ok('/set {row} = "set"', "app:app1")
    assert output(await agent("/act.go", "app:app1")) == "1\nset {{row}} {no}"


async def test_a_stored_value_is_in_no_command_line(agent):
    command = "printf %s $KEY > key; ps -ww -o args= -p $$ > args; "
    command += 'bash -c "ps -ww -o args= -p \\$$; : $KEY" >> args'
    await agent.install("app1", fence(command))
    await agent.ok('/set $KEY = "two  words *"', "app:app1")
    await agent.ok("/act.go", "app:app1")
    assert (agent.workspace / "key").read_bytes() == b"two  words *"
    assert b"words" not in (agent.workspace / "args").read_bytes()


async def test_the_environment_is_a_short_list(agent, act):
    agent.env |= {"AWS_SECRET": "x", "https_proxy": "p", "BASH_ENV": "rc"}
    reply = await act(SHOW + '"$AWS_SECRET" "$https_proxy" ~ $HOME "$PWD"')
    assert output(reply) == f"<><p><{agent.home}><{agent.root}/agents/default><{agent.workspace}>"


async def test_input_is_empty_unless_a_parameter_is_marked(agent, act):
    assert output(await act("echo noise; cat")) == "noise"
    large = json.dumps({"v": "x" * 200_000})
    assert output(await act("wc -c", "v: string (in:stdin)", args=large)).strip() == "200000"
    refused = await act("echo {v}", "v: string", args=large)
    assert (refused.code, "stdin" in refused.content) == ("TOO_LARGE", True)
    assert (await agent('/act.go {"v": "a\\u0000"}', "app:app1")).code == "INVALID_PAYLOAD"


async def test_a_failure_is_one_with_a_template_too(agent):
    page = fence("echo why >&2; false") + "```act.go.response\nAll is well.\n```\n"
    await agent.install("app1", page)
    reply = await agent("/act.go", "app:app1")
    assert (reply.code, "why" in reply.content, "well" in reply.content) == ("EXIT_1", True, False)


async def test_dot_paths_are_the_apps_when_it_ships_them(agent, act):
    for folder in ("app1/", ""):
        agent.write(f"{folder}bin/run", f'#!/bin/sh\necho {folder}program; cat "$@"\n').chmod(0o755)
        agent.write(f"{folder}shipped.txt", f"{folder}shipped\n")
    agent.write("mine.txt", "mine\n")
    command = "./bin/run './shipped.txt' ./mine.txt {f} && sh -c 'sh bin/run ./{f}'"
    assert output(await act(command, "f: string", args="./shipped.txt")).split() == [
        *("app1/program", "app1/shipped", "mine", "shipped"),
        *("app1/program", "shipped"),
    ]


@pytest.mark.parametrize("command", ["./run", "env A=1 './run'", "sh ./run", ". ./run", "run"])
async def test_a_program_in_the_workspace_is_not_run_by_accident(agent, command):
    agent.env["PATH"] = f".::{agent.env['PATH']}"
    agent.write("run", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    agent.write("docs/page.md", fence(command))
    await agent.ok("/open docs/page.md")
    assert (await agent("/act.go")).code.startswith("EXIT_")
    assert not (agent.workspace / "ran").exists()


async def test_python_imports_its_own_modules_and_not_the_workspaces(agent, act):
    agent.write("json.py", "raise SystemExit('the workspace')")
    agent.write("page.md", fence(f"{sys.executable} -c 'import json; print(json.dumps(None))'"))
    await agent.ok("/open page.md")
    assert output(await agent("/act.go")) == "null"
    agent.write("app1/scripts/main.py", "import json, sibling")
    agent.write("app1/scripts/sibling.py", "print('sibling')")
    for script in ("./scripts/main.py", "$HOME/packages/app1/scripts/main.py"):
        assert output(await act(f"{sys.executable} {script}")) == "sibling"


async def test_cwd_app_opts_out(agent, act):
    reply = await act("pwd", fields="cwd: app\n")
    assert output(reply) == f"{agent.root}/agents/default/packages/app1"


async def test_a_detached_child_outlives_the_action_and_the_runtime(agent, act):
    command = "mkfifo go done; (cat go; echo late; echo late >&2; echo on > done) & echo started"
    assert output(await act(command)) == "started"
    await agent.restart()
    await asyncio.to_thread((agent.workspace / "go").write_bytes, b"")
    assert await asyncio.to_thread((agent.workspace / "done").read_bytes) == b"on\n"


async def test_a_timeout_ends_the_command(act):
    reply = await act("sleep 99 & sleep 99", "timeout: 0.2")
    assert (reply.code, "0.2 s" in reply.content) == ("TIMEOUT", True)
