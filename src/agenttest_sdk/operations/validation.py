"""Checking the facts that an agent states."""

from typing import Annotated, Any

from pydantic import Field

from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.record import Record
from agenttest_runtime.validation.found import Lookup
from agenttest_sdk.operation import REACHES_OUT, Operations, operation
from agenttest_sdk.surface import one_page


class DryRun(Record):
    ok: bool = Field(description="Every fact was fetched.")
    summary: str
    lookups: list[Lookup] = Field(default=[], description="Those with a problem come first.")


class ValidationOperations(Operations):
    @operation(REACHES_OUT, "endpoints")
    async def dry_run_validation(
        self,
        agent: str,
        id: Annotated[str | None, Field(description="A saved validation. By default the default one.")] = None,
        definition: Annotated[dict[str, Any] | None, Field(description="One that is not saved yet.")] = None,
        variables: Annotated[dict[str, Any] | None, Field(description="A sample value for each variable.")] = None,
    ) -> DryRun:
        """Make a data validation's lookups now. Each fact is `fetched`, `path_missing` or `fetch_failed`."""
        from agenttest_runtime.definitions.kinds.validation import Validation
        from agenttest_runtime.definitions.reading import validate
        from agenttest_runtime.validation.lookups import look_up, variable_values

        if definition is not None:
            config = validate(Validation, definition, "validation")
        else:
            config = self.workspace.read(Validation, agent, id or self._default_validation(agent))
        if not config.endpoints:
            raise DefinitionError("This validation has no endpoints to call. Run a test to see its tool results.")
        samples = variables or {}
        lookups = await look_up(config, variable_values(config, samples) | samples, self.runtime)
        lookups.sort(key=lambda lookup: all(fact.status == "fetched" for fact in lookup.facts))
        facts = [fact for lookup in lookups for fact in lookup.facts]
        for fact in facts:
            fact.value = shorten(fact.value, 500) if isinstance(fact.value, str) else fact.value
        fetched = sum(fact.status == "fetched" for fact in facts)
        result = DryRun(ok=fetched == len(facts), summary=f"{fetched} of {len(facts)} facts were fetched.")
        result.lookups, _ = one_page(lookups, beside=result)
        return result

    def _default_validation(self, agent: str) -> str:
        from agenttest_runtime.definitions.kinds.validation import Validation

        found = self.workspace.read_all(Validation, agent)
        marked = [name for name, loaded in found.items() if len(found) == 1 or (loaded.value and loaded.value.default)]
        if len(marked) != 1:
            raise DefinitionError(f"Say which validation to try: pass its id ({', '.join(found) or 'none is saved'}).")
        return marked[0]
