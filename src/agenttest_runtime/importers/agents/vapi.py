"""A Vapi assistant or squad."""

from agenttest_runtime.importers.agents.draft import Draft
from agenttest_runtime.importers.building import Entry, Unreadable, part

_CARRIED = ("id", "orgId", "name", "createdAt", "updatedAt", "model", "tools", "firstMessage", "firstMessageMode")


def matches(export: Entry) -> bool:
    return "members" in export or "firstMessage" in export or "provider" in part(export, "model")


def read(export: Entry, draft: Draft) -> None:
    draft.agent_id, draft.fields["description"] = export.get("id", ""), export.get("name")
    if "members" not in export:
        _opening(export, draft)
        _assistant(export, draft, None)
        return
    draft.agent_id = ""  # Vapi lists calls by assistant, and a squad is not one
    draft.leave_out("Hand-offs within the squad: its members are sections of one prompt, and share their tools.")
    draft.write("You play each of these parts in turn, starting with the first.")
    for number, member in enumerate(export["members"], 1):
        if not (assistant := member.get("assistant")):
            raise Unreadable(f"has only the id of member {number}, and no `assistant`. Import the squad by its id.")
        if number == 1:
            _opening(assistant, draft)
        _assistant(assistant, draft, f"## Part: {assistant.get('name') or number}")
        draft.write(*map(_move, member.get("assistantDestinations") or ()))


def _opening(assistant: Entry, draft: Draft) -> None:
    if assistant.get("firstMessageMode") in (None, "assistant-speaks-first"):
        draft.fields["greeting"] = assistant.get("firstMessage")
    elif "generated" in assistant["firstMessageMode"]:
        draft.leave_out("The greeting, which the model writes on each call. Set `greeting`.")
    if (keypad := part(assistant, "keypadInputPlan")).get("enabled"):
        end_key = next((key for key in keypad.get("delimiters") or () if key in ("#", "*")), None)
        draft.fields["keypad"] = {"input": True, "end_key": end_key}
    draft.model(part(assistant, "model").get("model"), part(assistant, "model").get("temperature"))


def _assistant(assistant: Entry, draft: Draft, heading: str | None) -> None:
    model = part(assistant, "model")
    prompts = [message["content"] for message in model.get("messages") or () if message["role"] == "system"]
    if not (prompts := prompts or [model.get("systemPrompt")])[0]:
        raise Unreadable("has no system message in `model.messages`. Export the assistant with its prompt.")
    draft.write(heading, *prompts)
    functions = [{"type": "function", "function": function} for function in model.get("functions") or ()]
    for tool in [*(model.get("tools") or ()), *(assistant.get("tools") or ()), *functions]:
        _tool(tool, assistant, draft, in_squad=heading is not None)
    if ids := model.get("toolIds"):
        draft.leave_out(f"Tools that the export names only by id: {', '.join(ids)}. Import by agent_id to fetch them.")
    draft.leave_out_settings(assistant, *_CARRIED, "keypadInputPlan")
    draft.leave_out_settings(model, "provider", "model", "messages", "temperature", "tools", "toolIds", "functions")


def _tool(tool: Entry, assistant: Entry, draft: Draft, in_squad: bool) -> None:
    kind, function = tool.get("type", "function"), part(tool, "function")
    name = (tool.get("name") if kind == "apiRequest" else None) or function.get("name") or kind
    description, parameters = function.get("description") or tool.get("description"), function.get("parameters")
    destinations = tool.get("destinations") or []
    if kind == "endCall":
        draft.end_call(description)
    elif in_squad and destinations and all(each.get("type") == "assistant" for each in destinations):
        draft.write(*map(_move, destinations))
    elif kind in ("transferCall", "handoff"):
        whens = (each.get("description") for each in destinations)
        draft.transfer(name, " ".join(filter(None, [description, *whens])), parameters)
    elif kind == "mcp":
        draft.leave_out(f"The MCP server of {name}, and its tools. Add it under mcp_servers.")
    elif kind == "apiRequest":
        _api_request(name, description, tool, draft)
    else:
        http = None
        if kind == "function":
            http = _webhook(name, part(tool, "server") or part(assistant, "server"), assistant, draft)
            if isinstance(tool.get("parameters"), list) and tool["parameters"]:
                draft.leave_out(f"The static parameters of {name}. Add them to its `http` before call_for_real.")
        else:
            draft.leave_out(f"What {name} does, which is built into Vapi ({kind}). It can be stubbed.")
        draft.tool(name, description, parameters, http=http)


def _webhook(name: str, server: Entry, assistant: Entry, draft: Draft) -> Entry | None:
    """A request in the envelope that Vapi sends to a tool's server."""
    secret = server.get("secret") or (None if server else assistant.get("serverUrlSecret"))
    headers = part(server, "headers") | ({"x-vapi-secret": secret} if secret else {})
    if server.get("credentialId"):
        draft.leave_out(f"The credential of {name}, which Vapi keeps. Add its header before call_for_real.")
    call = {"id": "{{conversation_id}}", "type": "function", "function": {"name": name, "arguments": "{{arguments}}"}}
    body = {"message": {"type": "tool-calls", "toolCallList": [call], "toolCalls": [call]}}
    url = server.get("url") or assistant.get("serverUrl")
    return draft.request(url, "POST", headers, (), body=body, timeout=server.get("timeoutSeconds"))


def _api_request(name: str, description: str | None, tool: Entry, draft: Draft) -> None:
    given, url = part(tool, "body", "properties"), tool["url"]
    fixed = {key: each["value"] for key, each in given.items() if each.get("value")}
    asked = {key: each for key, each in given.items() if key not in fixed}
    fixed |= {each["key"]: each["value"] for each in tool.get("parameters") or ()}
    headers = {key: each.get("value", "") for key, each in part(tool, "headers", "properties").items()}
    body = {key: f"{{{{{key}}}}}" for key in asked} | draft.constant("", fixed, url) if fixed else None
    http = draft.request(url, tool.get("method"), headers, asked, body=body, timeout=tool.get("timeoutSeconds"))
    draft.tool(name, description, part(tool, "body") | {"properties": asked}, http=http)


def _move(destination: Entry) -> str:
    target = destination.get("assistantName") or destination.get("assistantId")
    return f"- Move to {target} when: {destination.get('description') or 'it fits'}"
