"""`string secret`: stores a value without it passing through a model or a command line."""

import re
import sys
from typing import Annotated

import typer

from string_runtime.api.string import String
from string_runtime.client.conversation import read_input
from string_runtime.client.failure import ClientError

commands = typer.Typer(help="Store an app's secrets.", no_args_is_help=True)


@commands.command("set")
def set_secret(
    context: typer.Context,
    app: Annotated[str, typer.Argument(help="An installed app, or APP:CONFIG.")],
    name: Annotated[str, typer.Argument(help="The variable, such as API_KEY.")],
) -> None:
    """Read a value from a hidden prompt, or from standard input, and store it for APP."""
    name = name.removeprefix("$")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ClientError("NAME is letters, digits and _. The value is read from standard input.")
    if sys.stdin.isatty():
        value = typer.prompt(name, hide_input=True, err=True)
    else:
        value = re.sub(r"\r?\n\Z", "", read_input())
    if not value:
        raise ClientError("The value is empty, so nothing was stored.")
    with String(**context.obj) as string:
        reply = string.execute(f"app:{app.removeprefix('app:')}", f"/set ${name}\n{value}\n")
    typer.echo(reply.content, err=not reply.ok)
    raise typer.Exit(0 if reply.ok else 1)
