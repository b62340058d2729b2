"""What a persistent bash is told, and what it reports back.

The shell reads our lines from a pipe and reports on another. It sources each message from a file,
with the terminal as the message's input and output. So no message is ever typed: its length, tabs
and `!` mean nothing special, an unclosed quote ends with it, a program cannot swallow the report,
and prompts play no part. All of this runs on bash 3.2.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from string_runtime.effects.shell.family import MARK
from string_runtime.effects.shell.terminal import CONFINED

_START = """: <>"$0"; exec -a bash "$BASH" --norc --noprofile --noediting +H +o history -i"""

_UNATTENDED = {
    "TERM": "dumb",
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "SYSTEMD_PAGER"), "cat"),
    "AWS_PAGER": "",
    "GIT_EDITOR": "true",
    "EDITOR": "false",
    "VISUAL": "false",
    "HISTFILE": "/dev/null",
    "INPUTRC": str(Path(__file__).with_name("inputrc")),
    "PYTHON_BASIC_REPL": "1",
    "NODE_NO_READLINE": "1",
}
_OF_A_TERMINAL = ("PROMPT_COMMAND", "TMOUT", "COLUMNS", "LINES", "COLORTERM", "OLDPWD", "SHELLOPTS")

# 94 is a spare of the pipe of our lines, for a bash that replaces this one.
# 95 is the report pipe, 96 the message and 97 the terminal. Under `set -e` the ERR trap returns
# from the message, where bash would have exited. SIGURG abandons the rest of a message once the
# foreground program has ended, provided that the message's file is still empty by then.
# Bash 3 loses the status of a trap's `return`, so there a failure abandons the message too. It also
# gives an abandoned message the status 1, where 130 is meant.
_SETUP = r"""
exec 94<&0 95>&1 97<&2 >/dev/null 2>&1; set -E
__string_report() {
  builtin local status=${__string_failed:-$?} IFS=' '
  [[ $status == 1 && ! -s /dev/fd/96 ]] && status=130
  { builtin printf '\0%s\0%s\0' "$1" "$status"
    [[ ${PWD-} -ef . ]] && builtin echo "$PWD" || builtin pwd -P || builtin echo "${PWD-}"
    builtin printf '\0'; builtin jobs -p; builtin printf '\0\0'
  } >&95
  builtin export MARK="${2-}"
  [[ ${__string_errexit-} ]] && builtin set -e
  __string_errexit= __string_failed=
  builtin return $status
}
trap '{ __string_report 0 && :; } 2>/dev/null' EXIT
trap '{ __string_status=$?; case $-,$BASH_SUBSHELL,$BASH_VERSINFO,${BASH_SOURCE-} in
  *e*,0,*,) builtin set +e; __string_errexit=1;;
  *e*,0,3,*) builtin set +e; __string_errexit=1 __string_failed=$__string_status
    builtin kill -INT $$;;
  *e*,0,*) builtin return $__string_status;; esac
} 2>/dev/null' ERR
trap '{ [[ ! ${BASH_SOURCE-} || -s /dev/fd/96 ]] || {
  [[ $- == *e* ]] && builtin set +e && __string_errexit=1; builtin kill -INT $$; }
} 2>/dev/null' URG
""".replace("MARK", MARK)

_SHELL = re.compile(r"-?(bash|zsh|dash|ash|mksh|ksh|fish|tcsh|csh|sh)[\d.-]*$")
_PROMPT_OPTIONS = re.compile(r"(?:(?:--rcfile|--init-file|[-+][oO]) \S+ |--\S+ |[-+][^c\s-]+ )*")
_REPORT = re.compile(rb"\0(\d+)\0(\d+)\0([^\0]*)\n\0([^\0]*)\0\0")


class Report(NamedTuple):
    """`number` counts the messages; 0 is the shell's last word. `jobs` are process groups."""

    number: int
    status: int
    cwd: Path
    jobs: frozenset[int]


def unattended(env: Mapping[str, str]) -> dict[str, str]:
    """The caller's environment, with nothing that pages, draws or opens an editor."""
    return {name: env[name] for name in env if name not in _OF_A_TERMINAL} | _UNATTENDED


def arguments(terminal: str, *, is_confined: bool) -> list[str]:
    # Opening the terminal makes it the session's own, which job control and `sudo` need.
    return ["-c", _START, CONFINED if is_confined else terminal]


def setup(message_file: int = 96) -> bytes:
    move = f"exec 96<&{message_file} {message_file}<&-" if message_file != 96 else ""
    return (move + _SETUP).encode()


def take_over() -> bytes:
    """What to type at the prompt of a bash that `exec` started, so that it reads our lines."""
    options = "+H +o history +o emacs +o vi"
    return f" set {options}; unset PROMPT_COMMAND TMOUT; PS1=; exec <&94 >&95\n".encode()


def hand_back(bash: str) -> bytes:
    """What to type at the prompt of another shell that `exec` started, so that bash follows it."""
    return f" exec {shlex.quote(bash)} --norc --noprofile --noediting -i\n".encode()


def shell_at_prompt(arguments: Sequence[str]) -> str:
    """The name of the shell that these start, if it takes its commands from the terminal."""
    name = _SHELL.match(Path(arguments[0]).name) if arguments else None
    if not name or not _PROMPT_OPTIONS.fullmatch(" ".join([*arguments[1:], ""])):
        return ""
    return name[1]


def run_message() -> bytes:
    return b"\\builtin . /dev/fd/96 <&97 >&97 2>&97 97>&-\n"


def report(number: int, next_mark: str) -> bytes:
    # `&& :` leaves the status for the next message's `$?`, without tripping `set -e`.
    return f"__string_report {number} {next_mark} && \\builtin :\n".encode()


def take_reports(received: bytearray) -> list[Report]:
    found = list(_REPORT.finditer(bytes(received)))
    if found:
        del received[: found[-1].end()]
    return [
        Report(
            int(each[1]),
            int(each[2]),
            Path(each[3].decode(errors="surrogateescape")),
            frozenset(int(word) for word in each[4].split() if word.isdigit()),
        )
        for each in found
    ]
