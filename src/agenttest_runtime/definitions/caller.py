"""Who calls in a test: a script, a simulated person, or both, and what the agent knows of them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, GetJsonSchemaHandler, SerializerFunctionWrapHandler, model_serializer, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from agenttest_runtime.definitions.base import Model, Name, NotBlank, matching

MAX_STEPS = 200

_FROM_PROFILE = r"|.{0,100}\{\{\s*profile\..{1,200}"  # checked again once the profile has filled it

Keys = Annotated[
    str, matching(r"[0-9*#]{1,32}" + _FROM_PROFILE, "is not a keypad entry. Use up to 32 of 0-9, * and #, in quotes")
]
PhoneNumber = Annotated[
    str, matching(r"\+[1-9][0-9]{1,14}" + _FROM_PROFILE, "is not an E.164 number. Write it like +15555550123")
]
Line = Annotated[str, Field(max_length=4000), NotBlank]
ResponseDelay = Annotated[
    float | None, Field(ge=0.5, le=5, description="On audio: seconds from the agent's last word to the caller's first.")
]
VoiceName = Annotated[
    Annotated[str, Field(max_length=200)] | None, Field(description="On audio: such as linda-scottish-fast.")
]
NoiseName = Annotated[
    Annotated[str, Field(max_length=500)] | None,
    Field(description="On audio: a preset or a file, and a ratio in dB, such as cafe@10."),
]
Note = Annotated[str, Field(max_length=2000)]

StepKind = Literal["say", "keypad", "interrupt", "backchannel", "silence", "play", "hang_up"]
_KINDS: tuple[StepKind, ...] = ("say", "keypad", "interrupt", "backchannel", "silence", "play", "hang_up")


class Step(Model):
    """One thing that the caller does. Text alone is short for `say`."""

    say: Line | None = None
    keypad: Keys | None = None
    interrupt: Line | None = Field(None, description="Say this over the agent's next reply. Needs audio.")
    backchannel: Line | None = Field(None, description="An 'mm-hm' over the agent's next reply. Needs audio.")
    silence: float | None = Field(None, gt=0, le=600, description="Say nothing for these seconds. Needs audio.")
    play: str | None = Field(None, description="Play this audio file. In chat, its transcript is sent.")
    hang_up: bool | None = None
    after: float = Field(1, ge=0, le=120, description="Seconds into the agent's reply, for interrupt and backchannel.")
    transcript: Line | None = Field(None, description="What is said in the file that `play` names.")
    files: list[str] = Field([], max_length=10, description="Files to upload with `say`.")

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        return {"say": data} if isinstance(data, str | int | float) else data

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError(f"A step is text, or exactly one of {', '.join(_KINDS)}. Put keys with # or * in quotes")
        if (self.play is None) != (self.transcript is None):
            raise ValueError("play and transcript go together. Give both")
        if "after" in self.model_fields_set and not self.overlaps:
            raise ValueError("after goes only with interrupt or backchannel")
        if self.files and not self.say:
            raise ValueError("files go only with say")
        return self

    @model_serializer(mode="wrap")
    def _as_shorthand(self, serialize: SerializerFunctionWrapHandler) -> Any:
        return self.say if self.say and not self.files else serialize(self)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        described = handler(schema)
        handler.resolve_ref_schema(described)["type"] = ["string", "number", "object"]
        return described

    @property
    def kind(self) -> StepKind:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def text(self) -> str:
        """The words that the caller says in this step."""
        return self.say or self.interrupt or self.backchannel or self.transcript or ""

    @property
    def overlaps(self) -> bool:
        return bool(self.interrupt or self.backchannel)


class Memory(Model):
    """What the agent remembers of a returning caller."""

    prior_calls: int = Field(1, ge=1, le=10_000)
    synopsis: Note | None = Field(None, description="Read at the warm depth.")
    summary: Note | None = Field(None, description="Read at the light and continuity depths.")
    open_items: Note | None = Field(None, description="Read at the continuity depth.")


class CallerSpec(Model):
    script: list[Step] = Field([], max_length=MAX_STEPS)
    persona: str | None = Field(
        None, max_length=4000, description="Who the caller is and what they know, or a persona's id."
    )
    goal: Annotated[str, Field(max_length=1000), NotBlank] | None = Field(
        None, description="With a goal, a simulated caller takes over where the script ends."
    )
    instructions: str | None = Field(None, max_length=4000, description="How the simulated caller should behave.")
    max_turns: int = Field(20, ge=1, le=200, description="The most turns that the simulated caller takes.")
    max_duration: float = Field(600, gt=0, le=7200, description="Seconds that the conversation may last.")
    voice: VoiceName = None
    noise: NoiseName = None
    response_delay: ResponseDelay = None
    number: PhoneNumber | None = None
    contact: dict[Name, Annotated[str, Field(max_length=500)]] | None = Field(
        None, max_length=50, description="The contact that the agent finds for the number. {} is a first-time caller."
    )
    memory: Memory | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.script and not self.goal:
            raise ValueError("A caller needs a script, a goal, or both")
        if self.number is None and (self.contact is not None or self.memory is not None):
            raise ValueError("A contact and a memory belong to a phone number. Add caller.number")
        if any(step.hang_up for step in self.script[: None if self.goal else -1]):
            raise ValueError("Nothing can follow hang_up. Make it the last step, with no goal")
        return self
