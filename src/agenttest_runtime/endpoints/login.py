"""The login that a run's conversations share. It is made once, and again when it runs out or is refused."""

import asyncio
import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from http.cookiejar import Cookie
from typing import TYPE_CHECKING, Any

from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.endpoints.answers import Answer
from agenttest_runtime.endpoints.profile import LoginRequest
from agenttest_runtime.endpoints.sending import Log, Sender, credentials_in, find_values, require_values
from agenttest_runtime.errors import Fault
from agenttest_runtime.safety.network import Client

if TYPE_CHECKING:
    from agenttest_runtime.connections.http import HttpSpec
    from agenttest_runtime.runtime import Runtime, Scope

RENEWED_AT = 0.9  # of its lifetime


@dataclass
class Grant:
    """What a login gave."""

    values: dict[str, Any] = field(default_factory=dict)
    credentials: dict[str, str] = field(default_factory=dict)
    cookies: list[Cookie] = field(default_factory=list)
    good_until: float = math.inf


class Login:
    def __init__(self, spec: HttpSpec, values: dict[str, Any], runtime: Runtime) -> None:
        self._spec, self._values, self._runtime = spec, values, runtime
        self._grant: Grant | None = None
        self._failure: tuple[Fault, float] | None = None
        self._one_at_a_time = asyncio.Lock()

    @classmethod
    async def shared(cls, spec: HttpSpec, values: dict[str, Any], scope: Scope) -> Login:
        """Conversations share a login unless it names a value in which they differ, such as {{profile.user}}."""
        named = {name for step in spec.login for name in step.placeholders}
        used = {name: value for name, value in values.items() if name in named}
        key = content_hash([[step.dump() for step in spec.login], used])
        return await scope.shared.get(("login", key), lambda: nullcontext(cls(spec, values, scope.runtime)))

    async def grant(self, log: Log | None, refused: Grant | None = None) -> Grant:
        """A grant that is still good. Those who were refused with the same one share its replacement."""
        asked_at = time.monotonic()
        async with self._one_at_a_time:
            if self._grant and self._grant is not refused and asked_at < self._grant.good_until:
                return self._grant
            # Wrong credentials are tried once a run, which keeps the account from being locked.
            if self._failure and (self._failure[0].blame == "test" or asked_at < self._failure[1]):
                raise Fault(self._failure[0].blame, str(self._failure[0]))
            try:
                self._grant = await self._log_in(log)
            except Fault as fault:
                self._failure = Fault(fault.blame, f"The login failed. {fault}"), time.monotonic()
                raise self._failure[0] from None
            return self._grant

    async def _log_in(self, log: Log | None) -> Grant:
        client, grant = self._runtime.network.client(), Grant()
        try:
            for step in self._spec.login:
                request = client.build(step, self._values | grant.values)
                answer = await Sender(client, self._spec.retry, log).send("login", request, step.timeout)
                client.standing_secrets.update(request.extensions["secrets"])
                found = require_values("login", answer, step.extract, client)
                grant.values |= found
                grant.credentials |= credentials_in(found, step.extract, self._spec.headers)
                grant.cookies = list(client.http.cookies.jar)
                grant.credentials |= {c.name: c.value for c in grant.cookies if c.value and len(c.value) >= 16}
                for name, value in grant.credentials.items():
                    client.hide(value, name)
                grant.good_until = min(grant.good_until, answer.sent_at + RENEWED_AT * _lifetime(step, answer, client))
        finally:
            await client.aclose()
        return grant


def _lifetime(step: LoginRequest, answer: Answer, client: Client) -> float:
    if isinstance(step.expires_in, float):
        return step.expires_in
    found = find_values(answer, {"seconds": step.expires_in or "$.expires_in"}, client)
    try:
        return float(found["seconds"])
    except KeyError, TypeError, ValueError:
        if step.expires_in:
            raise Fault("test", f"Its answer has no number at {step.expires_in}. Correct `expires_in`.") from None
        return math.inf
