"""From the names that users write to a selection. A name that is not known is refused."""

from collections.abc import Callable, Sequence

from agenttest_runtime.definitions.kinds.metric import CustomMetric
from agenttest_runtime.definitions.kinds.metric_set import MetricSet
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, nearest, shorten
from agenttest_runtime.metrics.base import METRICS, Metric
from agenttest_runtime.metrics.custom import as_metric
from agenttest_runtime.metrics.screening import refuse_misuse
from agenttest_runtime.metrics.selection import Selection
from agenttest_runtime.metrics.settings import Setting
from agenttest_runtime.safety.code import import_allowed

MOST_CUSTOM = 50
OPINION = "mean_opinion_score"
CHAT_SCORES = (
    "fairness", "no_invented_details", "completeness", "context_awareness", "response_quality", "conversation_flow",
    "customer_satisfaction", "file_handling", "file_generation",
)  # fmt: skip
GROUPS: dict[str, Callable[[Metric], bool]] = {
    "default": lambda each: each.in_default_gate,
    "chat": lambda each: each.id in CHAT_SCORES,
    "computed": lambda each: not each.judged,
    "judged": lambda each: each.judged,
    "all": lambda _: True,
}
OTHER_NAMES = {
    "bias": "fairness",
    "hallucination": "no_invented_details",
    "user_satisfaction": "customer_satisfaction",
    "latency": "average_latency",
    "mos": OPINION,
    "snr": "signal_to_noise",
    "wer": "stt_word_error_rate",
}


class Selector:
    """Makes one selection, among the built-in metrics and an agent's own."""

    def __init__(
        self, workspace: Workspace | None, agent: str | None, settings: dict[str, Setting] | None = None
    ) -> None:
        self._workspace, self._agent = workspace, agent
        self._custom: dict[str, CustomMetric] = {}
        self._settings = dict(settings or {})

    def metric_set(self, name: str | None) -> MetricSet | None:
        if name is None:
            return None
        if self._workspace is None or self._agent is None:
            raise DefinitionError("A metric set belongs to an agent. Name the agent too.")
        return self._workspace.read(MetricSet, self._agent, name)

    def metric(self, name: str) -> Metric:
        if name in METRICS.built_in():
            return METRICS.get(name)
        if name not in self._custom:
            workspace, agent = self._workspace, self._agent
            own = workspace.names(CustomMetric, agent) if workspace and agent else []
            if not (workspace and agent and name in own):
                if name in METRICS.all():
                    return METRICS.get(name)
                advice = nearest(OTHER_NAMES.get(name.casefold(), name), [*METRICS.all(), *GROUPS, *own])
                raise DefinitionError(f"There is no metric '{shorten(name, 60)}'. {advice}")
            self.add_custom(name, workspace.read(CustomMetric, agent, name))
        return as_metric(name, self._custom[name])

    def add_custom(self, name: str, custom: CustomMetric) -> None:
        """Take in a custom metric, or refuse one that could not be used."""
        if name in METRICS.built_in() or name in GROUPS:
            raise DefinitionError(f"'{name}' is the name of a built-in metric or group. Give yours another id.")
        self._custom[name] = custom
        custom.require_fit(as_metric(name, custom))
        if custom.prompt:
            refuse_misuse(custom.prompt)
        if custom.function and self._workspace:
            import_allowed(self._workspace, custom.function)
        for part in map(self.metric, custom.of):
            if part.id in self._custom and self._custom[part.id].of:
                raise DefinitionError(f"{name} is made of {part.id}, a composite too. List that one's parts instead.")

    def select(
        self, report: Sequence[str], gate: Sequence[str], chosen: MetricSet | None, *, only: bool = False
    ) -> Selection:
        """What a test names itself always stands. The set decides the rest, and what a group holds."""
        uses = self._read(chosen.metrics if chosen else {})
        off = [name for name, use in uses.items() if use == "off"]
        on = [name for name, use in uses.items() if use == "on"]
        in_groups = self._expanded([name for name in gate if name in GROUPS], off)
        counted = [*on, *(name for name in in_groups if uses.get(name) != "report" and self.can_fail(name))]
        shown = [*in_groups, *on, *(name for name, use in uses.items() if use == "report")]
        if basis := chosen and chosen.basis:
            others = [] if basis == OPINION else [name for name in counted if name != OPINION]
            counted = others + ([] if basis == "metrics" else [OPINION])
            off += [OPINION] if basis == "metrics" and OPINION not in shown else []
        named = self._expanded(report, off)
        if only:
            counted, shown = [name for name in counted if name in named or name in in_groups], in_groups
        counted = list(dict.fromkeys([*(name for name in gate if name not in GROUPS), *counted]))
        asked: dict[str, None] = {}
        for name in [*named, *shown, *counted]:
            self.metric(name)
            parts = list(self._custom[name].of) if name in self._custom else []
            asked |= dict.fromkeys([*parts, name])
            self._require_targets(parts, f"{name} is made of it")
        self._require_targets(counted, "it is gated")
        custom = {name: definition for name, definition in self._custom.items() if name in asked}
        if len(custom) > MOST_CUSTOM:
            raise DefinitionError(f"A call takes at most {MOST_CUSTOM} custom metrics. Name fewer.")
        fields = {"report": list(asked), "gate": counted, "off": off, "settings": self._settings, "custom": custom}
        flags = {"only": only, "just_gates": basis == OPINION}
        return Selection.model_validate({name: value for name, value in (fields | flags).items() if value})

    def can_fail(self, name: str) -> bool:
        metric, setting = self.metric(name), self._settings.get(name)
        by_parameter = setting and any(setting.parameters.get(each) for each in ("successful", "preferred"))
        return bool(metric.target or (setting and setting.bounded) or by_parameter)

    def _require_targets(self, names: Sequence[str], why: str) -> None:
        for name in names:
            if not self.can_fail(name):
                raise DefinitionError(
                    f"{name} has no target, so it could never fail, and {why}. "
                    "Give it min, max or equals in a metric set, or use a `metric` check."
                )

    def _read(self, settings: dict[str, Setting]) -> dict[str, str]:
        """Check a set's settings, and return each metric's use. Its own setting wins over its group's."""
        uses: dict[str, str] = {}
        own = {name: setting for name, setting in settings.items() if name not in GROUPS}
        for name, setting in own.items():
            self._settings[name] = setting.checked(self.metric(name))
        off = [name for name, setting in own.items() if setting.use == "off"]
        for group, setting in settings.items():
            if group in GROUPS:
                if setting.model_fields_set != {"use"}:
                    raise DefinitionError(f"{group} is a group, which takes only on, report or off.")
                for name in self._expanded([group], off):
                    uses[name] = "report" if setting.use == "on" and not self.can_fail(name) else str(setting.use)
        return uses | {name: setting.use for name, setting in own.items() if setting.use}

    def _expanded(self, names: Sequence[str], off: Sequence[str]) -> list[str]:
        found: list[str] = []
        for name in names:
            if name not in GROUPS:
                found.append(name)
                continue
            members = [each.id for each in METRICS.built_in().values() if each.ours and GROUPS[name](each)]
            if name == "default" and "response_consistency" in off:
                members.append("response_alignment")  # it stands in for the stricter one
            found += [member for member in members if member not in off]
        return found
