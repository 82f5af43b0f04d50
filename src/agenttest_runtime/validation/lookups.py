"""Getting the true values: from read-only endpoints, and from a call's tool results."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from agenttest_runtime import jsonpath
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.kinds.validation import Endpoint, Mapping, Validation
from agenttest_runtime.errors import AgentTestError, Blame, DefinitionError, Fault, nearest, shorten
from agenttest_runtime.runs.job import Attempt, Case
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.templates import GENERATED, PLACEHOLDER, as_text, render_json
from agenttest_runtime.validation.found import Lookup, Truth


def variable_values(config: Validation, values: dict[str, Any]) -> dict[str, Any]:
    """An attempt's placeholders, and the config's variables that they or the config itself fill."""
    filled = dict(values)
    for variable in config.variables:
        places = {"test_profile": f"profile.{variable.profile_field or variable.name}"}
        place = places.get(variable.source, f"vars.{variable.name}")
        if variable.source == "static":
            filled[variable.name] = variable.value
        elif variable.source != "secret" and values.get(place) not in (None, ""):
            filled[variable.name] = values[place]
    return filled


def refuse_unusable(config: Validation, case: Case) -> None:
    """Stop before the conversation, where a lookup could never be made after it."""
    values = variable_values(config, Attempt(case, None).values())  # type: ignore[arg-type]
    declared = {variable.name: variable for variable in config.variables}
    for name in sorted({name for endpoint in config.endpoints for name in endpoint.placeholders}):
        variable = declared.get(name)
        if (
            name in values
            or name in GENERATED
            or name.startswith("secret.")
            or (variable and variable.source == "secret")
        ):
            continue
        if variable is None:
            raise DefinitionError(
                f"Nothing fills {{{{{name}}}}} in the validation. {nearest(name, [*declared, *values])}"
            )
        place = "a profile with the field" if variable.source == "test_profile" else "the variable"
        raise DefinitionError(f"The validation needs {name}. Give the test {place} {variable.profile_field or name}.")
    known = [tool.name for tool in case.agent.tools]
    for result in config.tool_results:
        if not case.abilities.sees_tools:
            raise DefinitionError(
                f"The validation reads what {result.tool} returned, and the connection '{case.via}' cannot see tool "
                "calls. Give it a `tool_calls` path, or use another connection."
            )
        if known and result.tool not in known and not case.agent.mcp_servers and "__" not in result.tool:
            raise DefinitionError(
                f"The agent has no tool '{result.tool}' to validate by. {nearest(result.tool, known)}"
            )


async def look_up(config: Validation, values: dict[str, Any], runtime: Runtime) -> list[Lookup]:
    """Call every endpoint at once, within the budget. A failure is reported on its facts, and never raised."""
    secrets = {v.name: v.secret or v.name.upper() for v in config.variables if v.source == "secret"}
    return list(
        await asyncio.gather(
            *(
                _fetch(_with_secrets(each, secrets), values, config.fetch_budget_seconds, runtime)
                for each in config.endpoints
            )
        )
    )


def _with_secrets(endpoint: Endpoint, secrets: dict[str, str]) -> Endpoint:
    """Secret variables as `{{secret.NAME}}`, so that they are held to the same hosts."""
    if not secrets:
        return endpoint
    templates = {key: getattr(endpoint, key) for key in ("url", "headers", "body", "basic_auth")}
    same = {name: f"{{{{{name}}}}}" for name in PLACEHOLDER.findall(as_text(templates))}
    renamed = same | {name: f"{{{{secret.{secret}}}}}" for name, secret in secrets.items()}
    return endpoint.changed(**render_json(templates, renamed))


async def _fetch(endpoint: Endpoint, values: dict[str, Any], budget: float, runtime: Runtime) -> Lookup:
    lookup, client, started = Lookup(endpoint=endpoint.name), runtime.network.client(), time.monotonic()
    try:
        request = client.build(endpoint, values)
        lookup.request = client.secrets.mask(f"{request.method} {request.url} {request.read().decode()}".rstrip())
        try:
            async with asyncio.timeout(budget), client.stream(request, endpoint.timeout) as streamed:
                lookup.http_status = streamed.status_code
                response = await client.read(streamed)
        except TimeoutError:
            raise Fault("line", f"The lookups took over {budget:g} s. Raise fetch_budget_seconds.") from None
        if response.status not in endpoint.expected_status:
            raise Fault(
                "line" if response.status >= 500 else "test",
                f"{response.where} answered HTTP {response.status}. Check the URL, the variables and expected_status.",
            )
        data = response.json() if response.content.strip() else {}
        lookup.facts = [_extract(mapping, endpoint.name, [data]) for mapping in endpoint.validation_mappings]
    except AgentTestError as error:
        blame: Blame = "line" if isinstance(error, Fault) and error.blame != "test" else "test"  # never the agent's
        lookup.facts = [
            _lacking(m, endpoint.name, "fetch_failed", str(error), blame) for m in endpoint.validation_mappings
        ]
    finally:
        await client.aclose()
    lookup.duration_ms = round((time.monotonic() - started) * 1000)
    return lookup


def from_tools(config: Validation, call: Call) -> list[tuple[Truth, bool]]:
    """Each truth, and whether it is certain that the agent had nothing to state it from."""
    truths = []
    everything = [_parsed(each.result) for each in call.tool_calls] if config.tool_results else []
    for source in config.tool_results:
        made = [each for each in call.tool_calls if each.name == source.tool and each.error is None]
        results = [_parsed(each.result) for each in made if each.result is not None]
        for mapping in source.validation_mappings:
            if results:
                truth = _extract(mapping, f"tool {source.tool}", results)
                for key in re.findall(r"[^\W\d][\w-]*", mapping.json_path)[-1:]:
                    truth.others = list(dict.fromkeys(_values_under(key, everything)))
                truths.append((truth, False))
            else:
                why = f"The call has no result of {source.tool}."
                truth = _lacking(mapping, f"tool {source.tool}", "fetch_failed", why, "test")
                truths.append((truth, call.tools_complete and not made))
    return truths


def _values_under(key: str, data: Any, within: str = "") -> Iterator[Any]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _values_under(key, value, name)
    elif isinstance(data, list):
        for value in data:
            yield from _values_under(key, value, within)
    elif within == key and isinstance(data, str | int | float):
        yield data


def _parsed(result: Any) -> Any:
    if isinstance(result, str):
        with suppress(ValueError):
            return from_json(result)
    return result


def _extract(mapping: Mapping, source: str, documents: list[Any]) -> Truth:
    found = [matches[0] for data in documents if (matches := jsonpath.find(mapping.json_path, data))]
    if not found or isinstance(found[-1], dict | list):
        what = f"matched {shorten(as_text(found[-1]), 80)}, not one value" if found else "matched nothing"
        keys = f" (the answer has {shorten(', '.join(documents[-1]), 100)})" if isinstance(documents[-1], dict) else ""
        why = f"{mapping.json_path} {what} in {source}{keys}. Correct the json_path."
        return _lacking(mapping, source, "path_missing", why, "test")
    earlier = [value for value in found if value != found[-1]]
    return Truth(
        label=mapping.label,
        status="fetched",
        value=found[-1],
        earlier=earlier,
        source=source,
        json_path=mapping.json_path,
    )


def _lacking(mapping: Mapping, source: str, status: Any, reason: str, blame: Blame) -> Truth:
    return Truth(
        label=mapping.label, status=status, source=source, json_path=mapping.json_path, reason=reason, blame=blame
    )
