"""`string approve`: a person answers the questions that no host could put to them."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from string_runtime.client.failure import ClientError
from string_runtime.client.prompt import ask, has_person
from string_runtime.store.database import STATE_FILE, Database, StoreError
from string_runtime.trust.approvals import Approvals
from string_runtime.wire import state_root


def approve(
    id: Annotated[
        str, typer.Argument(help="From the agent's reply; without it, all that wait.")
    ] = "",
    grants: Annotated[bool, typer.Option("--grants", help="List the lasting approvals.")] = False,
    revoke: Annotated[str, typer.Option(metavar="APP", help="Withdraw those of an app.")] = "",
) -> None:
    """Show exactly what an agent wants to run, and allow it or not."""
    if not (path := Path(state_root(), STATE_FILE)).exists():
        raise ClientError(f"Nothing waits for approval in {path.parent}.")
    try:
        with closing(Database(path)) as database:
            approvals = Approvals(database)
            if revoke:
                typer.echo(f"Withdrew {approvals.revoke(revoke)} approvals of {revoke}.")
            elif grants:
                rows = (f"{who}: {app}.{action or '*'}" for who, app, action in approvals.grants())
                typer.echo("\n".join(rows) or "There are no lasting approvals.")
            else:
                _answer(approvals, id)
    except StoreError as error:
        raise ClientError(error.message) from error


def _answer(approvals: Approvals, id: str) -> None:
    if not (questions := [each for each in approvals.waiting() if each.id.startswith(id)]):
        raise ClientError("No such request waits; one lasts an hour. Have the agent try again.")
    if not has_person():
        raise ClientError("A person must answer this, in a terminal. Nothing was approved.")
    for question in questions:
        approvals.answer(question, choice := ask(question.text, question.choices))
        typer.echo("Not allowed." if choice == "no" else "Allowed. The agent can send it again.")
