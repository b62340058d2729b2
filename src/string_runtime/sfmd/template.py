"""Response templates: the lines of an `act.ID.response` fence, as steps."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from string_runtime.sfmd.problem import Problem

PATH = r"(?:\.[\w$@:-]+|\[\d+\])*"
PLACEHOLDER = re.compile(
    rf"\{{(?:@(?P<shortcut>[\w-]+)|(?P<name>[A-Za-z_][\w-]*)(?P<path>{PATH}))\}}"
)

_BIND = re.compile(r"\{@([\w-]+)\}\s*=\s*(\S.*)")
_ASSIGN = re.compile(rf'\{{([A-Za-z_]\w*)\}}\s*=\s*(?:(\{{[A-Za-z_][\w-]*{PATH}\}})|"([^"]*)")')
_LOOP = re.compile(r"for:\s*(\w+)\s+in\s+(\S+)")
_TEST = re.compile(r"if:\s*(\S+)")
_LOOP_SOURCE = re.compile(rf"\{{?(?:\$\.)?([A-Za-z_]\w*)({PATH})\}}?")
_DIRECTIVE = re.compile(r"(save|decode|to|next):\s*(.*)")
_DEEPEST_LOOP = 16
_MOST_PLACEHOLDERS = 500


@dataclass(frozen=True, slots=True)
class TemplateStep:
    """`text` is a template, but for `save` (a path) and `decode`; `name` is what gets set."""

    kind: Literal["print", "next", "assign", "bind", "save", "decode", "to"]
    text: str
    name: str = ""


@dataclass(frozen=True, slots=True)
class Loop:
    """Runs `steps` with `name` set to each element of `root` (`Response` or an item) at `path`.

    An `if:` has no `name`, and runs them once if there is a value. `otherwise` runs in their place.
    """

    name: str
    root: str
    path: str
    steps: list["TemplateStep | Loop"] = field(default_factory=list)
    otherwise: list["TemplateStep | Loop"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Template:
    steps: tuple[TemplateStep | Loop, ...]

    def all(self, kind: str) -> Iterator[TemplateStep]:
        pending = list(self.steps)
        while pending:
            step = pending.pop()
            if isinstance(step, Loop):
                pending += step.steps + step.otherwise
            elif step.kind == kind:
                yield step


def parse_template(text: str, first_line: int) -> tuple[Template, list[Problem]]:
    top: list[TemplateStep | Loop] = []
    loops: list[tuple[Loop, int]] = []
    branches: list[list[TemplateStep | Loop]] = []
    problems: list[Problem] = []
    saving = False
    for number, line in enumerate(text.removesuffix("\n").split("\n"), first_line):
        steps = branches[-1] if loops else top
        # Below its `else:`, a loop has no item.
        items = [
            loop.name for (loop, _), at in zip(loops, branches, strict=True) if at is loop.steps
        ]
        try:
            if loop := _opened(line.strip(), items, len(loops)):
                steps.append(loop)
                loops.append((loop, number))
                branches.append(loop.steps)
            elif line.strip() == "else:" and loops and steps is loops[-1][0].steps:
                branches[-1] = loops[-1][0].otherwise
            elif line.strip() == "end:":
                if not loops:
                    raise ValueError("`end:` closes no loop.", "Remove it, or add its `for:`.")
                loops.pop()
                branches.pop()
            else:
                step = _step(line, in_loop=any(items), saving=saving)
                steps.append(step)
                saving = saving or step.kind == "save"
        except ValueError as error:
            problems.append(Problem(number, *error.args))
    problems += (
        Problem(number, "This loop runs to the template's end.", "Close it with `end:`.", True)
        for _, number in loops
    )
    return Template(tuple(top)), problems


def _opened(line: str, outer: list[str], depth: int) -> Loop | None:
    """The loop that a `for:` or an `if:` line opens. An `if:` that names no field is text."""
    loop = None
    if header := _LOOP.fullmatch(line):
        loop = _loop(header[1], header[2], outer)
    elif test := _TEST.fullmatch(line):
        with suppress(ValueError):
            loop = _loop("", test[1], outer)
    if loop and depth >= _DEEPEST_LOOP:
        raise ValueError(f"Loops nest at most {_DEEPEST_LOOP} deep.")
    return loop


def _loop(name: str, expression: str, outer: list[str]) -> Loop:
    if source := _LOOP_SOURCE.fullmatch(expression):
        root, path = source.groups()
        if root in outer or (root == "Response" and path.startswith(".body")):
            return Loop(name, root, path)
        if root == "body":
            return Loop(name, "Response", f".body{path}")
    fix = "Name a list in `Response.body` or in an outer item."
    raise ValueError(f"Cannot loop over `{expression}`.", fix)


def _step(line: str, *, in_loop: bool, saving: bool) -> TemplateStep:
    if line.count("{") > _MOST_PLACEHOLDERS:
        raise ValueError(f"A line may hold {_MOST_PLACEHOLDERS} placeholders.", "Split it.")
    if bind := _BIND.fullmatch(line.strip()):
        if re.fullmatch(r"out(-\d+)?", bind[1]):
            raise ValueError("`@out` is reserved for held results.", "Choose another name.")
        return TemplateStep("bind", bind[2], bind[1])
    if in_loop:
        return TemplateStep("print", line)
    if assign := _ASSIGN.fullmatch(line.rstrip()):
        if assign[1].startswith("_"):
            raise ValueError("A template cannot set a `{_…}` setting.", "Choose another name.")
        return TemplateStep("assign", assign[2] or assign[3], assign[1])
    directive = _DIRECTIVE.fullmatch(line.strip())
    match directive.groups() if directive else None:
        case ("next", hints):
            return TemplateStep("next", hints)
        case ("save", path):
            return TemplateStep("save", path)
        case ("decode", codec) if saving:
            if codec.lower() not in ("base64", "none"):
                raise ValueError(f"Cannot decode `{codec}`.", "Use `base64` or `none`.")
            return TemplateStep("decode", codec.lower())
        case ("to", path) if saving:
            return TemplateStep("to", path)
    return TemplateStep("print", line)
