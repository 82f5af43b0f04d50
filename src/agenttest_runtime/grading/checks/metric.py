"""The check that holds a metric to a target."""

from pydantic import Field

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.grading.check import CHECKS, Check
from agenttest_runtime.grading.results import Grade, Outcome
from agenttest_runtime.metrics.settings import Bounds


@CHECKS.register("metric")
class MetricCheck(Check, Bounds):
    """A metric is within min and max, or equals a value. With none of those, it meets its usual target."""

    metric: str = Field(description="The id of a built-in or custom metric.")

    def describe(self) -> str:
        wanted = self.as_target("label").describe()
        return f"{self.metric} is {wanted}" if self.bounded else f"{self.metric} meets its target"

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        from agenttest_runtime.metrics.scoring import outcome_of

        if (result := grade.metrics.get(self.metric)) is None:
            return Outcome(status="incomplete", blame="test", reason=f"{self.metric} was not measured.")
        if self.bounded and result.value is not None:
            target = self.as_target("yes_no" if isinstance(result.value, bool) else "number")
            status = "passed" if target.met_by(result.value) else "failed"
            result = result.model_copy(update={"status": status, "target": target.describe(result.unit)})
        outcome = outcome_of(self.metric, result, call)
        outcome.kind, outcome.details = "check", {"metric": self.metric}
        return outcome
