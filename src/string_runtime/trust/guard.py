"""The one check that every spawn, request and file access passes first."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from string_runtime.errors import StringError
from string_runtime.trust.approvals import NO, YES, Approvals, Ask, Question
from string_runtime.trust.effects import Effect, Intent, Send, Spawn, Use
from string_runtime.trust.origin import Kind, Origin
from string_runtime.trust.policy import ALLOWED, Policy, Verdict
from string_runtime.trust.remote import check_remote
from string_runtime.trust.rules import Denied
from string_runtime.trust.sandbox import sandbox_prefix
from string_runtime.trust.wording import describe_effect, fingerprint, name_effect, visible

_SHOWN_COMMAND = 20_000


class ApprovalRequired(StringError):
    default_code = "APPROVAL_REQUIRED"


class DryRun(Exception):
    """Stops an action at its effect, which the message describes."""


@dataclass(slots=True)
class Guard:
    """Judges the effects of one message. Without a policy, only origins count.

    ask:       Reaches a person now. Without it, a question waits for `string approve`.
    dry:       The action stops short of its effect.
    asking:    A person is being waited for.
    origin:    Of the document behind the command, for the audit; `decision` and `rule` too.
    """

    policy: Policy | None = None
    approvals: Approvals | None = None
    agent: str = ""
    mask: Callable[[str], str] = str
    ask: Ask | None = None
    intent: Intent = field(default_factory=Intent)
    dry: bool = False
    asking: bool = False
    origin: str = Kind.CALLER
    decision: str = "allowed"
    rule: str = ""
    _agreed: dict[Question, bool] = field(default_factory=dict)

    async def begin(self, verb: str, text: str) -> None:
        self.intent, self.dry, self._agreed = Intent(verb, text), False, {}
        self.origin, self.decision, self.rule = Kind.CALLER, "allowed", ""
        await self._apply_policy(Use())

    async def begin_action(self, origin: Origin, source: str, action: str, read_only: bool) -> None:
        # Only an installed copy stays as it was when somebody chose to trust it.
        reads_only = read_only and origin.kind is Kind.INSTALLED
        self.intent = self.intent._replace(
            app=origin.app or "", source=source, action=action, reads_only=reads_only
        )
        self.origin = origin.kind
        await self._apply_policy(Use())

    async def check(self, effect: Effect, origin: Origin) -> None:
        """Raise unless a document from `origin` may cause `effect`, and the policy agrees.

        A path or address that the caller typed has the origin `CALLER`, whichever document uses it.
        """
        if not origin.local:
            try:
                check_remote(effect, origin)
            except StringError:
                self.origin, self.decision = origin.kind, "denied"
                raise
        if self.dry and isinstance(effect, Spawn | Send):
            verdict = self.judge(effect)
            note = {"ask": "\n(It needs approval: {}.)", "deny": "\n(It is denied by {}.)"}
            described = describe_effect(effect, self.mask)
            raise DryRun(described + note.get(verdict.decision, "").format(verdict.by))
        await self._apply_policy(effect)

    def judge(self, effect: Effect) -> Verdict:
        return self.policy.judge(effect, self.intent) if self.policy else ALLOWED

    def permits(self, effect: Effect) -> bool:
        """Whether the policy allows it without a question."""
        return self.judge(effect).decision == "allow"

    def sandbox(self) -> tuple[str, ...]:
        """The words that confine a program, to go before its command line; none if it is free."""
        confined = self.policy and self.policy.sandbox
        return sandbox_prefix(self.policy, self.intent) if self.policy and confined else ()

    def refuse_denied(self, effect: Effect) -> Verdict:
        """Raise if the policy denies it. Nobody is asked."""
        verdict = self.judge(effect)
        if verdict.decision == "deny":
            self.decision, self.rule = "denied", verdict.by
            raise Denied(f"Denied by {verdict.by}: {name_effect(effect)}.")
        return verdict

    async def _apply_policy(self, effect: Effect) -> None:
        verdict = self.refuse_denied(effect)
        if verdict.decision == "ask" and not self.dry:
            self.rule = verdict.by
            await self._obtain_yes(effect, verdict.by)

    async def _obtain_yes(self, effect: Effect, why: str) -> None:
        assert self.approvals
        question = self._question(effect)
        if question not in self._agreed and not self.approvals.is_granted(question):
            if self.approvals.take(question, YES):
                self._agreed[question] = not isinstance(effect, Spawn | Send)
            else:
                await self._ask_now(
                    self.approvals, question, f"{why} asks before {name_effect(effect)}"
                )
        self.decision = "approved"

    async def _ask_now(self, approvals: Approvals, question: Question, why: str) -> None:
        self.decision, self.asking = "asked", True
        try:
            answer = "no" if approvals.take(question, NO) else None
            answer = answer or (await self.ask(question) if self.ask else None)
        finally:
            self.asking = False
        if answer is None:
            approvals.put(question)
            # The next try needs again each earlier yes that has had no effect yet.
            for earlier, unspent in self._agreed.items():
                if unspent:
                    approvals.put(earlier, YES)
            raise ApprovalRequired(
                f"Not run: {why}. Have the user run `string approve {question.id[:8]}` in a "
                "terminal, then send the same command again."
            )
        if answer not in question.choices:
            self.decision = "declined"
            raise Denied(f"The user declined ({why}).")
        approvals.remember(question, answer)
        self._agreed[question] = False

    def _question(self, effect: Effect) -> Question:
        intent, workspace = self.intent, str(self.policy and self.policy.workspace)
        typed = self.mask(intent.text if intent.verb != "set" else "/set")
        lines = [f"Agent {self.agent}, in {workspace}, sent:", typed[:_SHOWN_COMMAND]]
        if len(typed) > _SHOWN_COMMAND:
            lines.append(f"… and {len(typed) - _SHOWN_COMMAND:,} more characters")
        planned = describe_effect(effect, self.mask)
        if not isinstance(effect, Use) and not (planned in lines[1] and isinstance(effect, Spawn)):
            lines += ("", "That means:", planned)
        digest = fingerprint(effect, self.agent, workspace, intent.text, intent.source)
        question = Question(digest, self.agent, visible("\n".join(lines)))
        if intent.app and isinstance(effect, Spawn | Send):
            return replace(question, app=intent.app, source=intent.source, action=intent.action)
        return question
