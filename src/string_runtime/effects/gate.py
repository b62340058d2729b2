"""The gate through which a command reaches files, hosts and programs.

Every function of `effects` takes a `Gate` and passes it before it acts. The gate asks the guard,
puts the question to a person where the verdict calls for one, and notes the outcome in the record
of the step. `.ci/raw_effects.py` keeps the raw calls out of the code that commands run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from string_runtime.body import Body
from string_runtime.errors import NotAllowed, StringError
from string_runtime.trust.approvals import MESSAGE, NO, ONCE, Approvals, Ask, GivenAnswer, Question
from string_runtime.trust.effects import (
    Effect,
    Send,
    Spawn,
    describe_effect,
    name_effect,
)
from string_runtime.trust.forms import Fill
from string_runtime.trust.guard import Guard
from string_runtime.trust.origin import CALLER, Kind, Origin
from string_runtime.trust.policy import Verdict
from string_runtime.trust.questions import Asker, Consent, question_about
from string_runtime.trust.rules import Denied
from string_runtime.trust.sandbox import Sandbox
from string_runtime.trust.secrets import Secrets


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
    read_held:       It took an earlier result, by `@out`.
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
    read_held: bool = False
    output: Callable[[], Body] | None = None
    mark: str = ""
    paused: str = ""
    changing: bool = False
    took_effect: bool = False
    approved: set[Effect] = field(default_factory=set)
    unspent: list[Question] = field(default_factory=list)
    obstacles: dict[object, Callable[[str, bool], list[str]]] = field(default_factory=dict)


class Person(NamedTuple):
    """The user behind an agent. Without `ask`, a question waits for `string approve`.

    consent:  What they have allowed of the message that is running.
    """

    agent: str
    session: str
    approvals: Approvals
    secrets: Secrets
    ask: Ask | None = None
    fill: Fill | None = None
    consent: Consent | None = None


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

    def with_intent(self, **changes: Any) -> "Gate":
        """This gate, with those fields of its guard's `Intent` changed."""
        intent = self.guard.intent._replace(**changes)
        return self._replace(guard=self.guard._replace(intent=intent))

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
            await self._obtain_yes(effect, verdict)

    async def permit(self, effect: Spawn | Send, origin: Origin = CALLER) -> Permit:
        await self.check(effect, origin)
        sandbox = None
        if isinstance(effect, Spawn):
            sandbox = self.guard.sandbox(effect, is_approved=effect in self.record.approved)
        return Permit(effect, sandbox, self)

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

    async def _obtain_yes(self, effect: Effect, verdict: Verdict) -> None:
        person = self.person
        assert person
        is_covered = person.consent and person.consent.covers(effect, verdict)
        if effect not in self.record.approved and not is_covered:
            workspace = str(self.guard.policy and self.guard.policy.workspace)
            asker = Asker(person.agent, person.session, workspace, self._mask)
            question = question_about(effect, self.guard.intent, asker, person.consent)
            if not person.approvals.is_granted(question):
                await self._settle(person, question, effect, verdict)
        self.record.approved.add(effect)
        self.record.decision = "approved"

    async def _settle(
        self, person: Person, question: Question, effect: Effect, verdict: Verdict
    ) -> None:
        """Return only if the answer is a yes, whether it is given now or was for this try."""
        approvals, why = person.approvals, f"{verdict.by} asks before {name_effect(effect)}"
        self.record.decision = "asked"
        earlier = approvals.take(question)
        answer = earlier or await _ask(person, question)
        if answer is None:
            # The next try needs again each earlier yes that has had no effect yet.
            for unspent in self.record.unspent:
                approvals.put(unspent, ONCE)
            raise ApprovalRequired(
                f"Not run: {why}. Have the user run `{question.command}` in a terminal, then send "
                "the same command again."
            )
        if answer.choice == NO:
            self.record.decision = "declined"
            raise Denied(f"The user declined ({why}).")
        if earlier and not isinstance(effect, Spawn | Send):
            self.record.unspent.append(question)
        if answer.choice == MESSAGE and person.consent:
            person.consent.give(answer.covers, verdict)
        elif answer.choice not in (ONCE, MESSAGE):
            approvals.grant(question, answer.choice)


async def _ask(person: Person, question: Question) -> GivenAnswer | None:
    """`string approve` can answer a question while it is open, and after it is dismissed."""
    approvals = person.approvals
    approvals.put(question)
    try:
        choice = await person.ask(question) if person.ask else None
    except BaseException:
        approvals.withdraw(question)
        raise
    if choice is None:
        return approvals.answer_so_far(question)
    approvals.withdraw(question)
    return GivenAnswer(choice if question.is_yes(choice) else NO, question.covers)


# For String's own folders, and for what a person runs in a terminal. No policy applies to those.
UNRULED = Gate(Guard(), StepRecord())
