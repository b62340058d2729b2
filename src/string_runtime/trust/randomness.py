"""Tells the words in a stored value, which other text may share, from its random parts."""

import re
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import quote

# A run of this many characters of a key is masked, if enough of them are random.
RUN = 12
_RANDOM_IN_RUN = 4
_RANDOM_IN_KEY = 8
_LONGEST_WORD = 12
_LONGEST_GROUP = 4

# Each letter, and those that commonly follow it in an English word.
_FOLLOWERS = """
    a:bcdfgiklmnprstuvwxy b:abeijlmorstuy c:acehiklorstuy d:adefgijlmoprsuvy e:abcdefgilmnpqrstvwxy
    f:aefilortuy g:aeghilnorsu h:aeimorstuy i:abcdefgklmnopqrstvxz j:aeou k:aeinsu
    l:abcdefilopstuvy m:abeimopsuy n:acdefgiklnopstuvy o:abcdfgiklmnoprstuvwx p:aehilmoprstuy q:u
    r:abcdefgiklmnoprstuvwy s:acehiklmopstuwy t:abcehilmoprstuwy u:abcdefgilmnprst v:aeio
    w:aehinors x:aceipt y:ceilmnopstw z:aeio
"""
_COMMON_PAIRS = {(row[0], letter) for row in _FOLLOWERS.split() for letter in row[2:]}
_UNSPEAKABLE = re.compile(
    r"[aeou]{3}|[^aeiouy]{5}|^(?!s|.[hlr])[^aeiouy]{2}|[^aeiouy]{4}$|[^aeiouyr][bfjvwz]$"
)
# Default passwords that are not spelled like English.
_DEFAULTS = {"influxdb", "mariadb", "mongodb", "postgres", "postgresql", "qwerty", "rabbitmq"}

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_NAME = re.compile(r"([A-Z]+|[a-z]*(?:[A-Z][a-z]{2,})*)\d{0,4}")
_TOKEN = re.compile(r"[^-_/.@:]+")
_JWT_HEADER = re.compile(r"(?<![\w.-])eyJ[\w-]+\.(?=[\w-]+\.)")
# A URL, a phrase, JSON or a connection string.
_HAS_FIELDS = re.compile(r'://|\s|^\{"|^\w{3,}=.+;')
_HOST = re.compile(r'(?i)(?:://(?![^/\s"]*@)|@|\b(?:host|server)=)[\w.:,-]+')
_FIELD = re.compile(r"""[^\s:@?&;,="'{}\\]+""")


def is_ordinary_word(value: str) -> bool:
    """Whether `value` is one short word that is spelled like English, such as `password`."""
    if len(value) > _LONGEST_WORD or not _WORD.fullmatch(value):
        return False
    word = value.lower()
    return word in _DEFAULTS or not (_rare_pairs(word) or _UNSPEAKABLE.search(word))


def key_runs(value: str) -> Iterator[bytes]:
    """Each run of `RUN` characters that gives part of a key away, also in a URL or in JSON."""
    value = _JWT_HEADER.sub("", value)
    fields = [value]
    if _HAS_FIELDS.search(value):
        fields = _FIELD.findall(_HOST.sub(" ", value))
    for field in fields:
        random = _random_places(field)
        if sum(random) < _RANDOM_IN_KEY:
            continue
        for start in range(len(field) - RUN + 1):
            run = field[start : start + RUN]
            # Padding and other repeats are shared by unrelated data.
            varied = len(set(run)) >= _RANDOM_IN_RUN
            if run.isascii() and varied and sum(random[start : start + RUN]) >= _RANDOM_IN_RUN:
                for spelled in {run, quote(run, safe=""), run.replace("/", "\\/")}:
                    yield spelled.encode()


def _random_places(field: str) -> list[bool]:
    """Whether each character is random. Those of a prefix such as `sk-ant-api03-` are not."""
    tokens = list(_TOKEN.finditer(field))
    random = [token.start() for token in tokens if not _is_name(token[0])]
    places = [False] * len(field)
    for token in tokens:
        # A short group in the middle of a key, as in a UUID, looks like a name by chance.
        inside = random and random[0] < token.start() < random[-1]
        if not _is_name(token[0]) or (inside and len(token[0]) <= _LONGEST_GROUP):
            places[token.start() : token.end()] = [True] * len(token[0])
    return places


def _is_name(token: str) -> bool:
    """Whether a person could have chosen it: `webhooks`, `api03`, `sendMessage`, `5432`."""
    name = _NAME.fullmatch(token)
    return name is not None and _rare_pairs(name[1].lower()) <= min(2, len(name[1]) // 3)


def _rare_pairs(word: str) -> int:
    return sum(pair not in _COMMON_PAIRS for pair in pairwise(word))
