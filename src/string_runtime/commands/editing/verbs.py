"""The editing verbs."""

from string_runtime.commands.calls.command import Command
from string_runtime.commands.editing.change import append, replace, write
from string_runtime.commands.editing.undo import undo
from string_runtime.commands.editing.view import edit, verify

COMMANDS = (
    Command(
        "edit",
        edit,
        usage="PATH[:L4-L9|#BLOCK]",
        summary="Show a file with line numbers",
        detail="With text on the following lines it writes, as /write does.",
        body=True,
        listed=True,
    ),
    Command(
        "write",
        write,
        usage="PATH⏎TEXT",
        summary="Create or overwrite a file",
        detail="Read all of an existing file first; it keeps its BOM and CRLF ends.\n"
        "--force: skip that, and write the exact bytes. --empty: no text.\n"
        "PATH#BLOCK or PATH:L4-L9 writes only that part.",
        body=True,
        listed=True,
    ),
    Command(
        "append",
        append,
        usage="PATH⏎TEXT",
        summary="Add lines to a file",
        detail="PATH:L4 inserts after line 4 (L0: at the top); PATH#BLOCK, at the block's end.",
        body=True,
    ),
    Command(
        "replace",
        replace,
        usage="PATH⏎OLD⏎---⏎NEW",
        summary="Replace exact text, lines or a block",
        detail="--all: every match. --sep ===: another separator, when OLD has a --- line.\n"
        "PATH:L4-L9⏎NEW or PATH#BLOCK⏎NEW replaces that part; --delete removes it.\n"
        "--force: even if the file or its line numbers changed since you read it.",
        body=True,
        listed=True,
    ),
    Command(
        "verify",
        verify,
        usage="PATH[#BLOCK]",
        summary="Check a file's syntax, and preview a block",
    ),
    Command(
        "undo",
        undo,
        usage="[PATH]",
        summary="Take back this topic's last edit",
        detail="Repeat to go further back. --skip: keep that edit and pass over it.",
    ),
)
