"""The typer program to which `string` hands the names in `client.arguments.CONSOLE_COMMANDS`."""

import sys
from typing import Annotated

import typer

from string_runtime.cli import approve, doctor, secret, setup
from string_runtime.client.failure import ClientError

program = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
program.add_typer(secret.commands, name="secret")
program.command()(approve.approve)
program.command()(setup.setup)
program.command()(doctor.doctor)


@program.callback()
def _choose(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Whose apps and secrets to use.")] = None,
) -> None:
    context.obj = {"agent": agent}


if __name__ == "__main__":
    try:
        program(prog_name="string")
    except ClientError as error:
        sys.exit(f"string: {error}")
