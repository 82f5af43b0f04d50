"""A persona: a kind of caller, which any test or suite can use."""

from pydantic import Field

from agenttest_runtime.definitions.base import KINDS, Definition
from agenttest_runtime.definitions.caller import NoiseName, ResponseDelay, VoiceName


@KINDS.register("persona")
class Persona(Definition):
    """A kind of caller: who they are, how they behave, and how they sound."""

    folder = "personas"

    name: str | None = Field(None, max_length=120)
    description: str | None = Field(None, max_length=4000, description="Who they are. A simulated caller plays this.")
    instructions: str | None = Field(None, max_length=4000, description="How a simulated caller should behave.")
    voice: VoiceName = None
    noise: NoiseName = None
    response_delay: ResponseDelay = None
