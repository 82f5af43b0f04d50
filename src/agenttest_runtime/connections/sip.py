"""The `sip` connection: a real phone call through LiveKit SIP, placed by us or by the agent."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from agenttest_runtime.connections.base import CONNECTIONS, Abilities
from agenttest_runtime.definitions.base import Model, matching
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.errors import AgentTestError, needs_extra
from agenttest_runtime.livekit_caller.settings import livekit_host, livekit_problems
from agenttest_runtime.safety.dialling import HOST, Target, permit_answering, permit_dialling, read_target
from agenttest_runtime.templates import Values, render_header, render_text
from agenttest_runtime.voice.line import Line
from agenttest_runtime.voice.spec import AudioSpec

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Attempt, Case
    from agenttest_runtime.runtime import Runtime, Scope

Address = Annotated[str, matching(HOST, "is not a trunk's address. Write it like sip.example:5060")]
StoredId = Annotated[str, matching(r"ST_\w+", "is not a stored trunk's id. Write it like ST_abc123, or give `address`")]
CallerId = Annotated[str, matching(r"\+?[\w.-]{1,64}", "is not a number. Write it like +15555550199")]
HeaderName = Annotated[str, matching(r"(?i)X-[A-Z0-9-]{1,60}", "is not a custom header. Name it like X-Call-Id")]


class Trunk(Model):
    """The way between LiveKit and the phone network. Text alone is short for `id`."""

    id: StoredId | None = Field(None, description="A trunk that is stored in LiveKit.")
    address: Address | None = Field(None, description="The carrier's host, through which a number is dialled.")
    from_: CallerId | None = Field(
        None, alias="from", description="The number that we call from, or the only one whose calls we answer."
    )
    username: str | None = None
    password: str | None = Field(None, description="Write it as {{secret.NAME}}.")
    transport: Literal["auto", "udp", "tcp", "tls"] = "auto"

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        return {"id": data} if isinstance(data, str) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        described = handler(schema)
        handler.resolve_ref_schema(described)["type"] = ["string", "object"]
        return described

    @model_validator(mode="after")
    def _stored_or_described(self) -> Self:
        if self.id and self.model_fields_set - {"id", "from_"}:
            raise ValueError("A stored trunk has its own address, login and transport. Give only `id` and `from`")
        return self


@CONNECTIONS.register("sip")
class SipSpec(AudioSpec):
    """An agent on the telephone. We call it, or with `direction: outbound` it calls us."""

    number: str = Field(
        max_length=400, description="A number or a SIP URI: the agent's, or for an outbound agent, the one it dials."
    )
    trunk: Trunk = Field(default_factory=Trunk)
    codec: Literal["g711", "g722"] = Field("g711", description="G.711 is what a phone network carries.")
    headers: dict[HeaderName, str] = Field({}, description="Sent with our INVITE. They take {{conversation_id}}.")
    ring_timeout: float = Field(30, ge=1, le=75, description="Seconds that we let the agent's phone ring.")
    calls_per_second: float = Field(1, gt=0, le=100, description="The fastest that calls are placed or triggered.")
    trigger: HttpRequest | None = Field(None, description="Makes an outbound agent call. It takes {{number}}.")
    call_timeout: float = Field(60, ge=1, le=3600, description="Seconds that we wait for an outbound agent's call.")

    @model_validator(mode="after")
    def _suits_its_direction(self) -> Self:
        if self.direction == "outbound":
            if self.trunk.address or self.headers:
                raise ValueError("trunk.address and headers are for calls that we place. Remove them, or `direction`")
        elif self.trigger:
            raise ValueError("A trigger makes the agent call us. Add `direction: outbound`")
        elif self.number.lower().startswith("sip:") and (self.trunk.id or self.trunk.address):
            raise ValueError("A SIP URI names its own host. Remove the trunk's id or address")
        elif self.number.startswith("+") and not (self.trunk.id or self.trunk.address):
            raise ValueError("A number is dialled through a trunk. Add `trunk`, with an address or a stored id")
        return self

    def abilities(self, case: Case) -> Abilities:
        return replace(super().abilities(case), dials=True)

    def destination(self) -> str:
        if self.direction == "outbound":
            asked = f", which we ask for at {self.trigger.url}" if self.trigger else ""
            return f"{self.number} (the agent's calls to us{asked})"
        way = self.trunk.id or self.trunk.address
        return f"{self.number} through {way}" if way else self.number

    async def problems(self, case: Case, scope: Scope) -> list[str]:
        from agenttest_runtime.runs.job import Attempt

        return self.obstacles(scope.runtime, Attempt(case, scope).values()) or await super().problems(case, scope)

    def obstacles(self, runtime: Runtime, values: Values) -> list[str]:
        """What stops any call on this connection, as far as can be told without asking LiveKit."""
        try:
            target = self.target(runtime, values)
            if not livekit_problems():
                self.login(runtime, target)
        except AgentTestError as error:
            return [str(error), *livekit_problems()]
        return livekit_problems()

    def target(self, runtime: Runtime, values: Values) -> Target:
        """What is dialled, provided that agenttest.toml allows it."""
        allow = runtime.workspace.config.allow
        if self.direction == "outbound":
            target = read_target(render_text(self.number, {"conversation_id": values["conversation_id"]}))
            permit_answering(target, allow)
        else:
            target = read_target(self.number)
            permit_dialling(target, self.trunk.id or self.trunk.address, allow)
        return target

    def login(self, runtime: Runtime, target: Target) -> tuple[str, str]:
        """The trunk's username and password."""
        login = self.filled(runtime, target, {"user": self.trunk.username or "", "word": self.trunk.password or ""}, {})
        return login["user"], login["word"]

    def filled(self, runtime: Runtime, target: Target, texts: dict[str, str], values: Values) -> dict[str, str]:
        """Texts for the far end, with their placeholders filled. Their secrets must be allowed to go there."""
        far_end = target.host or self.trunk.address or self.trunk.id or ""
        host = livekit_host() if self.direction == "outbound" else far_end.rpartition(":")[0] or far_end
        secrets = runtime.secrets.values_for(texts)
        for name in secrets:
            runtime.secrets.permit(name, host)
        return {name: render_header(text, {**values, **secrets}) for name, text in texts.items()}

    def line(self, attempt: Attempt) -> Line:
        with needs_extra("voice"):
            from agenttest_runtime.livekit_caller.answering import AnsweringLine
            from agenttest_runtime.livekit_caller.dialling import DiallingLine
        kind = AnsweringLine if self.direction == "outbound" else DiallingLine
        return kind(self, attempt.scope, attempt.call, attempt.values(), attempt.case.test.caller.max_duration)
