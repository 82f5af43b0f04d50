"""`Call`: the one record of a conversation, whatever its source."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from agenttest_runtime.errors import Blame
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.record import Record, new_id, now

Speaker = Literal["caller", "agent"]

EndReason = Literal[
    "completed",  # the script ran out, or the simulated caller was done
    "caller_hangup",
    "agent_hangup",
    "handed_off",
    "max_turns",
    "max_duration",
    "idle_timeout",
    "voicemail",
    "busy",
    "no_answer",
    "not_connected",
    "dropped",
    "cancelled",
    "error",
    "unknown",
]


class Word(Record):
    text: str
    start_ms: int
    end_ms: int
    confidence: float | None = None


class Attachment(Record):
    """A file that went with a turn."""

    name: str
    media_type: str | None = None
    size: int | None = None
    path: str | None = None
    text: str | None = Field(default=None, description="The start of its content, where that is text.")


class Turn(Record):
    """One stretch of one side's words. Times count from the answer, and turns may overlap."""

    speaker: Speaker
    text: str
    start_ms: int | None = None
    end_ms: int | None = None
    kind: Literal["message", "greeting", "keypad", "interruption", "backchannel"] = "message"
    wait_ms: int | None = Field(default=None, description="For a reply: how long the caller waited for it.")
    intended: str | None = Field(default=None, description="What the speaker meant to say, where that is known.")
    doubtful: bool = Field(default=False, description="The text is a transcription that may be wrong.")
    words: list[Word] = []
    files: list[Attachment] = []


class ToolCall(Record):
    name: str
    arguments: dict[str, Any] = {}
    arguments_seen: bool = Field(default=True, description="False where only the tool's name was reported.")
    malformed: bool = Field(default=False, description="Its arguments were not a JSON object, so it was not run.")
    result: Any = None
    error: str | None = None
    mode: Literal["stubbed", "real", "built_in", "observed"] = Field(
        default="observed", description="`observed` is a call that a deployed agent made and reported."
    )
    turn: int = Field(default=0, description="How many turns came before it.")
    at_ms: int | None = None
    duration_ms: int | None = None


class KeyPress(Record):
    keys: str
    speaker: Speaker = "caller"
    delivery: Literal["sent", "captured", "ignored", "heard"] = "sent"
    turn: int = Field(default=0, description="How many turns came before it.")
    at_ms: int | None = None


class Span(Record):
    """One span of the agent's own trace."""

    name: str
    trace_id: str
    span_id: str
    parent_id: str | None = None
    start_ns: int
    end_ns: int
    attributes: dict[str, Any] = {}
    error: str | None = None


class Recording(Record):
    path: str = Field(description="Relative to the workspace, or absolute for a file that was analysed in place.")
    channels: int = 2
    agent_channel: int | None = Field(default=1, description="None where both sides share one channel.")
    sample_rate: int | None = None
    agent_chosen_by: str | None = Field(default=None, description="How the agent's side was told from the caller's.")


class LineDelay(Record):
    """What our own path added to each reply. It has already been taken out of every time and of the recording."""

    ms: int
    method: str


class Trouble(Record):
    """Why a conversation could not finish. It voids the call's checks."""

    blame: Blame
    reason: str


class Call(Record):
    id: str = Field(default_factory=lambda: new_id("call"))
    source: str = Field(default="test", description="`test`, or the file or platform that it was imported from.")
    external_id: str | None = Field(default=None, description="Its identity at the source, so it is imported once.")
    channel: Literal["chat", "audio"] = "chat"
    started_at: datetime = Field(default_factory=now)
    duration_ms: int | None = None
    connect_ms: int | None = Field(default=None, description="From dialling to the answer.")
    turns: list[Turn] = []
    tool_calls: list[ToolCall] = []
    tools_complete: bool = Field(default=False, description="Every tool call is known, so absence means something.")
    observed: list[Literal["disposition", "variables", "hangup"]] = Field(
        default=[], description="What the source reported directly, so that its absence is a fact without tool calls."
    )
    keypad: list[KeyPress] = []
    variables: dict[str, Any] = Field(default={}, description="The variables that the agent set.")
    disposition: str | None = None
    end_reason: EndReason = "unknown"
    end_detail: str | None = None
    trouble: Trouble | None = None
    touched_real: bool = Field(default=False, description="It dialled or called a tool for real, so is never repeated.")
    recording: Recording | None = None
    line_delay: LineDelay | None = None
    spans: list[Span] = []
    usage: Usage = Field(default_factory=Usage, description="Our model requests while the conversation was held.")
    metadata: dict[str, Any] = {}

    def said_by(self, speaker: Speaker) -> list[tuple[int, Turn]]:
        """One side's turns, each with its index."""
        return [(index, turn) for index, turn in enumerate(self.turns) if turn.speaker == speaker]
