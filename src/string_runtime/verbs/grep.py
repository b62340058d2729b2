"""`/grep`: grep's flags, over a document, a result, a file or a folder."""

from collections.abc import Sequence
from typing import Any

from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.calls.verb import Arguments, Verb, flag, operand, option
from string_runtime.documents.address import stands_alone
from string_runtime.errors import InvalidPayload, NotFound
from string_runtime.runtime.filters import GREP_FLAGS, grep_query
from string_runtime.sfmd.words import quote
from string_runtime.verbs.open import is_about_output

_FOLDER_FLAGS = (
    flag("files-with-matches", "l"),
    option("include", "string[]"),
    option("glob", "string[]", "g"),
    option("exclude", "string[]"),
    option("exclude-dir", "string[]"),
    flag("no-ignore"),
    # These are how it works anyway.
    flag("recursive", "r"),
    flag("dereference-recursive", "R"),
    flag("with-filename", "H"),
)


async def grep_targets(call: Call, words: Sequence[str] = (), **flags: Any) -> Result:
    from string_runtime.documents.searching import TargetSearch
    from string_runtime.text.grep import Search

    if not words and "regexp" not in flags:
        raise InvalidPayload("/grep needs a pattern.", "/grep PATTERN [TARGET]")
    query, targets = grep_query(flags, words)
    globs = [*flags.get("include", ()), *flags.get("glob", ())]
    excluded = [*flags.get("exclude", ()), *flags.get("exclude_dir", ())]
    search = TargetSearch(
        call,
        Search(query),
        names_only=flags.get("files_with_matches", False),
        chosen=[glob for glob in globs if not glob.startswith("!")],
        excluded=excluded + [glob[1:] for glob in globs if glob.startswith("!")],
        ignore=not flags.get("no_ignore"),
    )
    nothing_is_open = not call.topic.place and not call.topic.app
    try:
        return await search.run(targets or ["." if nothing_is_open else ""])
    except NotFound as error:
        if targets and all(word.isalnum() for word in targets):  # The pattern lacked its quotes.
            error.hints = (f"/grep {quote(' '.join(words))}", *error.hints)
        raise


def _names_its_targets(arguments: Arguments) -> bool:
    words = arguments.get("words", [])
    targets = words if "regexp" in arguments else words[1:]
    return bool(targets) and all(map(stands_alone, targets))


VERBS = (
    Verb(
        "grep",
        grep_targets,
        "PATTERN [TARGET]",
        "Matches with addresses, in a page, result, file or folder",
        "Takes grep's flags: -i -w -F -v -o -c -l -m N -A/-B/-C N, and in a folder "
        "--include GLOB, --exclude GLOB and --no-ignore (else .gitignore is honoured). "
        "Without a target: the open document, else the workspace.",
        parameters=(operand("words", "string[]"), *GREP_FLAGS, *_FOLDER_FLAGS),
        listed=True,
        looks_up=_names_its_targets,
        in_shell=is_about_output,
    ),
)
