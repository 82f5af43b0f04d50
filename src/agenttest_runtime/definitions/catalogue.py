"""Which tools a version of an agent has, by the names that tests use."""

from typing import Literal

from agenttest_runtime.definitions.bundle import Bundle

ToolKind = Literal[
    "declared",  # the agent's own: stubbed, or called for real over HTTP
    "mcp",
    "consult",
    "handoff",
    "inner",  # runs inside the agent, always
    "input",  # answers from the test's call inputs, unless it is given a response
    "contact",  # stubbed; for real, it works on the test's contact
    "stand_in",  # stubbed; harmless for real
]
UNSTUBBABLE: tuple[ToolKind, ...] = ("consult", "handoff", "inner")


def own_tools(bundle: Bundle, *, consulted: bool = False) -> dict[str, ToolKind]:
    """The tools that an agent's model is offered, but for those of MCP servers. A consulted agent holds no call."""
    agent = bundle.agent
    on_call = not consulted
    built_in: list[tuple[str, ToolKind, object]] = [
        ("end_call", "inner", on_call),
        ("search_knowledge_base", "inner", bundle.knowledge),
        ("skills", "inner", bundle.skills),
        ("capture_dtmf", "input", on_call and agent.keypad and agent.keypad.capture),
        ("set_workflow_variable", "input", on_call and agent.variables),
        ("transfer_to_voice_agent", "input", on_call and agent.transfers.agents),
        ("transfer_to_external", "stand_in", on_call and agent.transfers.external),
        ("lookup_contact", "contact", agent.contacts),
        ("update_contact", "contact", agent.contacts),
        ("get_current_time", "stand_in", agent.clock),
    ]
    tools: dict[str, ToolKind] = {name: kind for name, kind, enabled in built_in if enabled}
    for tool in agent.tools:
        if tool.agent or tool.workflow:
            tools[tool.name] = "consult" if tool.agent else "handoff"
        elif tool.name != "end_call" or tool.http:
            tools[tool.name] = "declared"
    return tools


def catalogue(bundle: Bundle, *, consulted: bool = False) -> dict[str, ToolKind]:
    """An agent's tools, and those of the agents that it consults as `<agent tool>__<tool>`."""
    tools = own_tools(bundle, consulted=consulted)
    for prefix, other in bundle.consulted.items():
        tools |= {f"{prefix}__{name}": kind for name, kind in catalogue(other, consulted=True).items()}
    return tools


def only_reads(bundle: Bundle, name: str) -> bool:
    """Whether calling a tool for real is known to change nothing outside the test."""
    prefix, _, rest = name.partition("__")
    if prefix in bundle.consulted:
        return only_reads(bundle.consulted[prefix], rest)
    gets = any(tool.name == name and tool.http and tool.http.method == "GET" for tool in bundle.agent.tools)
    return gets or own_tools(bundle).get(name, "mcp") not in ("declared", "mcp")


def has_mcp_servers(bundle: Bundle) -> bool:
    return bool(bundle.agent.mcp_servers) or any(map(has_mcp_servers, bundle.consulted.values()))
