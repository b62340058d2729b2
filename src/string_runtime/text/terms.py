"""Text to the words that are indexed and searched: identifiers split, accents gone, stemmed."""

import re
import threading
import unicodedata

from string_runtime.memory import large_cache

_WORD = re.compile(r"[^\W_]+")
_PIECE = re.compile(r"[vV]\d+|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_PLURAL_INITIALS = re.compile(r"[^aeiouy]+[^aeiouys]s")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_NOISE = re.compile(r"<[^<>]{1,200}>|\(?https?://\S+|['’](?:s|t|ve|m|d|ll|re)\b")
_STOP = frozenset(
    """a about am an and any are as at be been being but by can could did do does for from
    had has have he her him his how i if in into is it its just let like may might of on onto or
    our ours please s she should so some than that the their them then there these they this those
    to us was we were what when where whether which while who whom will with would you your
    via want need using""".split()  # noqa: SIM905
)
_local = threading.local()


def words(text: str) -> list[str]:
    """The words as written, without markup or accents."""
    if not text.isascii():
        marks = unicodedata.normalize("NFKD", text)
        text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", marks))
    return _WORD.findall(_NOISE.sub(" ", text))


def terms(text: str) -> list[str]:
    return [term for word in words(text) for term in word_terms(word)]


@large_cache(maxsize=50_000)
def word_terms(word: str) -> tuple[str, ...]:
    """The parts of a word. A short compound such as `GitHub` or `S3` also counts whole."""
    if not word.isascii():
        if _UNSPACED.search(word):
            return tuple(word[start : start + 2].lower() for start in range(max(1, len(word) - 1)))
        return (stem(word.lower()),)
    pieces = [piece.lower() for piece in _PIECE.findall(word)]
    if 2 <= len(pieces) <= 3:
        pieces.append(word.lower())
    return tuple(stem(piece) for piece in pieces if piece not in _STOP)


def stem(word: str) -> str:
    # A stemmer keeps state, so each thread has its own.
    if not hasattr(_local, "stemmer"):
        import snowballstemmer

        _local.stemmer = snowballstemmer.stemmer("english")
        _local.stemmer.maxCacheSize = 0  # `word_terms` has the one cache, for all threads.
    # It leaves alone the plural of a word without a vowel, such as `pdfs`.
    return str(_local.stemmer.stemWord(word[:-1] if _PLURAL_INITIALS.fullmatch(word) else word))
