"""`/grep`: matches with their addresses, in a document, a result, a file or a folder."""

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.view.view import View


async def grep(call: Call) -> View:
    # Imported on first use, for the libraries behind it.
    from string_runtime.commands.searching.grep_targets import search_targets

    return await search_targets(call)


COMMANDS = (
    Command(
        "grep",
        grep,
        "PATTERN [TARGET]",
        "Matches with addresses, in a page, result, file or folder",
        "Takes grep's flags: -i -w -F -v -o -c -l -m N -A/-B/-C N, and in a folder "
        "--include GLOB, --exclude GLOB and --no-ignore (else .gitignore is honoured). "
        "Without a target: the open document, else the workspace.",
        listed=True,
    ),
)
