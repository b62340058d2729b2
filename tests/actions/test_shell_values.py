"""Any text, wherever its placeholder stands, arrives byte for byte and runs nothing."""

import asyncio
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from string_runtime.actions.process import plan_process
from string_runtime.actions.scope import Scope
from string_runtime.body import Spool
from string_runtime.effects.gate import UNRULED
from string_runtime.effects.shell.process import run_process
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.trust.origin import CALLER

# Each prints what its second half says, with `@` for the value.
CONTEXTS = {
    "bare": ("printf '<%s>' {v} a{v}b {v}{v}", "<@><a@b><@@>"),
    "double": ("""printf '<%s>' "{v}" "a {v} b" "\\\\{v}" "d\\{v}" """, "<@><a @ b><\\@><d\\@>"),
    "single": ("printf '<%s>' '{v}' 'a {v} b' '${v}' '\\{v}'", "<@><a @ b><$@><\\@>"),
    "ansi": ("printf '<%s>' $'\\t{v}\\t'", "<\t@\t>"),
    "assigned": ("""A={v}; B="{v}" sh -c 'printf "<%s>" "$B"'; printf '<%s>' "$A" """, "<@><@>"),
    "substitution": ("""printf %s "$(printf '<%s>' {v} "{v}" '{v}')" """, "<@><@><@>"),
    "backticks": ("""printf %s "`printf '<%s>' {v} '{v}'`" """, "<@><@>"),
    "default": ("""printf '<%s>' ${none:-{v}} "${none:-{v}}" """, "<@><@>"),
    "pattern": ("""A={v}x; printf '<%s>' "${A#{v}}"; [[ {v}y == {v} ]] && printf glob""", "<x>"),
    "case": ("case {v} in {v}) printf same;; esac", "same"),
    "array": (
        """A=({v} '{v}'); for a in "${A[@]}" {v}; do printf '<%s>' "$a"; done""",
        "<@><@><@>",
    ),
    "herestring": ("cat <<< {v}", "@\n"),
    "heredoc": ("cat <<END\n\\$a '{v}'\nENDS \"{v}\"\nEND", "$a '@'\nENDS \"@\"\n"),
    "quoted heredoc": ("cat <<'END' | cat\n$a `b` \\{v}\\\nEND", "$a `b` \\@\\\n"),
    "tabbed heredoc": ('cat <<-"E F"; : {v}\n\t{v}\n\tE F', "@\n"),
    "two heredocs": ("cat <<A; cat <<'B'\n{v}\nA\n{v}\nB", "@\n@\n"),
    "in a heredoc": (
        "cat <<E\n  $(printf '<%s>' {v} '{v}') `printf '<%s>' \"{v}\"`\nE",
        "  <@><@> <@>\n",
    ),
    "nested": ("""bash -c 'printf "<%s>" {v} "{v}" '\\''{v}'\\'''""", "<@><@><@>"),
    "nested in double": ("""Z=x; sh -ec "printf '<%s>' $Z {v} '{v}' \\"{v}\\"" """, "<x><@><@><@>"),
    "nested twice": ("""env A=1 bash -c 'sh -c "printf \\"<%s>\\" {v}"'""", "<@>"),
    "nested heredoc": ("bash -c 'cat <<\"E\"\n{v}\nE'", "@\n"),
    "nested argument": ("""sh -c 'printf "<%s>" "$1"' _ {v}""", "<@>"),
    "words": ("printf '<%s>' $ARGS; bash -c 'printf \"<%s>\" $ARGS'", "<@><2><@><2>"),
    "flags": ("printf '<%s>' {...args}", "<--v><@>"),
    "variable": ("printf '<%s>' {kept} '{kept}'", "<@><@>"),
    "stored": (
        """printf '<%s>' $KEY "${KEY}" '$KEY' $CWD; sh -c "printf '<%s>' $KEY" """,
        "<@>" * 5,
    ),
}
ACTION = Action(
    "all",
    "CLI",
    "\nprintf '\\0'\n".join(command for command, _ in CONTEXTS.values()),
    (Parameter("v"),),
)
PIECES = [
    "$(touch ran)",
    "`touch ran`",
    "; touch ran;",
    "\nEND\n",
    "{v}",
    "$KEY",
    "*",
    "-n",
    "\x01",
]
PIECES += [*"'\"\\ \n\t$`!~#&|<>(){}[]\x7f"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8", min_codepoint=1))


async def output_of(value, workspace):
    scope = Scope(
        {"v": value}, {"v"}, (value, "2"), {"kept": value}, {"KEY": value}, {"CWD": value}
    )
    process = plan_process(
        ACTION, scope, app_dir=workspace, workspace=workspace, in_app=False, caller_env=os.environ
    )
    output = Spool()
    await run_process(process, UNRULED, CALLER, output, output)
    return process.script, output.body().read().decode()


@pytest.fixture(scope="module")
def source():
    return asyncio.run(output_of("x", Path("/")))[0]


@settings(max_examples=40)
@given(value=TEXTS.map("".join))
@example(value="")
@example(value="".join(PIECES))
def test_any_text_arrives_as_it_is(source, value):
    with tempfile.TemporaryDirectory() as workspace:
        Path(workspace, "matches-a-glob").touch()
        script, output = asyncio.run(output_of(value, Path(workspace)))
        assert os.listdir(workspace) == ["matches-a-glob"]
    expected = {name: shape.replace("@", value) for name, (_, shape) in CONTEXTS.items()}
    assert dict(zip(CONTEXTS, output.split("\0"), strict=True)) == expected
    assert script == source
