"""What a metric is, and how one is declared."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast, get_type_hints

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import NotFoundError
from agenttest_runtime.grading.results import Evidence, MetricResult, Outcome
from agenttest_runtime.metrics.targets import Bands, Target, Value
from agenttest_runtime.registry import Registry
from agenttest_runtime.store.recordings import local_file

Family = Literal["Speed", "Voice", "Conversation", "Accuracy", "Outcome", "Safety", "Trace", "Custom"]
Need = Literal["audio", "text", "trace"]
_INITIALS = ("ai", "llm", "tts", "stt", "pii")


@dataclass
class Expected:
    """What a call is held to. A call from production may have none of it."""

    instructions: str | None = None
    steps: Sequence[str] = ()
    criteria: Sequence[str] = ()
    goal: str | None = None
    expects_transfer: bool = False
    profile: dict[str, Any] = field(default_factory=dict)


@dataclass
class Subject:
    """What a metric is given: one call, and the work that its metrics share."""

    call: Call
    expected: Expected = field(default_factory=Expected)
    workspace: Workspace | None = None
    made: dict[Callable[[Subject], Any], Any] = field(default_factory=dict)
    """What `shared` has made, by its maker. Put here what is already known."""
    results: dict[str, MetricResult] = field(default_factory=dict)
    """The metrics that have been made so far."""
    outcomes: Sequence[Outcome] = ()

    def shared[T](self, make: Callable[[Subject], T]) -> T:
        """`make(self)`, worked out at most once for the call. If it raises, it raises for every metric."""
        if make not in self.made:
            try:
                self.made[make] = make(self)
            except Exception as error:
                self.made[make] = error
        if isinstance(made := self.made[make], Exception):
            raise made
        return cast(T, made)

    @property
    def recording_file(self) -> Path:
        if self.call.recording is None:
            raise NotFoundError("The call has no recording.")
        return local_file(self.workspace or Workspace(Path.cwd()), self.call.recording)


@dataclass
class Measured:
    value: Value
    reason: str = ""
    evidence: Sequence[Evidence] = ()
    details: dict[str, Any] = field(default_factory=dict)
    method: str | None = None
    """How it was measured this time, where that is not the metric's usual way."""
    target: Target | None = None
    """A target that follows from the call or the parameters. One that the user set still wins."""


@dataclass
class Unscored:
    """There is no value. `applies` means that there should have been one, so a gate on it is incomplete."""

    reason: str
    applies: bool = False
    by_judge: bool = False
    """The judge is why, though this metric does not ask it."""


@dataclass
class Question:
    """What the judge is asked about a call, where code cannot settle a metric."""

    text: str
    form: str
    """The answers that it may give, in words."""
    read: Callable[[str], Measured | None]
    """The value of an answer, or None if it is not one of those."""
    catches: Value | None = None
    """For a metric that looks for faults: the value that finds none. Any other must quote the agent."""
    listens: bool = False
    """It is about tone of voice, so goes to a model that takes audio where there is one."""
    unaided: Measured | None = None
    """What code alone can say, where there is no judge."""
    choices: tuple[str, ...] = ()
    """Every answer that it may give, if they can be listed."""

    @property
    def wording(self) -> str:
        return f"{self.text}\nAnswer: {self.form}."


Finding = Measured | Unscored | Question


@dataclass(frozen=True)
class Metric:
    id: str
    measure: Callable[..., Finding]
    description: str
    family: Family = "Custom"
    unit: str | None = None
    kind: Literal["number", "yes_no", "label"] = "number"
    needs: tuple[Need, ...] = ()
    target: Target | None = None
    bands: Bands = field(default_factory=dict)
    method: str = ""
    not_applicable: str = ""
    in_chat: bool = False
    in_default_gate: bool = False
    taste: bool = False
    judged: bool = False
    on_request: bool = False
    scale: tuple[float, float] | None = None
    late: bool = False
    version: str | None = None
    name: str | None = None
    labels: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        words = [word.upper() if word in _INITIALS else word for word in self.id.split("_")]
        return self.name or " ".join([words[0][:1].upper() + words[0][1:], *words[1:]])

    @property
    def ours(self) -> bool:
        """Other people's metrics are in no group, and are made only when they are named."""
        return self.measure.__module__.startswith(f"{__package__}.")

    @property
    def better(self) -> Literal["higher", "lower"] | None:
        """None where neither is: a label, or a value that should lie in a range."""
        ends = self.target or next(iter(self.bands.values()), Target())
        if (self.scale and ends.max is None) or ends.one_of == (True,):
            return "higher"
        if ends.min is None and ends.max is None:
            return "lower" if self.unit == "ms" else None
        return "lower" if ends.min is None else "higher" if ends.max is None else None

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """Other annotations may name types that were imported only for a type checker."""
        hints = get_type_hints(self.measure, include_extras=True, format=Format.FORWARDREF)
        found = inspect.signature(self.measure, annotation_format=Format.FORWARDREF).parameters.values()
        named = (each for each in found if each.kind is each.KEYWORD_ONLY)
        return {each.name: each.replace(annotation=hints.get(each.name, Any)) for each in named}


METRICS: Registry[Metric] = Registry("metric", "agenttest_runtime.metrics.families", "agenttest.metrics")


def metric[Measure: Callable[..., Finding]](
    family: Family = "Custom",
    *,
    unit: str | None = None,
    kind: Literal["number", "yes_no", "label"] = "number",
    needs: tuple[Need, ...] = (),
    target: Target | None = None,
    bands: Bands | None = None,
    method: str = "",
    not_applicable: str = "",
    in_chat: bool = False,
    in_default_gate: bool = False,
    taste: bool = False,
    judged: bool = False,
    on_request: bool = False,
    scale: tuple[float, float] | None = None,
    late: bool = False,
    labels: Iterable[str] = (),
) -> Callable[[Measure], Measure]:
    """Declare `def id(subject, *, parameter=default)` as a metric. Its docstring describes it in the catalogue.

    needs: it is called only for a call that has these.
    not_applicable: for the catalogue, when else it has no value.
    in_chat: every chat call of a run gets it, so it must cost only microseconds there.
    in_default_gate: `gate: default` selects it.
    taste: missing its target fails an analysed call only when it is gated.
    judged: it may return a `Question`, which is put to the judge only when the metric is asked for.
    on_request: it is made only when it is asked for.
    scale: its worst and best values, from which its score of 0 to 1 follows.
    late: it is made last, from the subject's `results` and `outcomes`.
    labels: every value that a label can have, so that a target with any other is refused.
    """

    def declare(measure: Measure) -> Measure:
        name, description = measure.__name__, " ".join((measure.__doc__ or "").split())
        flags = in_chat, in_default_gate, taste, judged, on_request
        METRICS.register(name)(
            Metric(
                name, measure, description, family, unit, kind, needs, target, bands or {}, method, not_applicable,
                *flags, scale, late, labels=tuple(labels),
            )
        )  # fmt: skip
        return measure

    return declare


def at_turn(call: Call, index: int, quote: str | None = None) -> Evidence:
    turn = call.turns[index]
    return Evidence(turn=index, quote=quote, at_ms=turn.start_ms, end_ms=turn.end_ms)
