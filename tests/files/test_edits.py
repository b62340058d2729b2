"""Substitution under any mix of line ends, against a regular expression as the oracle."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from string_runtime.text.edits import Substitution, occurrences, substitute
from string_runtime.text.splice import count_lines, split_lines
from string_runtime.text.text import Text


def texts(*pieces, **size):
    return st.lists(st.sampled_from(pieces), **size).map(b"".join)


FILES = texts(b"a", b"b", b"\xfc", b"\n", b"\r\n", max_size=20)
OLD = texts(b"a", b"b", b"\n", min_size=1, max_size=3)
NEW = texts(b"a", b"c", b"\n", max_size=5)


@settings(max_examples=500)
@given(FILES, OLD, NEW)
def test_only_the_matches_change(data, old, new):
    spans = list(occurrences(data, old))
    assert spans == [match.span() for match in re.finditer(old.replace(b"\n", b"\r?\n"), data)]
    if not spans:
        return
    splice = substitute(data, spans, Substitution(old, new))
    after = splice.apply(data)
    assert after.replace(b"\r\n", b"\n") == data.replace(b"\r\n", b"\n").replace(old, new)
    assert after.startswith(data[: spans[0].start])
    assert after.endswith(data[spans[-1].end :])
    if not (shift := splice.shift(data)):
        assert count_lines(after) == count_lines(data)
        return
    before, now = ([line.rstrip(b"\n") for line in split_lines(text)] for text in (data, after))
    del before[shift.line - 1 : shift.line - 1 + shift.removed]
    del now[shift.line - 1 : shift.line - 1 + shift.added]
    assert [line.rstrip(b"\r") for line in before] == [line.rstrip(b"\r") for line in now]


@settings(max_examples=500)
@given(
    texts(b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf", b"\0", b"\xd8", b"\xdc", b"\r", b"\n", b"a")
)
def test_any_bytes_survive_decoding(raw):
    text = Text.of(raw)
    assert text.encode(text.data) == raw
