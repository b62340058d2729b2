"""`/install` and `/uninstall`. What does their work is loaded on first use."""

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.packages.importers.table import FLAGS
from string_runtime.view.view import View


async def install_source(call: Call) -> View:
    from string_runtime.commands.installing import work as installing

    return await installing.install_source(call)


async def uninstall_package(call: Call) -> View:
    from string_runtime.commands.installing import work as installing

    return await installing.uninstall_package(call)


_DETAIL = f"""\
SOURCE is a path, a URL or gh:OWNER/REPO[/PATH][@REF] of an SFMD page, folder or manifest, an \
OpenAPI description, a skill or a folder of skills, an MCP server or an MCP host's config file. \
SOURCE#PART picks one app of several. An installed app's name installs it again from its source.
--app, --tool  its type, when its frontmatter has none
--link, --local  keep a URL as a link (a page's default), or copy it so that shell actions run
{", ".join(f"{flag} {word}".strip() for flag, word in FLAGS.items())}"""

COMMANDS = (
    Command(
        "install",
        install_source,
        "SOURCE [--as NAME]",
        "Add an app, OpenAPI description, skill or MCP server",
        _DETAIL.strip(),
        listed=True,
    ),
    Command(
        "uninstall",
        uninstall_package,
        "NAME [--purge]",
        "Remove an app and its stored values",
        "Files that somebody edited stay, unless you give --purge.",
    ),
)
