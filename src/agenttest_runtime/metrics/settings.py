"""What users may change about a metric: its use, target, bands and parameters."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from agenttest_runtime.definitions.base import Model, as_json
from agenttest_runtime.errors import DefinitionError, nearest
from agenttest_runtime.metrics.base import Metric
from agenttest_runtime.metrics.targets import Target, Value, shown

_YES_NO = {"yes": True, "no": False}


class Bounds(Model):
    min: float | None = Field(None, description="The least value that passes.")
    max: float | None = Field(None, description="The greatest value that passes.")
    equals: Annotated[
        list[bool | int | float | str],
        BeforeValidator(lambda given: as_json(given if isinstance(given, list) else [given]), Any),
    ] = Field([], description="The value that passes, or a list of those that do.")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so nothing could pass. Swap them")
        if self.equals and (self.min is not None or self.max is not None):
            raise ValueError("Give either equals, or min and max")
        return self

    @property
    def bounded(self) -> bool:
        return bool(self.equals) or self.min is not None or self.max is not None

    def as_target(self, kind: str) -> Target:
        values: list[Value] = self.equals
        if kind == "yes_no":
            values = [_YES_NO.get(each.casefold(), each) if isinstance(each, str) else each for each in values]
        return Target(self.min, self.max, tuple(values))

    def require_fit(self, metric: Metric) -> None:
        """Refuse a target that no value of the metric could be compared with, or that every value meets."""
        target = self.as_target(metric.kind)
        if metric.kind != "number" and self.bounded and not self.equals:
            raise DefinitionError(f"{metric.id} is not a number. Use equals in place of min and max.")
        if metric.kind == "yes_no" and not all(isinstance(each, bool) for each in target.one_of):
            raise DefinitionError(f"{metric.id} is yes or no. Write equals: yes, or equals: no.")
        for label in target.one_of if metric.labels else ():
            if not Target(one_of=metric.labels).met_by(shown(label)):
                raise DefinitionError(f"{metric.id} is never '{shown(label)}'. {nearest(shown(label), metric.labels)}")
        if metric.kind == "number" and any(isinstance(each, str | bool) for each in target.one_of):
            raise DefinitionError(f"{metric.id} is a number. Give it min or max.")
        if metric.kind == "number" and metric.scale:
            low, high = sorted(metric.scale)
            if any(bound is not None and not low <= bound <= high for bound in (self.min, self.max)):
                raise DefinitionError(f"{metric.id} runs from {low:g} to {high:g}. Give a target in that range.")
            if high == 100 and self.min is not None and 0 < self.min < 1:
                raise DefinitionError(f"{metric.id} runs from 0 to 100. Write min: {self.min * 100:g}.")


class Setting(Bounds):
    """One metric's settings. `on`, `report` or `off` alone is short for `use`."""

    use: Literal["on", "report", "off"] | None = Field(
        None, description="`on` counts toward the verdict, `report` only shows it, and `off` leaves it out."
    )
    bands: dict[str, Bounds] = Field({}, description="Ratings by label. A value gets the first that holds it.")
    parameters: Annotated[dict[str, Any], BeforeValidator(as_json)] = {}

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, bool) or data in ("true", "false"):
            return {"use": "on" if data in (True, "true") else "off"}
        return {"use": data} if isinstance(data, str) else data

    def checked(self, metric: Metric) -> Self:
        """These settings with each parameter in its own type. Refuses those that do not fit the metric."""
        self.require_fit(metric)
        typed = {}
        for name, value in self.parameters.items():
            if name not in metric.parameters:
                raise DefinitionError(f"{metric.id} has no parameter '{name}'. {nearest(name, metric.parameters)}")
            adapter = TypeAdapter(metric.parameters[name].annotation)
            try:
                typed[name] = adapter.dump_python(adapter.validate_python(value), mode="json")
            except ValidationError as error:
                raise DefinitionError(f"{metric.id}'s parameter {name}: {error.errors()[0]['msg']}.") from None
        return self.changed(parameters=typed) if typed else self
