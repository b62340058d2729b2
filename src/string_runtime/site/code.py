"""Code blocks of a page: highlighted, and in a transcript, with what is typed told from the rest.

The HTML is already sanitised. Its serialiser escapes quotes inside attributes and `<` inside text,
so the pattern for a block matches only a real element.
"""

import html
import re
from collections.abc import Iterator

import pygments
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from string_runtime.errors import StringError
from string_runtime.sfmd.shell_syntax import command_is_complete
from string_runtime.sfmd.shell_time import page_time_limit

_BLOCK = re.compile(r'<pre><code(?: class="language-([\w+#.-]+)")?>([^<]*)</code></pre>')
_LEXERS = {"sfmd": "markdown", "jsonc": "json", "jsonl": "json"}
_LONGEST_HIGHLIGHTED = 100_000
_MOST_LINES_OF_COMMAND = 200

_SESSIONS = ("console", "shell-session", "sh-session", "terminal")
# In these a prompt on the first line makes a transcript. In other languages it may be code.
_MAY_BE_TRANSCRIPTS = ("", "text", "txt", "sh", "bash", "zsh", "shell", "python", "py", "pycon")
# Each kind of prompt, with the language that is typed at it. A shell's may follow `user@host:~`.
_PROMPTS = (
    (re.compile(r"(?:\(\S+\) )?(?:[\w.-]+@\S+[$#%]|\[\S+ \S+\][$#]|[$%\u276f]) "), "bash"),
    (re.compile(r"PS(?: [^>]*)?> "), "powershell"),
    (re.compile(r"(?:>>>|\.\.\.)(?: |$)"), "python"),
    (re.compile(r"[\w:-]*> (?=/)"), "text"),
)
# These also begin comments and quotations, so they count only in a session that has no other.
_DOUBTFUL_PROMPT = (re.compile(r"[#>] "), "bash")
_SECOND_PROMPT = "> "


def highlighted(content: str) -> str:
    return _BLOCK.sub(_highlight, content)


def _highlight(block: re.Match[str]) -> str:
    language, code = block[1] or "", html.unescape(block[2])
    if len(code) > _LONGEST_HIGHLIGHTED:
        return block[0]
    lines = code.split("\n")
    if prompt := _prompt_of(language, lines):
        with page_time_limit(len(code)):
            marked = "\n".join(_transcript(lines, *prompt))
    else:
        marked = _coloured(code, language)
    return (
        f'<pre class="highlight"><code class="language-{language or "text"}">{marked}</code></pre>'
    )


def _coloured(code: str, language: str) -> str:
    """As many lines as `code` has."""
    try:
        lexer = get_lexer_by_name(_LEXERS.get(language, language), stripnl=False)
    except ClassNotFound:
        return html.escape(code)
    coloured = str(pygments.highlight(code, lexer, HtmlFormatter(nowrap=True)))
    return coloured if code.endswith("\n") else coloured.removesuffix("\n")


def _prompt_of(language: str, lines: list[str]) -> tuple[re.Pattern[str], str] | None:
    if language in _SESSIONS:
        kinds = (*_PROMPTS, _DOUBTFUL_PROMPT)
        return next((kind for kind in kinds if any(map(kind[0].match, lines))), None)
    if language not in _MAY_BE_TRANSCRIPTS:
        return None
    first = next((line for line in lines if line and not line.startswith("# ")), "...")
    if first.startswith("..."):
        return None
    return next((kind for kind in _PROMPTS if kind[0].match(first)), None)


def _transcript(lines: list[str], prompt: re.Pattern[str], language: str) -> Iterator[str]:
    """The Copy button takes each `typed` as a line."""
    index = 0
    while index < len(lines):
        found = prompt.match(lines[index])
        if not found:
            yield f'<span class="go">{html.escape(lines[index])}</span>'
            index += 1
            continue
        command = [(found[0], lines[index][found.end() :])]
        if language == "bash":
            following = lines[index + 1 : index + _MOST_LINES_OF_COMMAND]
            command += _continuation(command[0][1], following)
        coloured = _coloured("\n".join(typed for _, typed in command), language).split("\n")
        for (before, _), typed in zip(command, coloured, strict=False):
            yield f'<span class="gp">{html.escape(before)}</span><span class="typed">{typed}</span>'
        index += len(command)


def _continuation(command: str, following: list[str]) -> list[tuple[str, str]]:
    """The further lines of a shell command, each with its prompt. None, if it would never end."""
    prompted = bool(following) and following[0].startswith(_SECOND_PROMPT)
    further: list[tuple[str, str]] = []
    try:
        for line in following:
            if command_is_complete(command):
                return further
            typed = line.removeprefix(_SECOND_PROMPT) if prompted else line
            further.append((line.removesuffix(typed), typed))
            command += f"\n{typed}"
    except StringError:
        pass
    return []
