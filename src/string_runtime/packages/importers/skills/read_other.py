"""Reads the flags that a shell script gives `getopts`, or a Node script gives `commander`."""

import re

from string_runtime.packages.importers.skills.interface import Option, Parser, flag_name

_GETOPTS = re.compile(r"""^[^#\n]*\bgetopts +["']?:?((?:[A-Za-z]:?)+)["']? """, re.MULTILINE)
_COMMANDER = re.compile(
    r"""\.(option|requiredOption|argument)\(\s*(["'`])(.+?)\2(?:\s*,\s*(["'`])(.*?)(?<!\\)\4)?"""
)
_VALUE = re.compile(r"([<\[])([\w-]+)(\.\.\.)?[>\]]")
_OPERANDS = Option("args", takes="all", help="The words after the flags")


def read_getopts(source: str) -> Parser | None:
    if len(found := _GETOPTS.findall(source)) != 1:
        return None
    options = [
        Option(letter, (f"-{letter}",)) if valued else _switch((f"-{letter}",))
        for letter, valued in re.findall(r"(\w)(:?)", found[0])
        if letter != "h" or valued
    ]
    return Parser(options=[*options, _OPERANDS], attaches=False)


def read_commander(source: str) -> Parser | None:
    if "commander" not in source or re.search(r"\.(command|arguments|addOption)\(", source):
        return None
    options = []
    for method, _, usage, _, about in _COMMANDER.findall(source):
        flags = tuple(re.findall(r"(?<![\w-])--?\w[\w-]*", usage))
        if value := _VALUE.search(usage):
            name = flag_name(flags) if flags else value[2]
            needed = method == "requiredOption" or (not flags and value[1] == "<")
            options.append(
                Option(name, flags, "string", "all" if value[3] else "one", needed, about)
            )
        elif flags:
            options.append(_switch(flags, about))
    if all(option.flags for option in options):
        options += [_OPERANDS] * bool(options)
    return Parser(options=options) if options else None


def _switch(flags: tuple[str, ...], about: str = "") -> Option:
    return Option(flag_name(flags), flags, "boolean", "none", help=about)
