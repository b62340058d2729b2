"""The wording of a question, and how far a yes for a whole message reaches.

A yes never reaches further than what the person was shown.
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from string_runtime.phrases import clip, counted, one_line, some
from string_runtime.trust.approvals import Question, Subject
from string_runtime.trust.effects import (
    Confirm,
    Connect,
    Effect,
    Intent,
    Read,
    Send,
    Spawn,
    Use,
    Write,
    describe_effect,
    fingerprint,
    name_effect,
    visible,
)
from string_runtime.trust.policy import ASKED_BY_MODE, Verdict
from string_runtime.trust.shell.reading import read_shell
from string_runtime.trust.shell.wrappers import every_command, program_name

_SHOWN_COMMAND = 20_000
_SHOWN_PROGRAMS, _LONGEST_PROGRAM = 8, 20
_LONGEST_NAME = 100
# A host may show no more of a question than this.
_FIRST_LINES, _LONGEST_LINE = 2, 160


class Consent(NamedTuple):
    """One step's place in its message. The two sets are shared by all the steps.

    commands:   Those of the message, of which number `at` is running.
    allowed:    The numbers of those that have a yes.
    reasons:    What was asking when such a yes was given.
    in_script:  The step is one call of a script.
    """

    commands: Sequence[Intent]
    allowed: set[int]
    reasons: set[str]
    at: int = 0
    in_script: bool = False

    @property
    def ahead(self) -> Sequence[Intent]:
        return self.commands[self.at :]

    def covers(self, effect: Effect, verdict: Verdict) -> bool:
        """What a program does next cannot be read off its text, so there each rule gets its say."""
        if self.at not in self.allowed or isinstance(effect, Confirm):
            return False
        is_unforeseen = self.in_script or isinstance(effect, Connect)
        return not is_unforeseen or verdict.by in (ASKED_BY_MODE, *self.reasons)

    def give(self, covers: Sequence[str], verdict: Verdict) -> None:
        """Allow each command that was shown, once. The message may be a later try of that one."""
        shown = Counter(covers)
        for number, command in enumerate(self.ahead, self.at):
            digest = _digest(command)
            if shown[digest] > 0:
                shown[digest] -= 1
                self.allowed.add(number)
        self.reasons.add(verdict.by)


class Asker(NamedTuple):
    """Whose command it is. `mask` hides that agent's secrets."""

    agent: str
    session: str
    workspace: str
    mask: Callable[[str], str]


def question_about(
    effect: Effect, intent: Intent, asker: Asker, consent: Consent | None
) -> Question:
    in_script = consent is not None and consent.in_script
    commands: Sequence[Intent] = ()
    if consent and not isinstance(effect, Confirm):
        is_script = in_script or intent.verb == "py"
        commands = consent.ahead if is_script or len(consent.ahead) > 1 else ()
    typed = [_as_shown(command, asker) for command in commands or (intent,)]
    lines = [f"Agent {asker.agent}, in {asker.workspace}, sent:", *map(_shortened, typed)]
    planned = describe_effect(effect, asker.mask)
    is_evident = isinstance(effect, Use) or (isinstance(effect, Spawn) and planned in lines[1])
    if not is_evident or in_script:
        lines += ("", "Its next step is:" if commands else "That means:", planned)

    context = [asker.agent, asker.workspace, intent.text, intent.source]
    subject = _subject(effect, intent, asker, fingerprint(effect, *context))
    covers = [
        _digest(command)
        for number, command in enumerate(commands)
        if number == 0 or len(typed[number]) <= _SHOWN_COMMAND
    ]
    summary = f"Allow {_gist(effect, intent, asker)}"
    if in_script:
        context += covers
        summary += ", and the script's later calls"
    if len(commands) > 1:
        summary += f", and {counted(len(commands) - 1, 'more command')}"
    return Question(
        fingerprint(effect, *context),
        asker.agent,
        visible("\n".join(lines)),
        asker.session,
        subject,
        tuple(covers),
        visible(one_line(f"{summary}?")),
    )


def with_heading(question: Question) -> str:
    """Its text for a host. The first two lines are all of it, or say that there is more."""
    lines = question.text.splitlines()
    if len(lines) <= _FIRST_LINES and len(lines[-1]) <= _LONGEST_LINE:
        return question.text
    more = (
        f"{len(lines)} lines follow. If any is cut off, dismiss this and run `{question.command}`."
    )
    return "\n".join((question.summary, more, *lines))


def _as_shown(command: Intent, asker: Asker) -> str:
    return f"/{command.verb}" if command.confidential else asker.mask(command.text)


def _shortened(text: str) -> str:
    if len(text) <= _SHOWN_COMMAND:
        return text
    return f"{text[:_SHOWN_COMMAND]}\n… and {len(text) - _SHOWN_COMMAND:,} more characters"


def _digest(command: Intent) -> str:
    return fingerprint(Use(), command.text)


def _gist(effect: Effect, intent: Intent, asker: Asker) -> str:
    gist = name_effect(effect)
    if isinstance(effect, Spawn) and effect.is_shell:
        commands = every_command(read_shell(effect.command))
        names = dict.fromkeys(
            program_name(each.words[0]) or "unknown programs" for each in commands
        )
        shown = [clip(asker.mask(name), _LONGEST_PROGRAM) for name in names]
        gist = f"running {some(shown, _SHOWN_PROGRAMS) or 'shell text'}"
    elif isinstance(effect, Spawn) and intent.verb == "py":
        gist = "running a Python script"
    if isinstance(effect, Spawn) and effect.asks:
        gist += ", with leave to change .git and the like"
    if intent.app:
        gist = f"{intent.app}.{intent.action} ({gist})"
    return asker.mask(gist)


def _subject(effect: Effect, intent: Intent, asker: Asker, exactly: str) -> Subject:
    """`exactly` is the digest of the effect, with the command that has it."""
    name = name_effect(effect)
    match effect:
        case Confirm() | Spawn(is_input=True):
            return Subject()
        case Spawn() | Send() if intent.app:
            return Subject(intent.app, intent.source, intent.action)
        case Read(path=path) | Write(path=path):
            exactly = fingerprint(Use(), type(effect).__name__, os.path.realpath(path))
        case Connect():
            exactly = fingerprint(effect, asker.workspace, intent.source)
        case Spawn(command=command):
            name = command
        case Use():
            name = _as_shown(intent, asker)
    return Subject("", exactly, visible(clip(one_line(asker.mask(name)), _LONGEST_NAME)))
