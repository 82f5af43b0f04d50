"""Which metrics a call gets, with which settings, and which of them count."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from pydantic import Field

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.base import Model
from agenttest_runtime.definitions.kinds.metric import CustomMetric
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.metrics.base import METRICS, Metric
from agenttest_runtime.metrics.settings import Setting

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Case

ATTACHED = "metrics"
_SETTLED_BY_CODE = ("containment", "human_handoff", "not_early_termination", "pii_protection", "toxicity")
"""Judged metrics that are worth trying unasked. They are reported only where they need no judge."""


class Selection(Model):
    """It holds all that it names, so it can be stored with a case or sent to another process."""

    report: list[str] = Field([], description="Every metric that was asked for, a composite after its parts.")
    gate: list[str] = Field([], description="Those of them that count.")
    only: bool = Field(False, description="Leave out the metrics that a call gets without asking.")
    off: list[str] = []
    just_gates: bool = Field(False, description="Outside a run too, only `gate` counts.")
    settings: dict[str, Setting] = {}
    custom: dict[str, CustomMetric] = {}

    def metric(self, name: str) -> Metric:
        if name not in self.custom:
            return METRICS.get(name)
        from agenttest_runtime.metrics.custom import as_metric

        return as_metric(name, self.custom[name])

    @cached_property
    def asked(self) -> dict[str, Metric]:
        return {name: self.metric(name) for name in self.report}

    def for_call(self, call: Call, *, lean: bool = False) -> list[Metric]:
        """`lean` gives a chat only the few metrics that cost next to nothing, beside those asked for."""
        recorded = call.recording is not None
        usual = (
            () if self.only else _usual(lean and call.channel == "chat" and not recorded, recorded, bool(call.spans))
        )
        return [
            *(each for each in usual if each.id not in self.asked and each.id not in self.off),
            *self.asked.values(),
        ]

    def __getstate__(self) -> dict[Any, Any]:
        state = super().__getstate__()
        return {**state, "__dict__": {name: value for name, value in state["__dict__"].items() if name != "asked"}}


@cache
def _usual(lean: bool, recorded: bool, traced: bool) -> list[Metric]:
    """Not those that this kind of call rules out."""
    return [
        each
        for each in METRICS.built_in().values()
        if each.ours
        and not (each.on_request or each.late or (each.judged and each.id not in _SETTLED_BY_CODE))
        and (recorded or "audio" not in each.needs)
        and (traced or "trace" not in each.needs)
        and (not lean or each.in_chat or (traced and each.family == "Trace"))
    ]


@cache
def _nothing_asked() -> Selection:
    return Selection()


def selection_of(case: Case) -> Selection:
    attached = case.attached.get(ATTACHED)
    return Selection.model_validate(attached) if attached else _nothing_asked()


def judging_tokens(case: Case, transcript_tokens: int) -> int:
    """Roughly what the judged metrics of one attempt use."""
    judged = sum(each.judged for each in selection_of(case).asked.values())
    return 600 + 2 * transcript_tokens + len(case.agent.prompt or "") // 4 + 200 * judged if judged else 0


def select(
    workspace: Workspace | None = None,
    agent: str | None = None,
    metrics: Sequence[str] | None = None,
    *,
    gate: Iterable[str] = (),
    metric_set: str | None = None,
) -> Selection:
    """The selection for calls outside a run: exactly `metrics`, or else every computed metric. It may block."""
    from agenttest_runtime.definitions.kinds.agent import Agent
    from agenttest_runtime.metrics.selecting import Selector

    selector = Selector(workspace, agent)
    if workspace and agent and not metric_set and workspace.path(Agent, agent, "").is_file():
        metric_set = workspace.read(Agent, agent).metric_set
    return selector.select(metrics or [], list(gate), selector.metric_set(metric_set), only=bool(metrics))
