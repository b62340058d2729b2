"""The judge of effects. It says what origin and policy allow, and does and remembers nothing."""

from pathlib import Path
from typing import NamedTuple

from string_runtime.trust.effects import Connect, Effect, Intent, Spawn
from string_runtime.trust.network import judge_connection
from string_runtime.trust.origin import CALLER, Origin
from string_runtime.trust.policy import ALLOWED, Clearance, Policy, Verdict, only_reads
from string_runtime.trust.remote import check_remote
from string_runtime.trust.sandbox import Sandbox, plan_sandbox


class Guard(NamedTuple):
    """Judges the effects of the command that `intent` describes. Without a policy, only origins
    count."""

    policy: Policy | None = None
    intent: Intent = Intent()

    def judge(self, effect: Effect, origin: Origin = CALLER) -> Verdict:
        """The policy's verdict. Raises if a document from `origin` may never cause `effect`.

        A path or address that the caller typed has the origin `CALLER`, whichever document uses it.
        """
        if not origin.local:
            check_remote(effect, origin)
        if self.policy is None:
            return ALLOWED
        if isinstance(effect, Connect):
            return judge_connection(self.policy, effect, self.intent)
        return self.policy.judge(effect, self.intent)

    def only_reads(self, effect: Effect) -> bool:
        if self.policy is None:
            return only_reads(effect, self.intent)
        return self.policy.only_reads(effect, self.intent)

    def clearance(self, top: Path) -> Clearance:
        """For a walk of many files, since one verdict takes longer than reading one file."""
        if self.policy is None:
            return lambda name: True
        return self.policy.clearance(top, self.intent)

    def sandbox(self, effect: Spawn | None = None, *, is_approved: bool = False) -> Sandbox | None:
        """How a program is to be confined, if it is."""
        if self.policy and self.policy.sandbox:
            kept = self.policy.kept_from(effect, self.intent, is_approved) if effect else []
            return plan_sandbox(self.policy, self.intent, kept)
        return None
