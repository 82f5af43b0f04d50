"""A case is a test resolved for one run. A job is one attempt at it, and carries all that the attempt needs."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import Field

from agenttest_runtime.connections.base import Abilities, ConnectionSpec
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.base import Model
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.record import new_id
from agenttest_runtime.runs.observer import observers_of

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Runtime, Scope
    from agenttest_runtime.safety.secrets import Secrets


class Case(Model):
    agent_name: str
    bundle: Bundle
    test_id: str
    test: Test
    via: str
    variant: dict[str, str] = Field({}, description="What sets it apart from the test's other cases, such as a voice.")
    profile: dict[str, Any] = Field({}, description="The test profile's values.")
    attached: dict[str, Any] = Field({}, description="Other resolved definitions as JSON, under each resolver's key.")

    @property
    def agent(self) -> Agent:
        return self.bundle.agent

    @property
    def connection(self) -> ConnectionSpec:
        return self.agent.connection(self.via)

    @property
    def abilities(self) -> Abilities:
        can = self.connection.abilities(self)
        for observer in observers_of(self):
            can = observer.widen(can)
        return can

    @property
    def may_touch_real(self) -> bool:
        """Whether holding it twice could do something twice in the world."""
        real_tool = any(stub.call_for_real for stub in self.test.tools.values())
        return real_tool or self.connection.live_tools or self.abilities.dials

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in sorted(self.variant.items()))

    def snapshot(self) -> dict[str, Any]:
        """All but the bundle, which every case of a run shares and which is kept once."""
        return self.model_dump(mode="json", exclude_unset=True, exclude={"bundle"})


class Job(Model):
    run_id: str
    case: Case
    attempt: int = 1
    call_id: str = Field(default_factory=lambda: new_id("call"))
    tries: int = Field(1, description="More than 1 after a worker died while it had this job.")


@dataclass
class Attempt:
    """What a connection and a caller are given."""

    case: Case
    scope: Scope
    call: Call = field(default_factory=Call)
    run_id: str | None = None
    number: int = 1
    more_values: dict[str, Any] = field(default_factory=dict)
    """Placeholders that observers add."""
    secrets: Secrets | None = None
    """Set by a connection that has learnt secrets of its own, such as a login's token."""

    @property
    def runtime(self) -> Runtime:
        return self.scope.runtime

    @property
    def conversation_id(self) -> str:
        """The call's id. A conversation that is held again gets another, so that the agent starts afresh."""
        again = self.call.metadata.get("simulation")
        return f"{self.call.id}-{again}" if again else self.call.id

    def values(self) -> dict[str, Any]:
        """What the placeholders of prompts and requests can name."""
        test = self.case.test
        number = test.caller.number or ""
        return {
            "conversation_id": self.conversation_id,
            "caller_number": number,
            "sys.telephony.ani": number,
            "vars": dict(test.variables),
            **{f"vars.{name}": "" for name in self.case.agent.variables},
            **{f"vars.{name}": value for name, value in test.variables.items()},
            **{f"profile.{name}": value for name, value in self.case.profile.items()},
            **self.more_values,
        }
