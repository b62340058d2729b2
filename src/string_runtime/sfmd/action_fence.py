"""The text of an `act.ID` fence to an `Action`. A line that cannot be understood is an error.

After the call come indented lines. One whose value is a type declares a parameter, so `body`,
`timeout`, `description` and `auth` are settings and stay free as parameter names.
"""

import re
import textwrap
from dataclasses import replace

from string_runtime.errors import TooLarge
from string_runtime.sfmd.action import (
    HTTP_VERBS,
    OTHER_VERBS,
    PAGING_FIELDS,
    PAGING_PARAMETERS,
    Action,
    Credential,
    Parameter,
)
from string_runtime.sfmd.action_check import HEADER_NAME, check_call, check_parameters
from string_runtime.sfmd.graphql import with_plain_variables
from string_runtime.sfmd.parameter_line import HEAD, Malformed, begins_with_type, parse_parameter
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.quoting import QUOTED, unquote
from string_runtime.sfmd.shell_time import time_limit
from string_runtime.sfmd.words import did_you_mean

COMMAND_LINES = 1000

_VERB = re.compile(r"\s*+(?:(?i:HTTP) (?P<method>[A-Z][A-Z-]*+)(?= )|(?P<verb>\S++))[ \t]*+")
_URL = re.compile(r"""\S++(?: ++[^\s"'#\\-]\S*+)*+""")
_GAP = r"(?:[ \t]|\\?[ \t]*+\n)"
_OPTION = re.compile(
    rf"{_GAP}++(?:(?:-H|--header)[ \t]*+(?P<header>{QUOTED})|(?:-d|--data)[ \t]*+"
    r"""(?:'(?P<single>.*?)'|"(?P<double>.*?(?<!\\))"|(?P<bare>[^\s"'@]\S*+)))(?=\s|\Z)""",
    re.DOTALL,
)
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|)")
_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}
# Sketches are written as comments, so that a reader that knows none passes over them.
_RETURNS = re.compile(r"# returns: ++(.+)")
_KEYS = re.compile(r"# keys: ++(.+)")
_GRAPHQL = re.compile(r"(?:query|mutation)(?: +\w+(?:\.\w+)*)?")
_AUTH_WORD = re.compile(rf"{QUOTED}|\S+")
# How many names, and then how many `$VARIABLES`, each kind of credential takes.
_CREDENTIALS = {
    "bearer": (0, 1),
    "basic": (0, 2),
    "header": (1, 1),
    "query": (1, 1),
    "cookie": (1, 1),
    "oauth": (1, 2),
}
_AUTH_FORMS = (
    "Write `auth:` and one of `bearer $TOKEN`, `basic $USER $PASSWORD`, `header NAME $KEY`, "
    "`query NAME $KEY`, `cookie NAME $KEY`, `oauth TOKEN_URL $ID $SECRET SCOPE…`, `none`."
)


def parse_action(id: str, text: str, line: int) -> tuple[Action | None, list[Problem]]:
    """The action is None when any problem is an error. `line` is the file line of `text`."""
    lines = text.removesuffix("\n").split("\n")
    start = next((index for index, each in enumerate(lines) if each.strip()), 0)
    lines, line = lines[start:], line + start
    try:
        action, used = _call(Action(id, "", "", line=line), lines)
    except Malformed as error:
        return None, [Problem(line, error.cause, error.fix, action=id)]
    except TooLarge as error:
        return None, [Problem(line, error.message, action=id)]
    problems: list[Problem] = []
    declared: list[tuple[int, Parameter]] = []
    while used < len(lines):
        index, used = used, used + 1
        try:
            if lines[index].strip().rstrip("|").rstrip() == "body:":
                used = _block_end(lines, index)
                action = _with_body(action, textwrap.dedent("\n".join(lines[index + 1 : used])))
            elif changed := _with_setting(action, lines[index].strip()):
                action = changed
            elif declared and (keys := _KEYS.fullmatch(lines[index].strip())):
                at, parameter = declared.pop()
                declared.append((at, replace(parameter, keys=keys[1])))
            elif lines[index].strip() and not lines[index].lstrip().startswith("#"):
                declared.append((line + index, parse_parameter(lines[index])))
        except Malformed as error:
            problems.append(Problem(line + index, error.cause, error.fix))
    action = replace(action, parameters=tuple(parameter for _, parameter in declared))
    problems += check_parameters(action, declared)
    if all(problem.warning for problem in problems):
        problems += check_call(action)
    usable = all(problem.warning for problem in problems)
    return action if usable else None, [replace(each, action=id) for each in problems]


def _call(action: Action, lines: list[str]) -> tuple[Action, int]:
    """The verb and what it calls, and how many lines those take."""
    verbs = [*HTTP_VERBS[:5], *OTHER_VERBS]
    if not (head := _VERB.match(lines[0])):
        raise Malformed("The action is empty.", f"Begin it with one of {', '.join(verbs)}.")
    verb, rest = (head["method"] or head["verb"]).upper(), lines[0][head.end() :]
    if head["method"] in (*OTHER_VERBS, "CONNECT"):
        raise Malformed(f"`{verb}` is not a method that an action can send.")
    action = replace(action, verb=verb)
    if verb == "CLI":
        command, used = _command(rest, lines[1:])
        return replace(action, target=command), used
    if verb == "MCP":
        if not re.fullmatch(rf"""{QUOTED}|[^\s"']\S*""", rest := rest.strip()):
            raise Malformed("`MCP` takes the name of one tool.")
        return replace(action, target=unquote(rest)), 1
    if verb == "PYTHON":
        if not rest.strip().isidentifier():
            fix = f"Define it in an act.{action.id}.python fence."
            raise Malformed("`PYTHON` takes the name of one function.", fix)
        return replace(action, target=rest.strip()), 1
    if verb not in HTTP_VERBS and not head["method"]:
        fix = did_you_mean(verb, verbs) or f"Begin the action with one of {', '.join(verbs)}."
        raise Malformed(f"Unknown verb `{head['verb'][:40]}`.", fix)
    return _request(action, "\n".join([rest, *lines[1:]]))


@time_limit()
def _command(first: str, more: list[str]) -> tuple[str, int]:
    """A command goes on while it is open; a script below a lone `CLI`, up to a declaration."""
    from string_runtime.sfmd.shell_syntax import awaited

    script = not first.strip()
    closers: set[str] = set()
    for count in range(min(len(more), COMMAND_LINES) + 1):
        # Reading it all again after every line would take time by the square of its length.
        may_close = not script and (not count or any(each in more[count - 1] for each in closers))
        if not may_close and count < len(more) and not _is_declaration(more[count]):
            continue
        command = "\n".join(more[:count] if script else [first, *more[:count]])
        if not command.strip():
            raise Malformed("`CLI` needs a command.")
        closers = awaited(command)
        if not closers:
            return command.rstrip(), count + 1
    if len(more) > COMMAND_LINES:
        fix = "Move it to a script of the app's, and call that as `./name`."
        raise Malformed(f"The command is over the limit of {COMMAND_LINES:,} lines.", fix)
    raise Malformed("The command never ends.", "Close its quote, bracket or heredoc.")


def _is_declaration(line: str) -> bool:
    return line.strip() in ("read-only", "confirm") or HEAD.match(line) is not None


def _request(action: Action, text: str) -> tuple[Action, int]:
    url = _URL.match(text)
    if not url or url[0].startswith("-"):
        raise Malformed(f"`{action.verb}` needs a URL.")
    action, position = replace(action, target=with_plain_variables(url[0])), url.end()
    headers = []
    while option := _OPTION.match(text, position):
        position = option.end()
        if option["header"]:
            name, colon, value = unquote(option["header"]).partition(":")
            if not colon or not HEADER_NAME.fullmatch(name.strip()):
                raise Malformed(f"{option['header'][:60]} is no header.", 'Write "Name: value".')
            headers.append((name.strip(), value.strip()))
        else:
            double = (option["double"] or "").replace('\\"', '"')
            action = _with_body(action, option["single"] or option["bare"] or double)
    if surplus := text[position:].partition("\n")[0].strip():
        fix = """After the URL come only `-H "Name: value"` and `-d 'body'`, with closed quotes."""
        raise Malformed(f"Cannot understand `{surplus[:60]}`.", fix)
    return replace(action, headers=tuple(headers)), text.count("\n", 0, position) + 1


def _block_end(lines: list[str], start: int) -> int:
    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    for index in range(start + 1, len(lines)):
        text = lines[index].strip()
        outdented = text and indent(lines[index]) <= indent(lines[start])
        if outdented and not text.startswith(("{", "}", "[", "]")):
            return index
    return len(lines)


def _with_body(action: Action, body: str) -> Action:
    if not action.is_http:
        raise Malformed(f"A `{action.verb}` action has no body.", "A parameter needs a type.")
    if action.body is not None:
        raise Malformed("The action has two bodies.", "Keep one `-d` or `body:`.")
    if not body.strip():
        raise Malformed("The body is empty.", "Indent it below `body:`, or remove it.")
    return replace(action, body=with_plain_variables(body.strip("\n")))


def _with_setting(action: Action, line: str) -> Action | None:
    """None when the line is not a setting."""
    if line == "read-only":
        return replace(action, read_only=True)
    if line == "confirm":
        return replace(action, confirm=True)
    if returns := _RETURNS.fullmatch(line):
        return replace(action, returns=returns[1])
    if line.split() in (["body:", "none"], ["body:", "optional"]):
        return replace(action, bodiless=True)
    key, _, value = line.partition(":")
    if key not in ("description", "timeout", "auth", "paging", "graphql", "read-only"):
        return None
    if begins_with_type(value := value.strip()):
        return None
    if key == "auth":
        return replace(action, auth=(*action.auth, _way_to_sign_in(value)))
    if key == "paging":
        return replace(action, paging=_paging(value))
    if key == "graphql":
        if not _GRAPHQL.fullmatch(value):
            fix = "Write `query` or `mutation`, and then a field, such as `query user.posts`."
            raise Malformed(f"Cannot understand `{line[:60]}`.", fix)
        return replace(action, graphql=" ".join(value.split()))
    if key == "description" and re.fullmatch(QUOTED, value) and not action.description:
        return replace(action, description=unquote(value))
    if key == "timeout" and (duration := _DURATION.fullmatch(value)) and float(duration[1]):
        return replace(action, timeout=float(duration[1]) * _SECONDS[duration[2]])
    if key == "read-only" and value in ("true", "false"):
        return replace(action, read_only=value == "true")
    form = {"description": 'one `description: "What it does"`', "timeout": "`timeout: 30s`"}
    fix = f"Write {form.get(key, '`read-only`')}, or `{key}: string` for a parameter."
    raise Malformed(f"Cannot understand `{line[:60]}`.", fix)


def _paging(text: str) -> tuple[tuple[str, str], ...]:
    if text == "none":
        return (("none", ""),)
    pairs = [part.split() for part in text.split(",")]
    if not all(
        len(pair) == 2 and pair[0] in (*PAGING_PARAMETERS, *PAGING_FIELDS) for pair in pairs
    ):
        fix = (
            "Write `paging: none`, or parts such as `cursor after, next meta.end`. A parameter"
            f" follows {', '.join(PAGING_PARAMETERS)}; a field follows {', '.join(PAGING_FIELDS)}."
        )
        raise Malformed(f"Cannot understand `paging: {text[:60]}`.", fix)
    return tuple((role, name) for role, name in pairs)


def _way_to_sign_in(text: str) -> tuple[Credential, ...]:
    if text == "none":
        return ()
    groups: list[list[str]] = [[]]
    for word in _AUTH_WORD.findall(text):
        if word == "and":
            groups.append([])
        else:
            groups[-1].append(word)
    return tuple(map(_credential, groups))


def _credential(words: list[str]) -> Credential:
    kind, *rest = words or [""]
    named, count = _CREDENTIALS.get(kind, (0, 0))
    prefix = ""
    if (
        kind == "header"
        and len(rest) == 3
        and HEADER_NAME.fullmatch(rest[1])
        and "$" not in rest[1]
    ):
        prefix = rest.pop(1)
    variables, scopes = rest[named : named + count], rest[named + count :]
    stored = [word[1:] for word in variables if re.fullmatch(r"\$[A-Za-z_][A-Za-z0-9_]*", word)]
    if not count or len(stored) != count or (scopes and kind != "oauth"):
        raise Malformed(f"Cannot understand `auth: {' '.join(words)[:60]}`.", _AUTH_FORMS)
    name = unquote(rest[0]) if named else ""
    if kind in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
        raise Malformed(f"`{name[:40]}` cannot name a {kind}.")
    return Credential(kind, tuple(stored), name, tuple(map(unquote, scopes)), prefix)
