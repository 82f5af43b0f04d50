"""What is missing on this machine for models and for each kind of call."""

import asyncio
from collections.abc import Coroutine
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.errors import AgentTestError, needs_extra
from agenttest_runtime.livekit_caller.settings import livekit_host, livekit_problems
from agenttest_runtime.llm.gateway import Role
from agenttest_runtime.record import Record
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.safety.approvals import Need
from agenttest_sdk.operation import REACHES_OUT, Operations, operation

if TYPE_CHECKING:
    from agenttest_runtime.connections.base import ConnectionSpec
    from agenttest_runtime.connections.sip import SipSpec

_TOLERANCE_MS = 40
_ROLES: dict[Role, str] = {
    "judge": "criteria wait as incomplete",
    "caller": "only scripted callers run",
    "agent": "an agent's prompt runs only if it names a model",
    "author": "tests are not generated",
}
_VOICE_LIBRARIES = ("numpy", "soxr", "av", "onnxruntime", "faster_whisper", "piper", "aiohttp", "livekit.rtc")


class Readiness(Record):
    name: str
    ready: bool
    needed: bool = Field(description="This workspace's settings or agents use it.")
    detail: str


class Diagnosis(Record):
    status: Literal["passed", "failed"] = Field(description="`failed` if something that is needed is not ready.")
    checks: list[Readiness]


class DoctorOperations(Operations):
    @operation(REACHES_OUT, "voice")
    async def doctor(
        self,
        check_delay: Annotated[
            str | None, Field(description="host:port of LiveKit's own SIP service, to call ourselves through it.")
        ] = None,
    ) -> Diagnosis:
        """Say what is missing for models and for stream, room and SIP calls. Only `check_delay` places a call."""
        if check_delay:
            need = Need("dial", f"Place one call to ourselves at {check_delay}.")
            await self._require_approval("Check the line's delay", [need], check_delay)
        checks = [await _examine("workspace", _check_workspace(self.runtime), needed=self.workspace.exists)]
        if self.workspace.exists and not checks[0].ready:
            return Diagnosis(status="failed", checks=checks)
        for role in _ROLES:
            needed = getattr(self.workspace.config.models, role) is not None
            checks.append(await _examine(f"{role} model", _check_model(self.runtime, role), needed=needed))

        connections: dict[str, ConnectionSpec] = {}
        for agent in self.workspace.agents() if self.workspace.exists else ():
            try:
                described = self.workspace.read(Agent, agent).connections
            except AgentTestError as error:
                checks.append(Readiness(name=agent, ready=False, needed=True, detail=str(error)))
            else:
                connections |= {f"{agent} via {name}": spec for name, spec in described.items()}
        used = {spec.type for spec in connections.values()}
        stream = await _examine("stream calls", _check_speech(self.runtime), needed="stream" in used)
        room = await _examine("room calls", _check_rooms(), needed="room" in used, after=stream)
        sip = await _examine("sip calls", _check_sip(self.runtime), needed="sip" in used, after=room)
        checks += [stream, room, sip]

        from agenttest_runtime.connections.sip import SipSpec

        for name, spec in connections.items():
            if isinstance(spec, SipSpec):
                checks.append(
                    await _examine(name, _check_connection(self.runtime, spec, ask_livekit=sip.ready), needed=True)
                )
        if check_delay:
            checks.append(
                await _examine("line delay", _check_delay(self.runtime, check_delay), needed=True, after=room)
            )
        failed = any(check.needed and not check.ready for check in checks)
        return Diagnosis(status="failed" if failed else "passed", checks=checks)


async def _check_workspace(runtime: Runtime) -> str:
    runtime.workspace.require()
    return str(runtime.workspace.root)


async def _check_model(runtime: Runtime, role: Role) -> str:
    if not (name := runtime.models.name_for(role)):
        raise AgentTestError(f"None, so {_ROLES[role]}. Set ANTHROPIC_API_KEY, or [models] {role}.")
    runtime.models.require(name)
    return f"{name}. It was not asked anything."


async def _check_speech(runtime: Runtime) -> str:
    with needs_extra("voice"):
        for library in _VOICE_LIBRARIES:
            if not find_spec(library):
                raise ModuleNotFoundError(name=library)
    from agenttest_runtime.speech.voices import find_voice, require_installed

    settings = runtime.workspace.config.speech
    voice, stt = find_voice(None, settings), settings.stt or "whisper"
    for provider in (voice.provider, stt.partition(":")[0]):
        require_installed(provider)
    return f"The caller speaks with {voice.provider} and listens with {stt}. Local models are fetched on first use."


async def _check_sip(runtime: Runtime) -> str:
    from agenttest_runtime.livekit_caller.health import stored_trunks

    await stored_trunks()
    allow = runtime.workspace.config.allow
    if not (allow.sip or allow.numbers):
        raise AgentTestError("Nothing may be dialled. List it under [allow] numbers and sip in agenttest.toml.")
    return "LiveKit has SIP turned on. Only a call shows that its SIP service runs: try --check-delay."


async def _check_connection(runtime: Runtime, spec: SipSpec, *, ask_livekit: bool) -> str:
    if obstacles := spec.obstacles(runtime, {"conversation_id": "call"}):
        raise AgentTestError(obstacles[0])
    if spec.trunk.id and ask_livekit:
        from agenttest_runtime.livekit_caller.health import stored_trunks

        if spec.trunk.id not in (await stored_trunks())[spec.direction]:
            kind = "outbound" if spec.direction == "inbound" else "inbound"
            raise AgentTestError(f"LiveKit has no {kind} trunk {spec.trunk.id}. Correct the connection's `trunk`.")
    return f"{spec.destination()} is allowed."


async def _check_delay(runtime: Runtime, address: str) -> str:
    from agenttest_runtime.livekit_caller.health import measure_delay

    async with runtime.scope() as scope:
        measured, corrected = await measure_delay(scope, address)
    found = f"The line added {measured} ms, and {corrected} ms would be taken out."
    if abs(measured - corrected) > _TOLERANCE_MS:
        raise AgentTestError(f"{found} Waits will be off by the difference. Try again with the machine idle.")
    return found


async def _check_rooms() -> str:
    if problems := livekit_problems():
        raise AgentTestError(problems[0])
    health = await asyncio.to_thread(import_module, "agenttest_runtime.livekit_caller.health")
    await health.check_rooms()
    return f"LiveKit at {livekit_host()} accepts our key."


async def _examine(
    name: str, check: Coroutine[Any, Any, str], *, needed: bool, after: Readiness | None = None
) -> Readiness:
    if after and not after.ready:
        check.close()
        return Readiness(name=name, ready=False, needed=needed, detail=after.detail)
    try:
        return Readiness(name=name, ready=True, needed=needed, detail=await check)
    except AgentTestError as error:
        return Readiness(name=name, ready=False, needed=needed, detail=str(error))
