"""A custom metric: a rule in plain language, a span attribute, a composite of other metrics, or Python."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from agenttest_runtime.definitions.base import KINDS, Definition, NotBlank, content_hash
from agenttest_runtime.metrics.base import Need
from agenttest_runtime.metrics.settings import Bounds

_KEYS = {
    "yes_no": ("prompt",),
    "rating": ("prompt",),
    "span_attribute": ("attribute", "span", "aggregate", "unit"),
    "composite": ("of", "combine"),
    "python": ("function", "returns", "needs", "unit"),
}
"""Each type's own keys. The first is required."""

Weights = Annotated[
    dict[str, Annotated[float, Field(gt=0)]],
    BeforeValidator(
        lambda given: dict.fromkeys(map(str, given), 1) if isinstance(given, list) else given,
        dict[str, float] | list[str],
    ),
]


@KINDS.register("metric")
class CustomMetric(Definition, Bounds):
    """A metric of your own. Name it in a test's or suite's `metrics` to report it, or in `gate` to have it count."""

    folder = "metrics"
    most = 500

    name: str | None = Field(None, max_length=120)
    description: str | None = Field(None, max_length=1000)
    type: Literal["yes_no", "rating", "span_attribute", "composite", "python"] = "yes_no"
    prompt: Annotated[str, Field(max_length=4000), NotBlank] | None = Field(
        None, description="What the judge checks in the transcript. {key} is filled from the test profile."
    )
    attribute: str | None = Field(None, description="The span attribute, or `duration_ms`.")
    span: str | None = Field(None, description="Only spans with this name. * matches anything.")
    aggregate: Literal["mean", "median", "p90", "min", "max", "sum", "count", "first", "last"] = "mean"
    of: Weights = Field({}, max_length=50, description="The metrics to combine: a list, or each with its weight.")
    combine: Literal["all", "any", "weighted"] = "all"
    function: str | None = Field(None, description="module:name. The module must be in [allow] python.")
    returns: Literal["number", "yes_no", "label"] = "number"
    needs: list[Need] = []
    unit: str | None = Field(None, max_length=20)

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        own = _KEYS[self.type]
        for key in sorted(self.model_fields_set):
            if key not in own and (types := [name for name, keys in _KEYS.items() if key in keys]):
                raise ValueError(f"{key} does not go with type {self.type}. Write type: {types[0]}, or remove it")
        if not getattr(self, own[0]):
            raise ValueError(f"A metric of type {self.type} needs `{own[0]}`. Add it")
        if self.combine != "weighted" and len(set(self.of.values())) > 1:
            raise ValueError("Weights count only with combine: weighted. Add that, or give a list")
        return self

    @property
    def version(self) -> str:
        """It changes whenever the way of measuring does."""
        return content_hash([self.type, *(getattr(self, key) for key in _KEYS[self.type])])[:8]

    def before_saving(self, workspace: Any, agent: str, name: str, by_assistant: bool) -> Self:
        from agenttest_runtime.metrics.screening import screen
        from agenttest_runtime.metrics.selecting import Selector

        Selector(workspace, agent).add_custom(name, self)
        if self.prompt:
            screen(workspace, self.prompt)
        return self
