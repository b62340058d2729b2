"""Whatever a diff shows is true of the two files, and it stays within its rows."""

from hypothesis import given, settings
from hypothesis import strategies as st

from string_runtime.text import diff as diffing
from string_runtime.text.splice import split_lines

TEXTS = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"d"]), max_size=30).map(
    b"".join
)


@settings(max_examples=400)
@given(TEXTS, TEXTS, st.integers(0, 3), st.integers(4, 200), st.sampled_from([1, 3, 1000]))
def test_rows_are_the_files_lines(old, new, context, limit, window):
    rows = diffing.diff(old, new, context, limit, window)
    before, after = split_lines(old), split_lines(new)
    assert len(rows) <= limit + 1
    assert bool(rows) == (old != new)
    for row in rows:
        assert not row.number or row.text == (before if row.sign == "-" else after)[row.number - 1]
    shown = [row.number for row in rows if row.sign in ("+", "|")]
    assert shown == sorted(set(shown))
    if all(row.number or row == diffing.GAP for row in rows):
        removed, added = ({row.number for row in rows if row.sign == sign} for sign in "-+")
        assert [line for n, line in enumerate(before, 1) if n not in removed] == [
            line for n, line in enumerate(after, 1) if n not in added
        ]
