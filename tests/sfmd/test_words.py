import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.words import quote, split_words


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("O'Brien D'Arcy", ["O'Brien", "D'Arcy"]),
        ("O'Brien --note 'two words'", ["O'Brien", "--note", "two words"]),
        ("l'été café's dogs', x", ["l'été", "café's", "dogs',", "x"]),
        ("dogs' bowls\ncats' toys", ["dogs'", "bowls", "cats'", "toys"]),
        ("'it's late' 'b'", ["it's late", "b"]),
        ("a'b c' 'd e'f 'g'", ["ab c", "d ef", "g"]),
        ("-m'one\ntwo ' --x='a b'", ["-mone\ntwo ", "--x=a b"]),
        (r"'it'\''s' C:\dir a\ b", ["it's", r"C:\dir", "a b"]),
    ],
)
def test_an_apostrophe_is_never_lost(line, words):
    assert split_words(line) == words


@pytest.mark.parametrize("line", ["'open", 'a "b', "--x='a"])
def test_an_open_quote_is_refused(line):
    with pytest.raises(InvalidPayload):
        split_words(line)


@given(st.lists(st.text("ab'\" \\\n-é")), st.sampled_from([quote, shlex.quote]))
def test_quoted_words_split_back(words, quoting):
    assert split_words(" ".join(map(quoting, words))) == words
