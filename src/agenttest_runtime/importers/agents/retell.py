"""A Retell agent with its LLM or its conversation flow, or either of those alone."""

from agenttest_runtime.importers.agents.draft import Draft
from agenttest_runtime.importers.building import Entry, Unreadable, first_of, part

_ENGINES = ("retellLlmData", "conversationFlow")
_BOOKKEEPING = ("version", "is_published", "last_modification_timestamp", "version_title", "channel")
_CARRIED = (
    *("llm_id", "model", "model_temperature", "general_prompt", "general_tools", "states", "starting_state"),
    *("conversation_flow_id", "model_choice", "global_prompt", "tools", "nodes", "start_node_id", "components"),
    *("begin_message", "start_speaker", "default_dynamic_variables", "mcps", "begin_tag_display_position"),
)
_AS_PROSE = "are sections of one prompt, with every tool on offer throughout. Retell enforces them; a prompt does not."
_TRANSFERS = ("transfer_call", "agent_swap", "bridge_transfer")


def matches(export: Entry) -> bool:
    marks = ("response_engine", "general_prompt", "llm_id", "start_node_id", "conversation_flow_id", *_ENGINES)
    return not export.keys().isdisjoint(marks)


def read(export: Entry, draft: Draft) -> None:
    engine = first_of(export, *_ENGINES) or export
    if engine is export and "response_engine" in export:
        if part(export, "response_engine").get("type") == "custom-llm":
            raise Unreadable("uses a custom LLM, so Retell has no prompt for it. Describe it with write_agent.")
        raise Unreadable(
            "has no `retellLlmData` or `conversationFlow`, only their id. "
            "Use the dashboard's Export, or import by agent_id."
        )
    if engine is not export:
        draft.agent_id, draft.fields["description"] = export.get("agent_id") or "", export.get("agent_name")
        if export.get("allow_user_dtmf"):
            options = part(export, "user_dtmf_options")
            end_key = options.get("termination_key") if options.get("termination_key") in ("#", "*") else None
            most = {"max_digits": min(options["digit_limit"], 32)} if options.get("digit_limit") else {}
            draft.fields["keypad"] = {"input": True, "end_key": end_key, **most}
        carried = ("agent_id", "agent_name", "response_engine", "allow_user_dtmf", "user_dtmf_options")
        draft.leave_out_settings(export, *carried, *_ENGINES, *_BOOKKEEPING)
    draft.defaults = part(engine, "default_dynamic_variables")
    draft.model(engine.get("model") or part(engine, "model_choice").get("model"), engine.get("model_temperature"))
    draft.write(first_of(engine, "general_prompt", "global_prompt"))
    if "start_node_id" in engine or "conversation_flow_id" in engine:
        greeting = _flow(engine, draft)
    else:
        greeting = engine.get("begin_message")
        _llm(engine, draft)
    if engine.get("start_speaker") != "user":
        draft.fields["greeting"] = greeting
        if greeting is None:
            draft.leave_out("The greeting, which the model writes on each call. Set `greeting`.")
    for server in engine.get("mcps") or ():
        draft.leave_out(f"The MCP server {server.get('name')}. The tools of it that the agent uses can be stubbed.")
    draft.leave_out_settings(engine, *_CARRIED, *_BOOKKEEPING)


def _llm(llm: Entry, draft: Draft) -> None:
    for tool in llm.get("general_tools") or ():
        _tool(tool, draft)
    if states := llm.get("states"):
        draft.leave_out(f"The states as such: they {_AS_PROSE}")
        draft.write(f"Follow these steps, starting with {llm.get('starting_state') or states[0]['name']}.")
    for state in states or ():
        tools = [_tool(tool, draft) for tool in state.get("tools") or ()]
        moves = (f"- Go to {e['destination_state_name']} when: {e['description']}" for e in state.get("edges") or ())
        uses = f"Tools for this step: {', '.join(tools)}" if tools else None
        draft.write(f"## Step: {state['name']}", state.get("state_prompt"), uses, *moves)


def _flow(flow: Entry, draft: Draft) -> str | None:
    """Write the flow's nodes as steps, and return its greeting if that is fixed text."""
    if not flow.get("nodes"):
        raise Unreadable("has no `nodes`. Export the conversation flow whole.")
    parts = [flow, *(flow.get("components") or ())]
    tools = {tool.get("tool_id"): _tool(tool, draft) for each in parts for tool in each.get("tools") or ()}
    nodes = {node["id"]: node for each in parts for node in each["nodes"]}
    titles = [node.get("name") for node in nodes.values()]
    names = {
        id: node["name"] if node.get("name") and titles.count(node["name"]) == 1 else id for id, node in nodes.items()
    }
    start = nodes.get(flow.get("start_node_id")) or flow["nodes"][0]
    draft.leave_out(f"The flow's nodes as such: they {_AS_PROSE}")
    draft.write(f"Follow these steps, starting with {names[start['id']]}.")
    for id, node in nodes.items():
        instruction, anywhere = part(node, "instruction"), part(node, "global_node_setting").get("condition")
        says = "Say exactly: " if instruction.get("type") == "static_text" else ""
        edges = [*(node.get("edges") or ()), *(edge for key, edge in node.items() if key.endswith("edge") and edge)]
        draft.write(
            f"## Step: {names[id]}",
            anywhere and f"Come here from any step when: {anywhere}",
            instruction.get("text") and says + instruction["text"],
            _action(node, names[id], tools, draft),
            *(
                f"- Go to {names[edge['destination_node_id']]} when: {_condition(part(edge, 'transition_condition'))}"
                for edge in edges
                if edge.get("destination_node_id") in names
            ),
        )
    opening = part(start, "instruction")
    return opening.get("text") if opening.get("type") == "static_text" else None


def _action(node: Entry, name: str, tools: dict[str | None, str], draft: Draft) -> str | None:
    kind = node["type"]
    if kind == "end":
        return "End the call."
    if kind in _TRANSFERS:
        return f"Call the tool {draft.transfer(name, None)}."
    if kind == "mcp":
        return f"Call the tool {draft.tool(node['mcp_tool_name'], None)}."
    if kind == "function" and node["tool_id"] in tools:
        return f"Call the tool {tools[node['tool_id']]}."
    if kind == "extract_dynamic_variables":
        for variable in node["variables"]:
            draft.variable(variable["name"])
        return "\n".join(f"Set the variable {v['name']}: {v.get('description', '')}" for v in node["variables"])
    if kind not in ("conversation", "subagent", "branch"):
        draft.leave_out(f"What the {kind} node '{name}' does.")
    own = [_tool(tool, draft) for tool in node.get("tools") or ()]
    used = own + [tools[id] for id in node.get("tool_ids") or () if id in tools]
    return f"Tools for this step: {', '.join(used)}" if used else None


def _condition(condition: Entry) -> str:
    tests = [f"{e['left']} {e['operator']} {e.get('right', '')}".strip() for e in condition.get("equations") or ()]
    return (" and " if condition.get("operator") == "&&" else " or ").join(tests) or condition.get("prompt") or "done"


def _tool(tool: Entry, draft: Draft) -> str:
    kind, name, description = tool["type"], tool["name"], tool.get("description")
    parameters = first_of(tool, "parameters", "input_schema")
    if kind == "end_call":
        draft.end_call(description)
        return "end_call"
    if kind in _TRANSFERS:
        return draft.transfer(name, description, parameters)
    if kind == "extract_dynamic_variable":
        types = {"enum": "string"}
        properties = {
            each["name"]: {**each, "type": types.get(each["type"], each["type"]), "enum": each.get("choices")}
            for each in tool["variables"]
        }
        return draft.tool(name, description, {"properties": properties})
    if kind != "custom":
        unknown = "" if parameters else ", and its parameters"
        draft.leave_out(f"What {name} does ({kind}){unknown}. It can be stubbed.")
        return draft.tool(name, description, parameters)
    method = tool.get("method") or "POST"
    wrapped = method in ("POST", "PUT", "PATCH") and not tool.get("args_at_root")
    http = draft.request(
        tool.get("url"),
        method,
        part(tool, "headers"),
        part(parameters, "properties"),
        query=part(tool, "query_params"),
        body={"name": name, "args": "{{arguments}}", "call": {"call_id": "{{conversation_id}}"}} if wrapped else None,
        timeout=(tool.get("timeout_ms") or 0) / 1000,
    )
    return draft.tool(name, description, parameters, http=http)
