"""How a verb is declared. One table of these drives parsing, dispatch, `/help` and the manual."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from string_runtime.calls.result import Result
from string_runtime.sfmd.action import Parameter
from string_runtime.store.topics import Topic

SHELL = "bash:"

Arguments = Mapping[str, Any]


def flag(name: str, alias: str | None = None, *, keyword: str = "") -> Parameter:
    """A switch, such as `--force`. `keyword` is its name in Python, where that must differ."""
    return Parameter(name, "boolean", alias=alias, wire_name=keyword, flag_only=True)


def option(
    name: str, type: str = "string", alias: str | None = None, *, keyword: str = ""
) -> Parameter:
    """A flag that takes a value."""
    minimum = "0" if type == "integer" else None
    return Parameter(name, type, alias=alias, wire_name=keyword, minimum=minimum, flag_only=True)


def operand(name: str, type: str = "string", *, required: bool = False) -> Parameter:
    """A word that needs no flag before it; of type `REST_OF_LINE`, all that remains."""
    return Parameter(name, type, required, minimum="0" if type == "integer" else None)


@dataclass(frozen=True, slots=True)
class BodyRule:
    """Declares that a verb takes the lines below it, in which nothing is a pipe.

    is_complete: Given the rest of the verb's line and the lines so far, whether it lacks nothing.
                 Only then can a line that reads as a command be the next command.
    is_code:     The body is a program, to which such a line may also belong.
    chains:      Once it is complete, `&&` or `;` may lead to the next command on the same line.
    """

    is_complete: Callable[[str, str], bool]
    is_code: bool = False
    chains: bool = False


def always(_: object) -> bool:
    return True


def never(_: object) -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Verb:
    """One verb. `run` takes the `Call`, its parameters by keyword and any `body`.

    name:          Without its slash. Empty for a hub's own page, and for the text sent to a shell.
    summary:       A few words for `/help`.
    detail:        What `/help NAME` and `--help` add. Each line is prose, or a form and its
                   meaning with two spaces between.
    scope:         Empty for a verb that works in every topic; a hub's name for one of that hub;
                   `SHELL` for the `//name` verbs of `bash:NAME` topics.
    prefix:        Any word that begins with this is the verb too, and `--help` is its own affair.
    listed:        Plain `/help` describes it, and only names the others.
    immediate:     It skips the topic's queue.
    alone:         It follows up an earlier reply, so it cannot share a message.
    leads:         It continues an earlier reply, so it comes before a message's other commands.
    looks_up:      Whether, with these arguments, it changes nothing and needs no earlier command.
    in_shell:      Whether, with this rest of its line, it is a verb in a shell topic too.
    confidential:  Its arguments may be secret, so they are not shown to anyone.
    recorded:      Its message may be kept for `/export`.
    counted:       Its reply counts in `/stats`.
    """

    name: str
    run: Callable[..., Awaitable[Result]]
    usage: str = ""
    summary: str = ""
    detail: str = ""
    parameters: tuple[Parameter, ...] = ()
    body: BodyRule | None = None
    scope: str = ""
    aliases: tuple[str, ...] = ()
    prefix: str = ""
    listed: bool = False
    immediate: bool = False
    alone: bool = False
    leads: bool = False
    looks_up: Callable[[Arguments], bool] = never
    in_shell: Callable[[str], bool] = never
    confidential: bool = False
    recorded: bool = True
    counted: bool = True


class VerbTable:
    """The verbs, by name and alias, and those to which the parser gives a role.

    help:      Answers `--help` after any verb.
    front:     Answers an empty message to a hub.
    fallback:  Takes any word that names no verb.
    """

    def __init__(self, verbs: Sequence[Verb], *, help: str, front: str, fallback: str) -> None:
        self.all = verbs
        self._named = {
            (verb.scope, name): verb for verb in verbs for name in (verb.name, *verb.aliases)
        }
        self._prefixed = [verb for verb in verbs if verb.prefix]
        # What a policy's rules call them. All of a shell topic's are `bash`.
        self.ruled_names = {verb.name for verb in verbs if verb.scope != SHELL} - {""} | {"bash"}
        self.help = self._named["", help]
        self.front = self._named["", front]
        self.fallback = self._named["", fallback]

    def find(self, name: str, scope: str = "") -> Verb | None:
        return self._named.get((scope, name))

    def typed_in(self, topic: Topic, word: str) -> Verb | None:
        """The verb that a command word names in `topic`. A hub's own come first."""
        word = word.lower()
        if topic.kind == "hub" and (own := self.find(word, topic.name)):
            return own
        prefixed = (verb for verb in self._prefixed if word.startswith(verb.prefix))
        return self.find(word) or next(prefixed, None)

    def hubs_with(self, name: str) -> list[str]:
        return [scope for scope, each in self._named if each == name and scope not in ("", SHELL)]

    def names(self) -> list[str]:
        """The verbs that work in every topic."""
        return [verb.name for verb in self.all if not verb.scope]
