"""The flags that the `grep` filter and the `/grep` verb share."""

from collections.abc import Sequence

from string_runtime.commands.replies.options import whole_number
from string_runtime.errors import InvalidPayload
from string_runtime.text.grep import Query
from string_runtime.text.patterns import Syntax, compile_patterns

GREP_FLAGS = {
    "ignore-case": "i",
    "invert-match": "v",
    "word-regexp": "w",
    "line-regexp": "x",
    "count": "c",
    "line-number": "n",
    "only-matching": "o",
    "extended-regexp": "E",
    "fixed-strings": "F",
    "basic-regexp": "G",
    "perl-regexp": "P",
    "regexp=": "e",
    "max-count=": "m",
    "after-context=": "A",
    "before-context=": "B",
    "context=": "C",
    "text": "a",
    "color=": "",
}
_SYNTAXES = {
    "extended-regexp": Syntax.EXTENDED,
    "perl-regexp": Syntax.EXTENDED,
    "fixed-strings": Syntax.FIXED,
    "basic-regexp": Syntax.BASIC,
}


def read_query(options: Sequence[tuple[str, str]], words: list[str]) -> tuple[Query, list[str]]:
    """The query, and the words that are left when its pattern is taken."""
    given = dict(options)
    patterns = [value for name, value in options if name == "regexp"]
    if not patterns:
        if not words:
            raise InvalidPayload("grep needs a pattern.")
        patterns, words = words[:1], words[1:]
    pattern = compile_patterns(
        patterns,
        next((_SYNTAXES[name] for name in given if name in _SYNTAXES), Syntax.EITHER),
        fold="ignore-case" in given,
        words="word-regexp" in given,
        lines="line-regexp" in given,
    )
    context = given.get("context", "0")
    query = Query(
        pattern,
        invert="invert-match" in given,
        before=whole_number("grep", given.get("before-context", context)),
        after=whole_number("grep", given.get("after-context", context)),
        most=whole_number("grep", given["max-count"]) if "max-count" in given else None,
        count="count" in given,
        numbered="line-number" in given,
        only_matching="only-matching" in given,
    )
    return query, words
