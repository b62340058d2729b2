"""The gate through which a command reaches files, hosts and programs.

Every function of `effects` takes a `Gate` and passes it before it acts. The gate asks the guard,
puts the question to a person where the verdict calls for one, and notes the outcome in the record
of the step. `.ci/raw_effects.py` keeps the raw calls out of the code that commands run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from string_runtime.body import Body
from string_runtime.errors import NotAllowed, StringError
from string_runtime.trust.approvals import NO, YES, Approvals, Ask, Question
from string_runtime.trust.effects import (
    Effect,
    Send,
    Spawn,
    Use,
    describe_effect,
    fingerprint,
    name_effect,
    visible,
)
from string_runtime.trust.forms import Fill
from string_runtime.trust.guard import Guard
from string_runtime.trust.origin import CALLER, Kind, Origin
from string_runtime.trust.policy import Verdict
from string_runtime.trust.rules import Denied
from string_runtime.trust.sandbox import Sandbox
from string_runtime.trust.secrets import Secrets

_SHOWN_COMMAND = 20_000


class ApprovalRequired(StringError):
    default_code = "APPROVAL_REQUIRED"


class DryRun(Exception):
    """Stops an action at its effect, which the message describes."""


@dataclass(slots=True)
class StepRecord:
    """What one command has done so far.

    app, action:     What it worked for, and under which `config` of the app.
    origin:          Of the document behind it.
    decision, rule:  The policy's last word other than "allowed", and the rule that said it.
    fetched:         The size of what it got, before anything was left out.
    output:          Gives what a slow command has produced up to now.
    mark:            That of the program which it runs, and of all that the program starts.
    paused:          What somebody must do before it can go on.
    changing:        An effect that changes something was let through.
    took_effect:     The verb then finished, so a later failure must not read as a refusal.
    approved:        The effects that a person agreed to.
    unspent:         Yeses given through `string approve` whose effects could be had again.
    obstacles:       For each sandbox, gives what it kept from its program, from what that said
                     and whether it failed.
    """

    app: str = ""
    action: str = ""
    config: str = ""
    origin: str = Kind.CALLER
    decision: str = "allowed"
    rule: str = ""
    fetched: int = 0
    output: Callable[[], Body] | None = None
    mark: str = ""
    paused: str = ""
    changing: bool = False
    took_effect: bool = False
    approved: set[Effect] = field(default_factory=set)
    unspent: list[Question] = field(default_factory=list)
    obstacles: dict[object, Callable[[str, bool], list[str]]] = field(default_factory=dict)


class Person(NamedTuple):
    """The user behind an agent. Without `ask`, a question waits for `string approve`."""

    agent: str
    approvals: Approvals
    secrets: Secrets
    ask: Ask | None = None
    fill: Fill | None = None


@dataclass(frozen=True, slots=True)
class Permit:
    """Proof that the gate let `effect` through, for what outlives one call, such as a shell."""

    effect: Spawn | Send
    sandbox: Sandbox | None
    gate: "Gate"


class Gate(NamedTuple):
    """A `dry` one stops at the first request or program, and says what that would have been."""

    guard: Guard
    record: StepRecord
    person: Person | None = None
    dry: bool = False

    async def check(self, effect: Effect, origin: Origin = CALLER) -> None:
        """Return only if `effect` may happen now."""
        await self.check_ahead(effect, origin)
        if not self.guard.only_reads(effect):
            self.record.changing = True

    async def check_ahead(self, effect: Effect, origin: Origin = CALLER) -> None:
        """`check`, for an effect that is to follow another."""
        if self.dry and isinstance(effect, Spawn | Send):
            raise DryRun(self._rehearsal(effect, origin))
        verdict = self.refuse_denied(effect, origin)
        if verdict.decision == "ask" and not self.dry:
            self.record.rule = verdict.by
            await self._obtain_yes(effect, f"{verdict.by} asks before {name_effect(effect)}")

    async def permit(self, effect: Spawn | Send, origin: Origin = CALLER) -> Permit:
        await self.check(effect, origin)
        return Permit(effect, self.guard.sandbox() if isinstance(effect, Spawn) else None, self)

    def allows(self, effect: Effect) -> bool:
        """Whether it may happen without a further question. This may be called in any thread."""
        return self.guard.judge(effect).decision == "allow" or effect in self.record.approved

    def require(self, effect: Effect) -> None:
        """`check` for code that cannot wait for a person: what would need a yes is refused."""
        if not self.allows(effect):
            by = self.refuse_denied(effect).by
            raise Denied(f"Not done: {by} asks before {name_effect(effect)}. Name that by itself.")

    def refuse_denied(self, effect: Effect, origin: Origin = CALLER) -> Verdict:
        """Raise if it is denied outright. Nobody is asked."""
        try:
            verdict = self.guard.judge(effect, origin)
        except NotAllowed:
            self.record.origin = origin.kind
            self.record.decision = "denied"
            raise
        if verdict.decision == "deny":
            self.record.decision = "denied"
            self.record.rule = verdict.by
            raise Denied(f"Denied by {verdict.by}: {name_effect(effect)}.")
        return verdict

    def _mask(self, text: str) -> str:
        assert self.person
        return self.person.secrets.masker_for(self.person.agent, self.record.app).text(text)

    def _rehearsal(self, effect: Effect, origin: Origin) -> str:
        verdict = self.guard.judge(effect, origin)
        text = describe_effect(effect, self._mask)
        if verdict.decision == "ask":
            return f"{text}\n(It needs approval: {verdict.by}.)"
        if verdict.decision == "deny":
            return f"{text}\n(It is denied by {verdict.by}.)"
        return text

    async def _obtain_yes(self, effect: Effect, why: str) -> None:
        assert self.person
        approvals, question = self.person.approvals, self._question(effect, self.person.agent)
        if effect not in self.record.approved and not approvals.is_granted(question):
            if not approvals.take(question, YES):
                await self._ask(self.person, question, why)
            elif not isinstance(effect, Spawn | Send):
                self.record.unspent.append(question)
        self.record.approved.add(effect)
        self.record.decision = "approved"

    async def _ask(self, person: Person, question: Question, why: str) -> None:
        self.record.decision = "asked"
        answer = None
        if person.approvals.take(question, NO):
            answer = "no"
        elif person.ask:
            answer = await person.ask(question)
        if answer is None:
            person.approvals.put(question)
            # The next try needs again each earlier yes that has had no effect yet.
            for earlier in self.record.unspent:
                person.approvals.put(earlier, YES)
            raise ApprovalRequired(
                f"Not run: {why}. Have the user run `string approve {question.id[:8]}` in a "
                "terminal, then send the same command again."
            )
        if answer not in question.choices:
            self.record.decision = "declined"
            raise Denied(f"The user declined ({why}).")
        person.approvals.remember(question, answer)

    def _question(self, effect: Effect, agent: str) -> Question:
        intent = self.guard.intent
        workspace = str(self.guard.policy and self.guard.policy.workspace)
        typed = f"/{intent.verb}" if intent.confidential else self._mask(intent.text)
        shown = typed[:_SHOWN_COMMAND]
        lines = [f"Agent {agent}, in {workspace}, sent:", shown]
        if len(typed) > len(shown):
            lines.append(f"… and {len(typed) - len(shown):,} more characters")
        planned = describe_effect(effect, self._mask)
        is_evident = isinstance(effect, Use) or (isinstance(effect, Spawn) and planned in shown)
        if not is_evident:
            lines += ("", "That means:", planned)
        identity = fingerprint(effect, agent, workspace, intent.text, intent.source)
        question = Question(identity, agent, visible("\n".join(lines)))
        if intent.app and isinstance(effect, Spawn | Send):
            return replace(question, app=intent.app, source=intent.source, action=intent.action)
        return question


# For String's own folders, and for what a person runs in a terminal. No policy applies to those.
UNRULED = Gate(Guard(), StepRecord())
