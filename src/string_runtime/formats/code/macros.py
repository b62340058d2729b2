"""C and C++ with the preprocessor's work hidden, as far as its habits show where that is.

A grammar sees `API int open(…)`, or an `#if` around half a statement, as an error, and may then
lose the class around it. Every byte keeps its offset here, and every line its number.
"""

import re

_CAPITALS = rb"_{0,2}[A-Z][A-Z0-9_]{2,80}+\b"
_ARGUMENTS = rb"\((?:[^()\n]|\([^()\n]{0,200}\)){0,400}+\)"
_MACRO = _CAPITALS + rb"(?:" + _ARGUMENTS + rb")?+"
_HANDLER = rb"(?:[A-Z_]{1,40}_(?:TRY|CATCH)|__try|__catch)\b(?:[ ]?" + _ARGUMENTS + rb")?"
_WORD = rb"[A-Za-z_][\w:]{0,200}+(?:<[^;{}\n]{0,200}>)?"
_TYPE_WORD = rb"(?:void|int|char|long|bool|double|float|class|struct)"
# After these, a name alone on the line before was a value, or a function's type.
_GOING_ON = rb"(?:[-{)\];,?:|&+*=<>]|[a-z]\w*+\s*\(.*[^;\s]\s*$)"
_ANNOTATION = re.compile(
    rb"""(?P<kept> ^[ \t]*\#(?:.*\\\r?\n)*.* | //.* | /\*(?s:.*?)(?:\*/|\Z) | "(?:[^"\\\n]|\\.)*" )
    | \b (?P<handler> %(handler)b ) (?= \s*\{ )
    | ^[ \t]*+ (?P<alone> %(macro)b :? ) (?= [ \t]*(?://.*)?\r?$ (?! \s*+ %(going_on)b ) )
    | \b (?P<before_type> %(macro)b ) (?= \s++ (?!const\s*[*&]) %(word)b [\s*&]+ [A-Za-z_~] )
    | \b %(type)b [ \t*]+ (?P<before_name> %(macro)b ) (?= \s+ (?!final\b) [A-Za-z_] )
    | (?:\)|\bconst) [ \t]+ (?P<after_parameters> %(macro)b ) (?= \s* [{;] )
    """
    % {
        b"macro": _MACRO,
        b"handler": _HANDLER,
        b"word": _WORD,
        b"type": _TYPE_WORD,
        b"going_on": _GOING_ON,
    },
    re.MULTILINE | re.VERBOSE,
)
# `open OF((int mode));`, from the days when prototypes were optional.
_OLD_PROTOTYPE = re.compile(rb"(?<=\w )([A-Z_]{2,20} ?\()(\([^();]{0,1000}\))\)(?=;)")
# These stand by themselves. Any other belongs to the definition after it, as a comment does.
_BRACKETING = re.compile(rb"BEGIN|END|PUSH|POP|OBJECT|:$")
_CONDITIONAL = re.compile(rb"(?m)^[ \t]*#[ \t]*(if|el|endif)(?:.*\\\r?\n)*.*")
_NOT_CODE = re.compile(
    rb"""(?m)^[ \t]*#(?:.*\\\r?\n)*.*|//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*"|'\\?.'"""
)
_SPACES = b" " * 10 + b"\n" + b" " * 245
_DEEPEST_CONDITIONAL = 20


def without_macros(code: bytes) -> bytes:
    code = _OLD_PROTOTYPE.sub(lambda found: b" " * len(found[1]) + found[2] + b" ", code)
    return _without_broken_conditionals(_ANNOTATION.sub(_hidden, code))


def _hidden(found: re.Match[bytes]) -> bytes:
    if found.lastgroup == "kept":
        return found[0]
    macro = found[found.lastgroup or 0]
    blank = b" " * len(macro)
    if len(macro) >= len(b"/**/") and not _BRACKETING.search(macro):
        blank = b"/*" + blank[4:] + b"*/"
    return found[0].removesuffix(macro) + blank


def _without_broken_conditionals(code: bytes) -> bytes:
    """Of an `#if` whose branches are not whole statements, only the first branch stays."""
    result = bytearray(code)
    groups: list[list[re.Match[bytes]]] = []
    for directive in _CONDITIONAL.finditer(code):
        if directive[1] == b"if":
            groups.append([])
        if not groups:
            continue
        groups[-1].append(directive)
        if directive[1] != b"endif":
            continue
        opener, second, *_ = groups.pop()
        if len(groups) > _DEEPEST_CONDITIONAL or _is_whole(result[opener.end() : second.start()]):
            continue
        for start, end in (opener.span(), (second.start(), directive.end())):
            result[start:end] = code[start:end].translate(_SPACES)
    return bytes(result)


def _is_whole(branch: bytearray) -> bool:
    text = _NOT_CODE.sub(b"", branch).strip()
    if text.count(b"{") != text.count(b"}") or text.startswith((b"else", b"case ")):
        return False
    return not text or text.endswith((b";", b"}"))
