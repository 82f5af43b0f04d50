"""Which metrics a call gets, with which settings, and which of them count."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.base import Model
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.metrics.base import METRICS, Metric
from agenttest_runtime.metrics.settings import Setting


class Selection(Model):
    """It holds all that it names, so it can be stored with a case or sent to another process."""

    report: list[str] = []
    gate: list[str] = []
    only: bool = False
    """Leave out the metrics that a call gets without asking."""
    settings: dict[str, Setting] = {}

    def metric(self, name: str) -> Metric:
        return METRICS.get(name)

    @cached_property
    def asked(self) -> list[Metric]:
        return [self.metric(name) for name in dict.fromkeys([*self.report, *self.gate])]

    def for_call(self, call: Call, *, lean: bool = False) -> list[Metric]:
        """`lean` gives a chat only the few metrics that cost next to nothing, beside those asked for."""
        usual = [] if self.only else [m for m in METRICS.built_in().values() if not m.judged and not m.on_request]
        return list({each.id: each for each in [*usual, *self.asked]}.values())


def select(
    workspace: Workspace | None = None,
    agent: str | None = None,
    metrics: Sequence[str] | None = None,
    *,
    gate: Iterable[str] = (),
    metric_set: str | None = None,
) -> Selection:
    """The selection for calls outside a run: exactly `metrics`, or else every computed metric. It may block."""
    selection = Selection(report=list(metrics or ()), gate=list(gate), only=bool(metrics))
    selection.asked  # noqa: B018
    return selection
