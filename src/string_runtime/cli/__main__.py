"""The typer program to which `string` hands the names in `client.cli.CONSOLE_COMMANDS`."""

import re
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from string_runtime.api.string import String
from string_runtime.cli import doctor, setup
from string_runtime.client.conversation import ask, has_person, read_input
from string_runtime.client.failure import ClientError
from string_runtime.client.link import attach, attach_if_running, introduction
from string_runtime.store.database import STATE_FILE, Database, StoreError
from string_runtime.trust.approvals import SHORT_ID, Approvals, Grant
from string_runtime.wire import state_root

program = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
secret = typer.Typer(help="Store an app's secrets.", no_args_is_help=True)
program.add_typer(secret, name="secret")


@program.command()
def approve(
    id: Annotated[
        str, typer.Argument(help="From the agent's reply; without it, all that wait.")
    ] = "",
    grants: Annotated[bool, typer.Option("--grants", help="List the lasting approvals.")] = False,
    revoke: Annotated[
        str, typer.Option(metavar="APP|ID", help="Withdraw those of an app, or one by its id.")
    ] = "",
) -> None:
    """Show exactly what an agent wants to run, and allow it or not."""
    path = Path(state_root(), STATE_FILE)
    if not path.exists():
        raise ClientError(f"Nothing waits for approval in {path.parent}.")
    try:
        with closing(Database(path)) as database:
            approvals = Approvals(database)
            if revoke:
                typer.echo(f"Withdrew {approvals.revoke(revoke)} approvals of {revoke}.")
            elif grants:
                rows = map(_describe, approvals.grants())
                typer.echo("\n".join(rows) or "There are no lasting approvals.")
            else:
                _answer(approvals, id)
    except StoreError as error:
        raise ClientError(error.message) from error


def _describe(grant: Grant) -> str:
    subject = grant.subject
    line = f"{grant.agent}: {subject.name}"
    if not subject.app:
        line += f" (id {subject.source[:SHORT_ID]})"
    if grant.session:
        line += f", in session {grant.session}"
    return line


def _answer(approvals: Approvals, id: str) -> None:
    questions = [each for each in approvals.waiting() if each.id.startswith(id)]
    if not questions:
        raise ClientError("No such request waits; one lasts an hour. Have the agent try again.")
    if not has_person():
        raise ClientError("A person must answer this, in a terminal. Nothing was approved.")
    for question in questions:
        choice = ask(question.text, question.choices)
        approvals.answer(question, choice)
        typer.echo("Not allowed." if choice == "no" else "Allowed. The agent can go on.")


@secret.command("set")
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
    # The hints are for a caller in the app's topic, and the person at the terminal is not in it.
    outcome, _, _ = reply.content.rpartition("\nnext: ")
    typer.echo(outcome, err=not reply.ok)
    raise typer.Exit(0 if reply.ok else 1)


program.command()(setup.setup)
program.command()(doctor.doctor)


@program.callback()
def _choose(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Whose apps and secrets to use.")] = None,
) -> None:
    context.obj = {"agent": agent}
    _replace_an_outdated_daemon(state_root())


def _replace_an_outdated_daemon(root: str) -> None:
    """These commands open the database, which would upgrade it under such a daemon."""
    try:
        running = attach_if_running(root, introduction("status"))
    except ClientError:
        return  # The doctor has to run, to name this.
    if running is None:
        return
    running.close()
    if running.is_outdated():
        link = attach(root, introduction("start"))
        link.refuse_if_outdated()
        link.close()


if __name__ == "__main__":
    try:
        program(prog_name="string")
    except ClientError as error:
        sys.exit(f"string: {error}")
