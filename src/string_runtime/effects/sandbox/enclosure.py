"""One program in the sandbox, with all that it starts."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from string_runtime.effects.gate import Gate
from string_runtime.effects.sandbox import proxy
from string_runtime.effects.sandbox.obstacles import file_obstacles, network_obstacles
from string_runtime.effects.sandbox.port import ProxyPort, Streams
from string_runtime.errors import LoadError, StringError
from string_runtime.trust.effects import Connect
from string_runtime.trust.network import LOOPBACK, UNLISTED, Network
from string_runtime.trust.sandbox import Sandbox

_NAMED = 3
_MOST_KEPT = 100
_NO_RULE = "no `host` rule of the user's policy allows that."


class Enclosure:
    """A shell or a server outlives a command, so its connections are judged as the latest one's.

    `env` may name a proxy, which allowed connections then go through unjudged. So it must be the
    user's own environment, without any value that an app or an agent has set.
    """

    def __init__(self, sandbox: Sandbox, gate: Gate, env: Mapping[str, str]) -> None:
        self._sandbox = sandbox
        self._env = env
        self._port: ProxyPort | None = None
        self._blocked: dict[Connect, str] = {}
        self._unreachable: dict[Connect, str] = {}
        self._counted: Counter[str] = Counter()
        self.work_for(gate)

    def start(self, program_env: Mapping[str, str], *options: str) -> Sequence[str]:
        """What goes before the program's command line. `options` are further ones of bubblewrap."""
        sandbox = self._sandbox
        options += tuple(sandbox.cache_options(program_env))
        cache = Path(sandbox.cache)
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        if sandbox.network is Network.SHARED:
            return (*sandbox.words, *options, "--")
        self._port = ProxyPort(cache.parent, sandbox.network, self._serve)
        self._counted = Counter()
        return (*sandbox.words, *options, *self._port.mount, "--", *self._port.launcher)

    def release(self) -> None:
        """The program has ended, or did not start."""
        if self._port:
            self._port.release()

    def work_for(self, gate: Gate) -> None:
        """A command begins, whose reply is to say what the sandbox keeps from the program."""
        self._gate = gate
        self._asking = asyncio.Lock()
        self._unapproved: dict[Connect, str] = {}
        self._counted = self._port.counts() if self._port else Counter()
        gate.record.obstacles[self] = lambda said, failed: self._obstacles(gate, said, failed)

    def _obstacles(self, gate: Gate, said: str, failed: bool) -> list[str]:
        if self._gate is gate and gate.person:
            # The command is over, so nobody is there to be asked about its jobs.
            self._gate = gate._replace(person=gate.person._replace(ask=None))
        notices = [*_grouped("The sandbox blocked", self._blocked)]
        notices += _grouped("Could not reach", self._unreachable)
        self._blocked, self._unreachable = {}, {}
        if self._port and not notices:
            notices += network_obstacles(self._port.counts() - self._counted, said, failed)
        return [*notices, *file_obstacles(self._sandbox, gate.guard.intent.text, said, failed)]

    async def _serve(self, streams: Streams) -> None:
        await proxy.serve(streams, self._reach)

    async def _reach(self, host: Connect, is_tunnel: bool) -> proxy.Onward:
        assert self._port
        if own := await self._port.reach_own(host.host, host.port):
            # It was only waiting for its own server to start.
            self._blocked.pop(host, None)
            self._unreachable.pop(host, None)
            return proxy.Onward(own)
        if why := await self._objection(host):
            _keep(self._blocked, host, why)
            # Whoever waits for a server of their own would take any answer for that server's.
            is_silent = host.host in LOOPBACK and not is_tunnel
            raise proxy.TurnedAway("" if is_silent else f"The sandbox blocked {host.address}.")
        try:
            route = await proxy.dial(host, is_tunnel, self._env)
        except (OSError, ValueError, LoadError) as error:
            _keep(self._unreachable, host, f"{_cause(error).rstrip('.')}.")
            raise proxy.TurnedAway from None
        self._unreachable.pop(host, None)
        return route

    async def _objection(self, host: Connect) -> str:
        """Why the host may not be reached, if it may not. A command asks once about each."""
        gate, unapproved = self._gate, self._unapproved
        if gate.allows(host):
            return ""
        verdict = gate.guard.judge(host)
        if verdict.decision == "deny":
            gate.record.decision, gate.record.rule = "denied", verdict.by
            return _NO_RULE if verdict == UNLISTED else f"denied by {verdict.by}."
        async with self._asking:
            try:
                if host not in unapproved:
                    await gate.check(host)
            except StringError as error:
                unapproved[host] = error.message.removeprefix("Not run: ")
        return unapproved.get(host, "")


def _keep(causes: dict[Connect, str], host: Connect, why: str) -> None:
    if len(causes) < _MOST_KEPT:
        causes[host] = why


def _grouped(opening: str, causes: Mapping[Connect, str]) -> Iterator[str]:
    """A sentence for each cause."""
    by_cause: dict[str, list[str]] = {}
    for host, why in causes.items():
        by_cause.setdefault(why, []).append(host.address)
    for why, hosts in list(by_cause.items())[:_NAMED]:
        others = " and others" if len(hosts) > _NAMED else ""
        yield f"{opening} {', '.join(hosts[:_NAMED])}{others}: {why}"


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    if isinstance(error, ValueError):
        return "the proxy that the environment names is no valid URL"
    return getattr(error, "strerror", None) or str(error)
