"""`/grep`: grep's flags, over a document, a result, a file or a folder."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from string_runtime.actions.paging import partial_notices
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.calls.verb import Arguments, Verb, flag, operand, option
from string_runtime.documents.address import WEB, stands_alone
from string_runtime.errors import InvalidPayload, NotFound
from string_runtime.runtime.filters import GREP_FLAGS, grep_query
from string_runtime.sfmd.words import quote
from string_runtime.text.globs import expand_braces
from string_runtime.verbs.open import is_about_output

if TYPE_CHECKING:
    from string_runtime.documents.ignoring import FileFilter

_FOLDER_FLAGS = (
    flag("files-with-matches", "l"),
    flag("files-without-match", "L"),
    flag("no-filename", "h"),
    flag("smart-case", "S"),
    option("include", "string[]"),
    option("glob", "string[]", "g"),
    option("exclude", "string[]"),
    option("exclude-dir", "string[]"),
    option("type", "string[]", "t"),
    option("type-not", "string[]", "T"),
    option("max-depth", "integer"),
    flag("no-ignore", "u"),
    flag("recursive", "r"),
    # These are how it works anyway.
    flag("dereference-recursive", "R"),
    flag("with-filename", "H"),
    flag("no-messages", "s"),
    flag("skip-binary", "I"),
    flag("hidden"),
    flag("line-buffered"),
    flag("heading"),
    flag("no-heading"),
    # These are declared for the sake of their answers in `_INSTEAD`.
    flag("files"),
    flag("multiline", "U"),
    flag("quiet", "q"),
    flag("follow"),
    flag("json"),
    flag("no-line-number", "N"),
    flag("count-matches"),
    flag("search-zip", "z"),
    option("iglob"),
    option("sort"),
)
_LIKE_A_TARGET = re.compile(r"/|^[@#*~]|^(app|tool):|\w\.\w+(#|:|$)")
_INSTEAD = {
    "files": "/grep does not list files. /ls takes a glob: /ls '**/*.py'",
    "multiline": "/grep matches within a line. Search for the first line, with -A N for the rest.",
    "quiet": "/grep has no exit status to test. -l names the files that match, and -c counts.",
    "json": "/grep has no JSON. A filter or > FILE gets one path:line:text for each match.",
    "no_line_number": "Lines are always numbered. With -h, a filter or > FILE gets the text alone.",
    "count_matches": "-c counts lines. To count each match: /grep -o PATTERN | grep -c ''",
    "search_zip": "/grep does not unpack archives. Unpack the file with /exec first.",
    "iglob": "Globs heed letter case. Write both cases: -g '*.{jpg,JPG}'",
    "sort": "Files always come in order of name, a folder's own first. Leave --sort out.",
    "follow": "/grep does not follow links in a folder. It names them, and searches one you name.",
}
# ripgrep's names for the kinds of file that are not just their own suffix.
_TYPES = {
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,hxx,h,inl",
    "csharp": "cs",
    "css": "css,scss",
    "html": "html,htm",
    "js": "js,jsx,mjs,cjs,vue",
    "kotlin": "kt,kts",
    "markdown": "md,markdown,mdx",
    "md": "md,markdown,mdx",
    "py": "py,pyi",
    "python": "py,pyi",
    "ruby": "rb",
    "rust": "rs",
    "sh": "sh,bash,zsh",
    "ts": "ts,tsx,mts,cts",
    "typescript": "ts,tsx,mts,cts",
    "yaml": "yaml,yml",
}


async def grep_targets(call: Call, words: Sequence[str] = (), **flags: Any) -> Result:
    from string_runtime.documents.matches import MatchReport
    from string_runtime.documents.searching import TargetSearch
    from string_runtime.text.grep import Search

    for name, answer in _INSTEAD.items():
        if flags.get(name):
            raise InvalidPayload(answer)
    if not words and "regexp" not in flags:
        raise InvalidPayload("/grep needs a pattern.", "/grep PATTERN [TARGET]")
    spoken = 1 if "regexp" in flags else _words_of_pattern(call, words)
    if spoken > 1:
        words = [" ".join(words[:spoken]), *words[spoken:]]
    query, targets = grep_query(flags, words)
    report = MatchReport.LINES
    if flags.get("files_without_match"):
        report = MatchReport.OTHER_NAMES
    elif flags.get("files_with_matches"):
        report = MatchReport.NAMES
    elif query.count:
        report = MatchReport.COUNTS
    elif flags.get("no_filename"):
        report = MatchReport.BARE_LINES
    files = _file_filter(flags)
    search = TargetSearch(
        call,
        Search(query),
        report,
        files,
        binary=flags.get("text", False),
        whole_site=flags.get("recursive", False),
    )
    nothing_is_open = not call.topic.place and not call.topic.app
    if not targets:
        targets = ["." if nothing_is_open or files.chosen or files.typed else ""]
    try:
        result = await search.run(targets)
    except NotFound as error:
        if all(word.isalnum() for word in targets):  # The pattern lacked its quotes.
            error.hints = (f"/grep {quote(' '.join(words))}", *error.hints)
        raise
    for page in search.opened:
        result = result._replace(notices=(*result.notices, *await partial_notices(page)))
    if spoken > 1:
        notice = f"The pattern was read up to {targets[0]}."
        status = f"{result.status.removesuffix('.')}."
        return result._replace(status=status, notices=(notice, *result.notices))
    return result


def _words_of_pattern(call: Call, words: Sequence[str]) -> int:
    """A pattern that lacks its quotes runs up to the first target, over words that name no file."""
    for count, word in enumerate(words[1:], 1):
        if call.exists(word) or word.lower().startswith(WEB):
            return count
        if _LIKE_A_TARGET.search(word):
            break
    return 1


def _file_filter(flags: Arguments) -> "FileFilter":
    from string_runtime.documents.ignoring import FileFilter

    def patterns(*names: str) -> list[str]:
        # `\*.py` is how a shell is kept from expanding it.
        typed = (glob.replace("\\*", "*") for name in names for glob in flags.get(name, ()))
        return [each.removeprefix("./") for glob in typed for each in expand_braces(glob)]

    def of_types(name: str) -> list[str]:
        suffixes = (_TYPES.get(kind, kind).split(",") for kind in flags.get(name, ()))
        return [f"*.{suffix}" for each in suffixes for suffix in each]

    globs = patterns("include", "glob")
    negated = [glob[1:] for glob in globs if glob.startswith("!")]
    return FileFilter(
        chosen=[glob for glob in globs if not glob.startswith("!")],
        typed=of_types("type"),
        excluded=[*patterns("exclude", "exclude_dir"), *negated, *of_types("type_not")],
        ignore=not flags.get("no_ignore"),
        depth=flags.get("max_depth"),
    )


def _names_its_targets(arguments: Arguments) -> bool:
    words = arguments.get("words", [])
    targets = words if "regexp" in arguments else words[1:]
    return bool(targets) and all(map(stands_alone, targets))


VERBS = (
    Verb(
        "grep",
        grep_targets,
        "PATTERN [TARGET]",
        "Search a page, site, result, file or folder; matches have addresses",
        "Without a target, it searches the open document, else the workspace.\n"
        "-i -w -F -E -v -o -c -l -m N -A/-B/-C N  as in grep\n"
        "--include GLOB, --exclude GLOB, -t TYPE  choose a folder's files\n"
        "--no-ignore  also search what .gitignore leaves out\n"
        "-r  with a URL, also search the pages below it",
        parameters=(operand("words", "string[]"), *GREP_FLAGS, *_FOLDER_FLAGS),
        listed=True,
        looks_up=_names_its_targets,
        in_shell=is_about_output,
    ),
)
