"""A script's declared command line as an action's parameters and the bash that passes them on."""

import re
from collections.abc import Sequence
from itertools import pairwise

from string_runtime.packages.importers.skills.interface import Option, Parser, UnreadableError
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.action_writer import parameter_name

# These go into shell source, so they may hold nothing that a shell reads.
_PLAIN_WORD = re.compile(r"-{0,2}\w[\w.:-]*", re.ASCII)


def command_line(run: str, chain: Sequence[Parser]) -> tuple[str, tuple[Parameter, ...]]:
    """`run` starts the script; `chain` is its parser and then each subcommand's."""
    parameters: dict[str, Parameter] = {}
    setup: list[str] = []
    words = [run]
    for depth, parser in enumerate(chain):
        array = f"flags{depth or ''}"
        words += [_checked(parser.word)] if parser.word else []
        optional, positional = [], []
        for option in sorted(parser.options, key=lambda option: not option.required):
            parameter = _parameter(option, parameters)
            parameters[parameter.name] = parameter
            if not option.flags:
                positional.append((option, parameter))
            elif option.required and option.takes == "one":
                words.append(_pair(option, f"{{{parameter.name}}}", parser))
            else:
                optional += _if_given(option, parameter.name, array, parser)
        if optional:
            setup += (f"{array}=()", *optional)
            words.append(f'"${{{array}[@]}}"')
        positional.sort(key=lambda pair: parser.options.index(pair[0]))
        setup += _no_gaps([parameter for _, parameter in positional])
        operands = [f"{{{parameter.name}}}" for _, parameter in positional]
        # After `--`, a value that starts with a dash is still a value.
        if not operands or parser is not chain[-1] or positional[0][0].takes == "rest":
            words += operands
        elif any(parameter.required for _, parameter in positional):
            words += ("--", *operands)
        else:
            setup.append(f"set -- {' '.join(operands)}")
            words.append('${1+--} "$@"')
    # Bare words fill parameters in this order, so the script's own positionals come first.
    flagged = {option.name for parser in chain for option in parser.options if option.flags}
    ordered = sorted(parameters.values(), key=lambda parameter: parameter.name in flagged)
    return "\n".join((*setup, " ".join(words))), tuple(ordered)


def _parameter(option: Option, taken: dict[str, Parameter]) -> Parameter:
    several = option.takes in ("each", "all", "rest")
    letters = (flag[1] for flag in option.flags if re.fullmatch(r"-[A-Za-gi-z]", flag))
    used = {parameter.alias for parameter in taken.values()}
    about, default = flatten(option.help), option.default
    scalar = isinstance(default, str | int | float) and default != ""
    # A flag's default is the script's to apply: given outright, it could clash with another flag.
    holds_place = scalar and not option.flags and not several
    if scalar and not holds_place and "default" not in about.lower():
        about = f"{about} (default: {flatten(str(default))})".strip()
    return Parameter(
        name=parameter_name(option.name, taken),
        type=option.type + "[]" * several,
        required=option.required,
        description=about,
        default=str(default) if holds_place else None,
        alias=next((letter for letter in letters if letter not in used), None),
        choices=option.choices,
    )


def _if_given(option: Option, name: str, array: str, parser: Parser) -> list[str]:
    if option.takes == "none":
        states = (("true", _flag(option)), ("false", option.opposite))
        return [
            f'[ "{{{name}}}" != {state} ] || {array}+=({_checked(flag)})'
            for state, flag in states
            if flag
        ]
    if option.takes in ("all", "rest"):
        return [f'set -- {{{name}}}; [ $# = 0 ] || {array}+=({_flag(option)} "$@")']
    pair = _pair(option, '"$each"', parser)
    return [f"for each in {{{name}}}; do {array}+=({pair}); done"]


def _no_gaps(positionals: Sequence[Parameter]) -> list[str]:
    """A positional that is left out would hand its place to the next."""
    return [
        f'[ -z "{{{later.name}}}" ] || [ -n "{{{first.name}}}" ] || '
        f'{{ echo "--{later.name} needs --{first.name}." >&2; exit 2; }}'
        for first, later in pairwise(positionals)
        if not (first.required or later.required) and first.default is None is later.default
    ]


def _pair(option: Option, value: str, parser: Parser) -> str:
    flag = _flag(option)
    return f"{flag}{'=' if parser.attaches and flag.startswith('--') else ' '}{value}"


def _flag(option: Option) -> str:
    return _checked(next((one for one in option.flags if one.startswith("--")), option.flags[0]))


def _checked(word: str) -> str:
    if not _PLAIN_WORD.fullmatch(word):
        raise UnreadableError
    return word
