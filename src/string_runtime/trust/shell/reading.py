"""Shell text as the simple commands that bash could run from it.

A verdict rests on this, so the reader never recovers and never guesses, as an editor's grammar
does. Where it is not sure how every bash from 3.2 on splits a text, it gives up and says so. It
checks no syntax: text that bash refuses only runs fewer commands than were found.
"""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

# These stand in a word for what is known only when it runs: text within that word, or any words.
SOME_TEXT, ANY_WORDS = "\x02", "\x03"
UNKNOWN = re.compile(f"[{SOME_TEXT}{ANY_WORDS}]")

_MOST_STEPS = 50_000
# The marks above, the one between words, and those that bash uses for itself.
_RESERVED_CHARACTER = re.compile("[\x00-\x03\x1f\x7f]")
_BLANKS = re.compile(r"(?:[ \t]+(?:\\\n)*)*")
_COMMENT = re.compile(r"#[^\n]*")
_SEPARATOR = re.compile(r";;&?|;&|[;&|]")
_REDIRECTION = re.compile(r"(?P<from>[0-9]*)(?P<how><<<|<<-?|<[>&]|>[>&|]|[<>](?!\())|&>>?")
_WORD_END = re.compile(r"[ \t\n;&|()]|[<>](?!\()|\Z")
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|while|until|do|done|esac|for|case|function|time|coproc|select"
    r"|[!{}]|\[\[)(?=[ \t\n;&|()]|[<>](?!\()|\Z)"
)
_IN = re.compile(r"in(?=[ \t\n;]|\Z)")
_ESAC = re.compile(r"esac(?=[ \t\n;&|)]|\Z)")
_TIME_OPTIONS = re.compile(r"(?:-p[ \t]+)?(?:--[ \t]+)?")
_NO_PARAMETERS = re.compile(r"\([ \t]*\)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?P<index>\[[\w$]*\])?\+?=", re.ASCII)
_INDEXED = re.compile(r"[A-Za-z_]\w*\[", re.ASCII)
_BARE = re.compile(r"""[^ \t\n;&|()<>'"\\$`*?\[{]+""")
_EXPANDS = re.compile(r"(?s)\A(?:[^\[]*+\[[^\]]*+\]|[^{]*+\{(?>.*?(?:,|\.\.))[^}]*+\})")
_QUOTED = re.compile(r"""[^"\\$`]+""")
_SINGLE_QUOTED = re.compile(r"'([^']*)'")
_ESCAPES_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKQUOTED = re.compile(r"`([^`\\]*)`")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[0-9@*#?$!-])", re.ASCII)
# The forms of `${…}` that neither assign nor evaluate.
_SIMPLE_PARAMETER = re.compile(r"#?(?:\w+|[@*#?])(?:\[[@*0-9]\])?(?=\}|:?[-+?]|[#%/^,])", re.ASCII)
_DELIMITER = re.compile(r"""'([\w -]+)'|"([\w -]+)"|\\([\w-]+)|(?P<bare>[\w-]+)""", re.ASCII)
_EVALUATING_TESTS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v", "-R")
_STANDARD_STREAMS = ("", "0", "1", "2")


class SimpleCommand(NamedTuple):
    """Without its quotes. `assignments` are the `NAME=value` before the program's name."""

    words: tuple[str, ...]
    assignments: tuple[str, ...] = ()


class ShellText(NamedTuple):
    """
    redirects:  It redirects more than to `/dev/null` or from one standard stream to another.
    evaluates:  It defines a function, or has bash take a value for arithmetic or for a name.
                Either can change what any later word means.
    is_whole:   If not, it may run any command besides those that were found.
    """

    commands: tuple[SimpleCommand, ...] = ()
    redirects: bool = False
    evaluates: bool = False
    is_whole: bool = True


UNREADABLE = ShellText(is_whole=False)


class _Unsure(Exception):
    """The reader gives up."""


class _Heredoc(NamedTuple):
    delimiter: str
    strips_tabs: bool
    expands: bool


@lru_cache(maxsize=16)
def read_shell(text: str) -> ShellText:
    reader, is_whole = _Reader(text), False
    with suppress(_Unsure, RecursionError):
        reader.read_commands()
        is_whole = not _RESERVED_CHARACTER.search(text)
    return ShellText(tuple(reader.commands), reader.redirects, reader.evaluates, is_whole)


def holds_substitution(value: str) -> bool:
    """Quoted, it is only text, until bash takes that text for arithmetic."""
    return "$(" in value or "`" in value


class _Reader:
    def __init__(self, text: str) -> None:
        self.commands: list[SimpleCommand] = []
        self.redirects = self.evaluates = False
        self._text = text
        self._at = self._steps = self._nesting = 0
        self._heredocs: list[_Heredoc] = []

    def read_commands(self, *, to_parenthesis: bool = False) -> None:
        """To the end of the text, or past the `)` that closes these commands."""
        while True:
            self._skip_space()
            if self._at == len(self._text) and not to_parenthesis:
                return
            if to_parenthesis and self._take(")"):
                return
            if self._take("(("):
                self._arithmetic()
            elif self._take("("):
                self.read_commands(to_parenthesis=True)
            elif keyword := self._match(_KEYWORD):
                self._after_keyword(keyword[0])
            elif not self._sees("&>") and (separator := self._match(_SEPARATOR)):
                if len(separator[0]) > 1:
                    self._case_patterns()
            else:
                self._simple_command()

    def _after_keyword(self, keyword: str) -> None:
        self._match(_BLANKS)
        match keyword:
            case "for":
                self._loop_head()
            # Bash 3 takes a pattern's `)` for the end of a substitution.
            case "case" if not self._nesting:
                self._word()
                self._skip_space()
                self._expect(_IN)
                self._case_patterns()
            case "function":
                self.evaluates = True
                self._word()
            case "[[":
                self._condition()
            case "time":
                # After a `|` it is a program.
                self.commands.append(SimpleCommand(("time",)))
                self._match(_TIME_OPTIONS)
                if self._sees("-"):
                    raise _Unsure
            case "case" | "coproc" | "select":
                raise _Unsure

    def _simple_command(self) -> None:
        words: list[str] = []
        assignments: list[str] = []
        start = self._at
        try:
            while True:
                self._match(_BLANKS)
                if redirection := self._match(_REDIRECTION):
                    self._redirection(redirection)
                elif len(words) == 1 and self._match(_NO_PARAMETERS):
                    self.evaluates = True
                    words.clear()
                    return
                elif self._at_word_end():
                    break
                elif not words and (assignment := self._match(_ASSIGNMENT)):
                    self.evaluates |= bool(assignment["index"])
                    assignments.append(assignment[0] + self._word(may_be_empty=True))
                elif not words and _INDEXED.match(self._text, self._at):
                    raise _Unsure  # Bash looks for the `]` past spaces and separators.
                else:
                    words.append(self._word())
        finally:
            if words or assignments:
                self.commands.append(SimpleCommand(tuple(words), tuple(assignments)))
        if self._at == start or self._sees("("):
            raise _Unsure

    def _redirection(self, found: re.Match[str]) -> None:
        how = found["how"] or found[0]
        self._match(_BLANKS)
        if how in ("<<", "<<-"):
            word = self._expect(_DELIMITER)
            if not _WORD_END.match(self._text, self._at):
                raise _Unsure
            delimiter = word[word.lastindex or 0]
            self._heredocs.append(_Heredoc(delimiter, how == "<<-", bool(word["bare"])))
            is_harmless = False
        elif how.endswith("&"):
            target = "" if self._take("-") else self._word()
            if target and not target.isdecimal():  # Bash expands such a word twice.
                raise _Unsure
            is_harmless = target in _STANDARD_STREAMS
        else:
            is_harmless = self._word() == "/dev/null" and how != "<<<"
        if not is_harmless or (found["from"] or "") not in _STANDARD_STREAMS:
            self.redirects = True

    def _loop_head(self) -> None:
        if self._take("(("):
            self._arithmetic()
            return
        name, values = self._word(), []
        self._skip_space()
        if self._match(_IN):
            while self._match(_BLANKS) and not self._at_word_end():
                values.append(self._word())
        self.commands.append(SimpleCommand((), (f"{name}={' '.join(values)}",)))

    def _case_patterns(self) -> None:
        self._skip_space()
        if self._match(_ESAC):
            return
        self._take("(")
        while True:
            self._match(_BLANKS)
            self._word()
            self._match(_BLANKS)
            if self._take(")"):
                return
            if not self._take("|"):
                raise _Unsure

    def _condition(self) -> None:
        """The inside of `[[ … ]]`."""
        depth = 0
        while True:
            self._match(_BLANKS)
            start = self._at
            if not self._at_word_end():
                word = self._word()
                if holds_substitution(word):
                    raise _Unsure
                if word in _EVALUATING_TESTS:
                    self.evaluates = True
                if self._text[start : self._at] == "]]":
                    break
            elif self._take("("):
                depth += 1
            elif self._take(")"):
                depth -= 1
            elif not any(map(self._take, "&|<>")):
                raise _Unsure
        if depth:
            raise _Unsure

    def _word(self, *, may_be_empty: bool = False) -> str:
        start = self._at
        parts: list[str] = []
        # Where a `[` or `{` is that may begin a glob or a list of alternatives.
        opened: int | None = None
        while not _WORD_END.match(self._text, self._at):
            if opened is None and self._sees(("[", "{")):
                opened = len(parts)
            parts.append(self._part_of_word())
        written = self._text[start : self._at]
        if self._text.endswith("=", 0, self._at) and self._take("("):
            return "".join(parts) + self._array()
        if not written and not may_be_empty:
            raise _Unsure
        if written.startswith("{") and self._sees(("<", ">")):
            raise _Unsure  # `{NAME}>file` assigns.
        if opened is not None and _EXPANDS.search(written):
            parts[opened:] = [ANY_WORDS]
        return "".join(parts)

    def _part_of_word(self) -> str:
        if found := self._match(_BARE):
            return found[0]
        if self._sees("'"):
            return self._expect(_SINGLE_QUOTED)[1]
        if self._sees("$'"):
            text = self._expect(_ESCAPES_QUOTED)[1]
            return SOME_TEXT if "\\" in text else text
        if self._take('"'):
            return self._quoted(closer='"')
        if self._take("<(") or self._take(">("):
            self._substitution()
            return SOME_TEXT
        if self._sees(('$"', "\\\n")):  # A line break can join `$` to `(`, or `i` to `f`.
            raise _Unsure
        if self._sees(("$", "`")):
            return "$" if self._expansion() == "$" else ANY_WORDS
        is_escaped = self._take("\\")
        character = self._next()
        return ANY_WORDS if character in "*?" and not is_escaped else character

    def _array(self) -> str:
        self.evaluates = True
        values = []
        while True:
            self._skip_space()
            if self._take(")"):
                break
            if self._sees("["):
                raise _Unsure
            values.append(self._word())
        if not _WORD_END.match(self._text, self._at):
            raise _Unsure
        return " ".join(values)

    def _quoted(self, closer: str) -> str:
        """The inside of double quotes or, without a `closer`, the text of a here-document."""
        parts = []
        while not (self._take(closer) if closer else self._at == len(self._text)):
            if found := self._match(_QUOTED):
                parts.append(found[0])
            elif self._sees(("$", "`")):
                parts.append(self._expansion())
            elif self._take("\\"):
                character = self._next()
                if character != "\n":
                    parts.append(character if character in '$`"\\' else f"\\{character}")
            else:
                parts.append(self._next())
        return "".join(parts)

    def _expansion(self) -> str:
        """What a `$` or a backquote gives between double quotes."""
        start = self._at
        if self._sees("`"):
            self._read_apart(self._expect(_BACKQUOTED)[1], as_commands=True)
        elif self._take("$(("):
            self._arithmetic()
        elif self._take("$("):
            self._substitution()
        elif self._take("${"):
            self._parameter()
        elif self._sees(("$[", "$\\\n", "$$(", "$${", "$$'")):
            raise _Unsure
        elif not self._match(_VARIABLE):
            return self._next()
        written = self._text[start : self._at]
        is_list = written == "$@" or (written.startswith("${") and re.search("[@!]", written))
        return ANY_WORDS if is_list else SOME_TEXT

    def _substitution(self) -> None:
        """Versions of bash differ on a here-document that begins on the other side of a `(`."""
        start, waiting = self._at, self._heredocs
        self._heredocs = []
        self._nesting += 1
        self.read_commands(to_parenthesis=True)
        self._nesting -= 1
        if self._heredocs or (waiting and "\n" in self._text[start : self._at]):
            raise _Unsure
        self._heredocs = waiting

    def _parameter(self) -> None:
        if self._sees((" ", "\t", "\n", "|", "\\")):  # From bash 5.3 on, these hold commands.
            raise _Unsure
        if not self._match(_SIMPLE_PARAMETER):
            self.evaluates = True
        while not self._take("}"):
            if self._sees(("'", "{", "@P", "<(", ">(", "\\\n")):
                raise _Unsure
            if self._sees(("$", "`")):
                self._expansion()
            elif self._take('"'):
                if "\\" in self._quoted(closer='"'):
                    raise _Unsure
            else:
                self._take("\\")
                self._next()

    def _arithmetic(self) -> None:
        """Unless it ends in `))`, it was a subshell after all."""
        depth = 0
        while depth or not self._take("))"):
            if self._sees(("$", "`")):
                self.evaluates = True
                self._expansion()
                continue
            character = self._next()
            depth += {"(": 1, ")": -1}.get(character, 0)
            if depth < 0 or character in "'\"\\#\n":
                raise _Unsure
            self.evaluates |= character.isalpha() or character == "_"

    def _skip_space(self) -> None:
        """Blanks, comments and line breaks, with the here-documents that follow those."""
        while True:
            self._match(_BLANKS)
            if self._match(_COMMENT) and self._nesting:  # Bash 3 finds a `)` or a quote in it.
                raise _Unsure
            if not self._take("\n"):
                return
            while self._heredocs:
                self._heredoc(self._heredocs.pop(0))

    def _heredoc(self, heredoc: _Heredoc) -> None:
        tabs = r"\t*" if heredoc.strips_tabs else ""
        opening = f"^{tabs}{re.escape(heredoc.delimiter)}"
        # In a substitution, a line that only begins with the delimiter may end it too.
        closer = re.compile(opening if self._nesting else f"{opening}$", re.MULTILINE)
        found = closer.search(self._text, self._at)
        start, end = found.span() if found else (len(self._text), len(self._text))
        body, self._at = self._text[self._at : start], end
        if self._at < len(self._text) and not self._take("\n"):
            raise _Unsure
        if heredoc.expands:
            # Lines are joined before the delimiter is looked for.
            if re.search(r"(?<! )\\\n|\\\n\Z", body):
                raise _Unsure
            self._read_apart(body, as_commands=False)

    def _read_apart(self, text: str, *, as_commands: bool) -> None:
        outer = (self._text, self._at, self._heredocs)
        self._text, self._at, self._heredocs = text, 0, []
        if as_commands:
            self.read_commands()
        else:
            self._quoted(closer="")
        self._text, self._at, self._heredocs = outer

    def _at_word_end(self) -> bool:
        return self._sees("#") or bool(_WORD_END.match(self._text, self._at))

    def _sees(self, start: str | tuple[str, ...]) -> bool:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _Unsure
        return self._text.startswith(start, self._at)

    def _take(self, start: str) -> bool:
        is_there = self._sees(start)
        if is_there:
            self._at += len(start)
        return is_there

    def _next(self) -> str:
        if self._at == len(self._text):
            raise _Unsure
        self._at += 1
        return self._text[self._at - 1]

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._at)
        if found:
            self._at = found.end()
        return found

    def _expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = self._match(pattern)
        if not found:
            raise _Unsure
        return found
