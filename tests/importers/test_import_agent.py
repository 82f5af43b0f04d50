import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.importers.agents.exports import read_agent
from tests.support.damage import damaged
from tests.support.folders import shared_data
from tests.support.servers import uses

TOKEN = "tok_9f8e7d6c5b4a39281716"
SLOT = {"type": "object", "properties": {"slotName": {"type": "string"}}, "required": ["slotName"]}
PROMPT, GREETING, URL = "You book for {{name}}.", "Hello!", "https://clinic.example/book"


def vapi(url=URL, prompt=PROMPT):
    book = {"name": "book", "description": "Book.", "parameters": SLOT}
    server = {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}
    tools = [{"type": "function", "function": book, "server": server}, {"type": "endCall"}, {"type": "transferCall"}]
    model = {"provider": "openai", "model": "m", "messages": [{"role": "system", "content": prompt}], "tools": tools}
    return {"id": "a1", "firstMessage": GREETING, "model": model, "voice": {"provider": "any"}}


def retell_tools(url):
    book = {"type": "custom", "name": "book", "tool_id": "t", "description": "Book.", "parameters": SLOT, "url": url}
    return [book | {"headers": {"Authorization": f"Bearer {TOKEN}"}}, {"type": "end_call", "name": "hang_up"}]


def retell(url=URL, prompt=PROMPT):
    llm = {"general_prompt": prompt, "begin_message": GREETING, "general_tools": retell_tools(url)}
    engine = {"type": "retell-llm", "llm_id": "l1", "version": 3}
    return {"agent_id": "a1", "voice_id": "v", "response_engine": engine, "retellLlmData": llm}


def retell_flow(url=URL, prompt=PROMPT):
    def to(node, when):
        return {"destination_node_id": node, "transition_condition": when}

    wants, equation = {"prompt": "They want a slot"}, {"left": "{{name}}", "operator": "==", "right": "Al"}
    nodes = [
        {"id": "n1", "name": "Greet", "type": "conversation", "instruction": {"type": "static_text", "text": GREETING}},
        {"id": "n2", "name": "Book", "type": "function", "tool_id": "t", "else_edge": to("n4", {"prompt": "Else"})},
        {"id": "n3", "name": "Front desk", "type": "transfer_call", "global_node_setting": {"condition": "Angry"}},
        {"id": "n4", "type": "end"},
    ]
    nodes[0]["edges"] = [to("n2", wants), to("n3", {"equations": [equation], "operator": "&&"})]
    flow = {"global_prompt": prompt, "start_node_id": "n1", "nodes": nodes, "tools": retell_tools(url)}
    engine = {"type": "conversation-flow", "conversation_flow_id": "f1"}
    return {"agent_id": "a1", "voice_id": "v", "response_engine": engine, "conversationFlow": flow}


def elevenlabs(url=URL, prompt=PROMPT):
    api = {"url": url, "method": "POST", "requestBodySchema": SLOT}
    api["requestHeaders"] = {"Authorization": f"Bearer {TOKEN}"}
    tools = [{"type": "webhook", "name": "book", "description": "Book.", "apiSchema": api}]
    agent = {"firstMessage": GREETING, "prompt": {"prompt": prompt, "tools": tools}}
    return {"agentId": "a1", "conversationConfig": {"agent": agent, "tts": {"voiceId": "v"}}}


EXPORTS = [vapi, retell, retell_flow, elevenlabs]


def definition(sdk):
    return sdk.get_definition("agent", "clinic").definition


@pytest.mark.parametrize("export", EXPORTS)
def test_prompt_greeting_and_tools_carry_over(sdk, saved, export):
    result = sdk.import_agent("clinic", [saved(export())])
    agent = definition(sdk)
    assert agent["prompt"].startswith("You book for {{vars.name}}.")
    assert (agent["greeting"], agent["variables"], agent["platform"]["agent_id"]) == (GREETING, ["name"], "a1")
    assert (agent["tools"][0]["name"], agent["tools"][0]["parameters"]) == ("book", SLOT)
    assert agent["tools"][0]["http"]["headers"] == {"Authorization": "Bearer {{secret.CLINIC_AUTHORIZATION}}"}
    assert result.secrets == {"CLINIC_AUTHORIZATION": ["clinic.example"]}
    assert any("voice" in note or "tts" in note for note in result.not_carried_over)


@pytest.mark.parametrize("export", EXPORTS)
def test_no_key_reaches_a_file_or_the_reply(sdk, saved, folder, export):
    keys = [
        TOKEN,
        "pa55w0rd",
        "hunter2",
        "a1B2c3D4e5F6g7H8i9",
        "sk-live-4f5e6d7c8b9a0f1e2d",
        "Zx81kQ02mmPl7",
        "s3same-open",
    ]
    url = f"https://bob:{keys[1]}@clinic.example/hooks/{keys[3]}/book?api_key={keys[2]}&lang=en"
    prompt = f"Send {TOKEN}, then {keys[4]}. The API key: {keys[5]}. Say {keys[6]}."
    path = saved(export(url, prompt) | {"credentials": [{"apiKey": keys[6]}]})
    result = sdk.import_agent("clinic", [path])
    path.unlink()
    written = result.model_dump_json() + "".join(f.read_text() for f in folder.root.rglob("*") if f.is_file())
    assert [key for key in keys if key in written] == []
    assert definition(sdk)["tools"][0]["http"]["url"] == (
        "https://clinic.example/hooks/{{secret.CLINIC_URL_KEY}}/book?api_key={{secret.CLINIC_API_KEY}}&lang=en"
    )


@pytest.mark.parametrize(
    ("export", "arguments_in"),
    [
        (vapi, lambda body: body["message"]["toolCallList"][0]["function"]["arguments"]),
        (retell, lambda body: body["args"]),
        (elevenlabs, lambda body: body),
    ],
)
def test_it_runs_and_a_real_tool_gets_the_platforms_request(
    sdk, saved, folder, models, serve, monkeypatch, export, arguments_in
):
    got = []
    url = serve(lambda body, request: got.append((arguments_in(body), request.headers["authorization"])) or {})
    folder.configure(secrets=sdk.import_agent("clinic", [saved(export(url))]).secrets)
    monkeypatch.setenv("AGENTTEST_SECRET_CLINIC_AUTHORIZATION", TOKEN)
    models.script("agent", uses("book", slotName="ten"), "Booked.")
    checks = [{"type": "calls_tool", "tool": "book"}]
    folder.test("books", tools={"book": {"call_for_real": True}}, variables={"name": "Al"}, checks=checks)
    assert sdk.run_suite("clinic").status == "passed"
    assert got == [({"slotName": "ten"}, f"Bearer {TOKEN}")]
    assert "You book for Al." in models.asked("agent")[0]["messages"][0]["content"]


def test_the_name_in_a_pair_is_no_key_but_a_default_or_a_listed_constant_may_be():
    export = vapi(prompt="Make an appointment.")
    body = {"properties": {"api_key": {"type": "string", "default": "a1B2c3D4e5F6g7H8i9"}}}
    fixed = [{"key": "appointment", "value": [{"password": "hunter2"}]}]
    export["model"]["tools"][0]["parameters"] = fixed
    export["model"]["tools"] += [{"type": "apiRequest", "name": "find", "url": URL, "body": body, "parameters": fixed}]
    agent, draft = read_agent(export, "clinic", "export")
    assert agent["prompt"] == "Make an appointment."
    assert "hunter2" not in str(agent) and "a1B2" not in str(agent)
    assert any("static parameters of book" in note for note in draft.left_out)


def test_a_flow_becomes_steps(sdk, saved):
    sdk.import_agent("clinic", [saved(retell_flow())])
    agent = definition(sdk)
    assert "- Go to Book when: They want a slot\n- Go to Front desk when: {{vars.name}} == Al" in agent["prompt"]
    assert "## Step: Book\nCall the tool book.\n- Go to n4 when: Else" in agent["prompt"]
    assert "Come here from any step when: Angry\nCall the tool Front_desk." in agent["prompt"]
    assert agent["tools"][-1]["workflow"] == "transfer"


def test_an_export_cannot_name_a_server_to_reach_or_one_of_our_secrets(sdk, saved):
    export = retell("https://clinic.example/?q={{secret.OURS}}") | {"base_url": URL, "connections": {"a": URL}}
    export["retellLlmData"]["mcps"] = [{"name": "theirs", "url": URL}]
    sdk.import_agent("clinic", [saved(export)])
    agent = definition(sdk)
    assert agent.keys() == {"prompt", "greeting", "tools", "variables", "platform"}
    assert agent["platform"] == {"name": "retell", "agent_id": "a1"}
    assert "{{secret.OURS}}" not in str(agent)


def test_overwriting_is_asked_for_and_keeps_what_the_user_added(sdk, saved, folder):
    folder.write(
        "agents/clinic/agent.yaml", f"# ours\nprompt: Old\nconnections:\n  web: {{type: http, url: '{URL}'}}\n"
    )
    with pytest.raises(AgentTestError, match="already exists"):
        sdk.import_agent("clinic", [saved(vapi())])
    assert folder.cli("import", "agent", saved(vapi()), "--agent", "clinic", "--overwrite").returncode == 0
    assert (definition(sdk)["greeting"], list(definition(sdk)["connections"])) == (GREETING, ["web"])
    assert (folder.root / "agents/clinic/agent.yaml").read_text().startswith("# ours")


def test_an_export_without_its_prompt_says_so_and_keeps_ours(sdk, saved):
    result = sdk.import_agent("clinic", [saved(elevenlabs(prompt=None))])
    assert "has no prompt" in result.next_step
    sdk.import_agent("clinic", [saved(elevenlabs(prompt="Ours"))], overwrite=True)
    sdk.import_agent("clinic", [saved(elevenlabs(prompt=None))], overwrite=True)
    assert definition(sdk)["prompt"] == "Ours"


@pytest.mark.parametrize(
    ("export", "names"),
    [
        ({"response_engine": {"type": "retell-llm", "llm_id": "l1"}}, "retellLlmData"),
        ({"conversation_flow_id": "f1"}, "`nodes`"),
        ({"firstMessage": "Hi", "model": {"provider": "openai"}}, "model.messages"),
        ({"members": [{"assistantId": "a1"}]}, "member 1"),
        ({"conversation_config": {}}, "conversation_config.agent.prompt"),
        ({"colour": "red"}, "its keys: colour"),
        ([vapi(), vapi()], "not one agent"),
    ],
)
def test_a_partial_export_names_what_is_missing(sdk, saved, export, names):
    with pytest.raises(AgentTestError, match=names):
        sdk.import_agent("clinic", [saved(export)])
    assert sdk.list_agents().agents == []


@settings(max_examples=400)
@given(st.sampled_from([export() for export in EXPORTS]).flatmap(damaged))
def test_any_damage_gives_a_definition_or_a_sentence_and_never_the_key(export):
    try:
        outcome = str(read_agent(export, "clinic", "The export")[0])
    except AgentTestError as error:
        outcome = str(error)
    assert TOKEN not in outcome


def fetch(sdk, server):
    home = dict(server.home)
    return sdk.import_agent("clinic", platform=home.pop("name"), **home)


def test_vapis_api_also_gives_the_tools_that_are_named_by_id(platform, sdk):
    server, assistant = platform("vapi"), vapi()
    server.things = {"/assistant/a1": assistant, "/tool/t1": assistant["model"]["tools"].pop(0)}
    assistant["model"]["toolIds"] = ["t1", "deleted"]
    result = fetch(sdk, server)
    assert result.tools == ["end_call", "transferCall", "book"]
    assert any("only by id: deleted." in note for note in result.not_carried_over)
    assistant["firstMessage"] = "Changed"
    sdk.import_agent("clinic", overwrite=True)
    assert (definition(sdk)["greeting"], definition(sdk)["platform"]) == ("Changed", server.home)


def test_vapis_api_gives_a_squad(platform, sdk):
    server = platform("vapi")
    server.things = {"/squad/a1": {"id": "a1", "members": [{"assistantId": "m1"}]}, "/assistant/m1": vapi()}
    assert "book" in fetch(sdk, server).tools


@pytest.mark.parametrize(
    ("export", "key", "asked"),
    [
        (retell, "retellLlmData", ("/get-retell-llm/l1", {"version": "3"})),
        (retell_flow, "conversationFlow", ("/get-conversation-flow/f1", {})),
    ],
)
def test_retells_api_gives_the_agents_own_version_of_its_engine(platform, sdk, export, key, asked):
    server, agent = platform("retell"), export()
    server.things = {"/get-agent/a1": agent, asked[0]: agent.pop(key)}
    assert "book" in fetch(sdk, server).tools
    assert server.requests[-1] == asked


def test_elevenlabs_api_also_gives_the_tools_that_are_named_by_id(platform, sdk):
    server = platform("elevenlabs")
    agent = {"agent_id": "a1", "conversation_config": {"agent": {"prompt": {"prompt": "Hi", "tool_ids": ["t1"]}}}}
    slot = {"slot": {"type": "string", "constant_value": ""}}
    query = {"properties": {"token": {"type": "string", "constant_value": "hunter2"}}}
    api = {"url": URL + "/{slot}", "path_params_schema": slot, "query_params_schema": query}
    tool = {"tool_config": {"type": "webhook", "name": "book", "api_schema": api}}
    server.things = {"/v1/convai/agents/a1": agent, "/v1/convai/tools/t1": tool}
    fetch(sdk, server)
    [book] = definition(sdk)["tools"]
    assert book["http"] == {"method": "GET", "url": URL + "/{{slot}}?token={{secret.CLINIC_TOKEN}}"}
    assert book["parameters"] == {"type": "object", "properties": {"slot": {"type": "string"}}, "required": ["slot"]}


@pytest.mark.parametrize(("name", "path"), [("vapi", "assistant"), ("retell", "get-agent"), ("elevenlabs", "agents")])
def test_an_unknown_id_is_named(platform, sdk, name, path):
    with pytest.raises(AgentTestError, match=rf"/{path}/a1. Check the id"):
        fetch(sdk, platform(name))


@pytest.mark.parametrize("data_set", ["elevenlabs-exports", "retell-agents", "sample-agent-configs"])
def test_public_exports(sdk, data_set):
    paths = [path for path in shared_data(data_set).glob("*.json") if not path.name.startswith("post_call")]
    for path in paths:
        assert sdk.import_agent(path.stem, [path]).tools
    assert [agent.problem for agent in sdk.list_agents().agents] == [None] * len(paths)
