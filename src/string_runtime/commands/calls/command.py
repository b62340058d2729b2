"""How a verb is declared. One table of these drives dispatch, `/help` and the reference page."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from string_runtime.commands.calls.call import Call
from string_runtime.view.view import View

SHELL = "bash:"


@dataclass(frozen=True, slots=True)
class Command:
    """One verb.

    name:      Without its slash. Empty for a hub's own page, and for the text sent to a shell.
    scope:     Empty for a verb that works in every topic; a hub's name for one of that hub;
               `SHELL` for the `//name` verbs of `bash:NAME` topics.
    summary:   A few words for `/help`; `detail` is added by `/help NAME` and `--help`.
    body:      Everything after the first line is its body, and nothing in it is a pipe.
    immediate: Skips the topic's queue.
    alone:     Follows up an earlier reply, so it cannot share a message with other commands.
    listed:    Shown by plain `/help`, which names the other verbs without describing them.
    """

    name: str
    handler: Callable[[Call], Awaitable[View]]
    usage: str = ""
    summary: str = ""
    detail: str = ""
    scope: str = ""
    aliases: tuple[str, ...] = ()
    body: bool = False
    immediate: bool = False
    alone: bool = False
    listed: bool = False


class Verbs:
    """A table of commands, by name and alias."""

    def __init__(self, commands: tuple[Command, ...]) -> None:
        self.all = commands
        self._named = {
            (command.scope, name): command
            for command in commands
            for name in (command.name, *command.aliases)
        }

    def find(self, name: str, scope: str = "") -> Command | None:
        return self._named.get((scope, name))

    def hubs_with(self, name: str) -> list[str]:
        return [scope for scope, each in self._named if each == name and scope not in ("", SHELL)]

    def __getitem__(self, name: str) -> Command:
        return self._named["", name]

    def names(self) -> list[str]:
        """The verbs that work in every topic."""
        return [command.name for command in self.all if not command.scope]
