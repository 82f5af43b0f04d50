"""An ElevenLabs agent, in the API's snake_case or the JavaScript SDK's camelCase."""

import re
from typing import Any

from agenttest_runtime.importers.agents.draft import Draft
from agenttest_runtime.importers.building import Entry, Unreadable, part

_USERS_OWN_KEYS = ("properties", "request_headers", "path_params_schema", "dynamic_variable_placeholders", "nodes")
_CARRIED = ("prompt", "llm", "temperature", "tools", "tool_ids", "built_in_tools", "timezone")


def matches(export: Entry) -> bool:
    return "conversation_config" in export or "conversationConfig" in export


def read(export: Entry, draft: Draft) -> None:
    export = _snake_case(export)
    config = part(export, "conversation_config")
    agent, prompt = part(config, "agent"), part(config, "agent", "prompt")
    if not prompt:
        raise Unreadable("has no `conversation_config.agent.prompt`. Export the agent whole.")
    draft.agent_id = export.get("agent_id", "")
    draft.fields |= {
        "description": export.get("name"),
        "greeting": agent.get("first_message"),
        "timezone": prompt.get("timezone"),
    }
    draft.defaults = part(agent, "dynamic_variables", "dynamic_variable_placeholders")
    draft.model(prompt.get("llm"), prompt.get("temperature"))
    draft.write(prompt.get("prompt"))
    if not prompt.get("prompt"):  # some keep it in a file of its own, beside the rest of the setup
        draft.lacks_prompt("conversation_config.agent.prompt.prompt")
    tools = prompt.get("tools") or []
    for tool in [*tools, *filter(None, part(prompt, "built_in_tools").values())]:
        _tool(tool, draft)
    if len(ids := prompt.get("tool_ids") or []) > sum(tool.get("type") != "system" for tool in tools):
        draft.leave_out(f"Tools that the export names only by id: {', '.join(ids)}. Import by agent_id to fetch them.")
    if len(part(export, "workflow", "nodes")) > 1:
        draft.leave_out("The workflow. Only the agent's own prompt is here.")
    draft.leave_out_settings(prompt, *_CARRIED)
    draft.leave_out_settings(
        {**config, **agent, **export},
        *("agent", "prompt", "first_message", "dynamic_variables", "conversation_config", "agent_id", "name"),
        *("workflow", "metadata", "version_id", "access_info"),
    )


def _tool(tool: Entry, draft: Draft) -> None:
    name, description, settings = tool["name"], tool.get("description"), part(tool, "params")
    kind = settings.get("system_tool_type") or tool.get("type")
    if kind == "end_call":
        draft.end_call(description)
    elif kind in ("transfer_to_agent", "transfer_to_number"):
        whens = (transfer.get("condition") for transfer in settings.get("transfers") or ())
        draft.transfer(name, " ".join(filter(None, [description, *whens])))
    elif kind == "webhook":
        _webhook(name, tool, draft)
    else:
        draft.leave_out(f"What {name} does ({kind}). It can be stubbed.")
        draft.tool(name, description, tool.get("parameters"))


def _webhook(name: str, tool: Entry, draft: Draft) -> None:
    api = tool["api_schema"]
    url, in_path = api["url"], part(api, "path_params_schema")
    query, body = part(api, "query_params_schema"), part(api, "request_body_schema")
    given = in_path | part(query, "properties") | part(body, "properties")
    fixed = {
        key: each.get("constant_value") or f"{{{{{each['dynamic_variable']}}}}}"
        for key, each in given.items()
        if each.get("constant_value") or each.get("dynamic_variable")
    }
    asked = {key: each for key, each in given.items() if key not in fixed}
    values = {key: f"{{{{{key}}}}}" for key in asked} | fixed
    for key in in_path:
        url = url.replace(f"{{{key}}}", str(values[key]))
    sent = {
        key: draft.constant(key, fixed[key], url) if key in fixed else values[key] for key in part(body, "properties")
    }
    if api.get("auth_connection"):
        draft.leave_out(f"The credential of {name}, which ElevenLabs keeps. Add its header before call_for_real.")
    http = draft.request(
        url,
        api.get("method") or "GET",
        part(api, "request_headers"),
        asked,
        query={key: values[key] for key in part(query, "properties") if key in fixed or sent},
        body=sent if fixed.keys() & sent.keys() else None,
        timeout=tool.get("response_timeout_secs"),
    )
    required = [*in_path, *(query.get("required") or ()), *(body.get("required") or ())]
    draft.tool(name, tool.get("description"), {"properties": asked, "required": required}, http=http)


def _snake_case(value: Any, keep_keys: bool = False) -> Any:
    if isinstance(value, list):
        return [_snake_case(each) for each in value]
    if not isinstance(value, dict):
        return value
    if keep_keys:
        return {key: _snake_case(each) for key, each in value.items()}
    renamed = {re.sub(r"(?<=[a-z0-9])[A-Z]", r"_\g<0>", key).lower(): each for key, each in value.items()}
    return {
        key: each if key == "constant_value" else _snake_case(each, key in _USERS_OWN_KEYS)
        for key, each in renamed.items()
    }
