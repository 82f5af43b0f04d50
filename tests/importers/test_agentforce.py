import pytest

from agenttest_runtime.errors import AgentTestError

ORDERS = """\
## Topic: Orders
About orders
- Ask for the number.
- Look it up.
- Say where it is.
Tools for this topic: Find_Order"""
STEPS = {2: "Say where it is.", 0: "Ask for the number.", 1: "Look it up."}
TOPIC = "<masterLabel>Orders</masterLabel><description>About orders</description>" + "".join(
    f"<genAiPluginInstructions><description>{text}</description><sortOrder>{n}</sortOrder></genAiPluginInstructions>"
    for n, text in STEPS.items()
)
INPUTS = {"required": ["id"], "properties": {"id": {"title": "Id", "lightning:type": "lightning__integerType"}}}
PLANNER = "app/genAiPlannerBundles/Shop/Shop.genAiPlannerBundle"


def xml(tag, content):
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<{tag} xmlns="http://soap.sforce.com/2006/04/metadata">{content}</{tag}>'


def imported(sdk, folder):
    result = sdk.import_agent("shop", [folder.root / "app"])
    return result, sdk.get_definition("agent", "shop").definition


def test_a_bundle_with_its_own_topics_and_a_bot(sdk, saved, folder):
    action = "<fullName>Find_Order_179x</fullName><localDeveloperName>Find_Order</localDeveloperName>"
    saved(
        xml("GenAiPlannerBundle", f"<localTopics>{TOPIC}<localActions>{action}</localActions></localTopics>"), PLANNER
    )
    saved(INPUTS, "app/genAiPlannerBundles/Shop/localActions/Orders/Find_Order_179x/input/schema.json")
    version = (
        "<botDialogs><botSteps><botMessages><message>Hi!</message></botMessages></botSteps>"
        "<developerName>Welcome</developerName></botDialogs><entryDialog>Welcome</entryDialog><role>You help.</role>"
        "<conversationDefinitionPlanners><genAiPlannerName>Shop</genAiPlannerName></conversationDefinitionPlanners>"
    )
    saved(xml("BotVersion", version), "app/bots/Shop/v1.botVersion-meta.xml")
    _, agent = imported(sdk, folder)
    assert (agent["prompt"], agent["greeting"]) == (f"You help.\n\n{ORDERS}", "Hi!")
    assert agent["tools"][0]["parameters"] == {
        "type": "object",
        "properties": {"id": {"type": "integer"}},
        "required": ["id"],
    }


def test_shared_topics_are_followed_and_missing_ones_named(sdk, saved, folder):
    links = "".join(
        f"<genAiPlugins><genAiPluginName>{name}</genAiPluginName></genAiPlugins>" for name in ("Orders", "FAQ")
    )
    saved(xml("GenAiPlannerBundle", links), PLANNER)
    with pytest.raises(AgentTestError, match="files are missing: Orders, FAQ"):
        imported(sdk, folder)
    uses = "<genAiFunctions><functionName>Find_Order</functionName></genAiFunctions>"
    saved(xml("GenAiPlugin", TOPIC + uses), "app/genAiPlugins/Orders.genAiPlugin-meta.xml")
    saved(
        xml("GenAiFunction", "<description>Finds.</description>"), "app/f/Find_Order/Find_Order.genAiFunction-meta.xml"
    )
    result, agent = imported(sdk, folder)
    assert (agent["prompt"], agent["tools"]) == (ORDERS, [{"name": "Find_Order", "description": "Finds."}])
    assert "Topics and actions that are named but not defined: FAQ." in result.not_carried_over


SCRIPT = """\
# A shop
config:
   developer_name: "Shop"
system:
   messages:
      welcome: "Hi: \\"you\\"!"
   instructions: "You help."
start_agent router:
   reasoning:
      actions:
         begin: @utils.transition to @subagent.orders
            description: "They ask about an order"
subagent orders:
   actions:
      # The only one
      find_order:
         inputs:
            "Input:ids": list[integer]
               is_required: True
   reasoning:
      instructions: ->
         | First: use {!@actions.find}.
      actions:
         find: @actions.find_order
"""


def test_agent_script(sdk, saved, folder):
    saved(SCRIPT, "app/Shop/Shop.agent")
    saved("<AiAuthoringBundle/>", "app/Shop/Shop.bundle-meta.xml")
    _, agent = imported(sdk, folder)
    assert agent["greeting"] == 'Hi: "you"!'
    assert agent["prompt"] == (
        "You help.\n\n## Topic: router\n- Go to orders (begin): They ask about an order\n\n"
        "## Topic: orders\nFirst: use find.\nTools for this topic: find"
    )
    ids = {"Input_ids": {"type": "array", "items": {"type": "integer"}}}
    assert agent["tools"][0]["parameters"] == {"type": "object", "properties": ids, "required": ["Input_ids"]}


def test_a_cut_off_file_is_named(sdk, saved, folder):
    saved(xml("GenAiPlannerBundle", TOPIC)[:-40], PLANNER)
    with pytest.raises(AgentTestError, match=r"Shop.genAiPlannerBundle is not valid XML"):
        imported(sdk, folder)


def record_id(prefix, number=0):
    return f"{prefix}{number:012}AAA"


SHOP, ITS_TOPIC = record_id("16j"), record_id("179")


@pytest.fixture
def org(platform, sdk):
    """The planner Shop, and a topic that it does not have yet."""
    org = platform("agentforce")
    org.things = {
        "GenAiPlannerDefinition": [
            {"Id": record_id("16j", n), "DeveloperName": name} for n, name in ((1, "A"), (2, "B"), (0, "Shop"))
        ],
        "GenAiPluginDefinition": [
            {"Id": ITS_TOPIC, "DeveloperName": "Orders", "MasterLabel": "Orders", "Description": "About orders"}
        ],
        "GenAiPluginInstructionDef": [
            {"Id": record_id("17A", n), "GenAiPluginDefinitionId": ITS_TOPIC, "Description": text, "SortOrder": n}
            for n, text in STEPS.items()
        ],
    }
    home = {"platform": "agentforce", "base_url": org.home["base_url"], "secret": "PLATFORM_KEY"}
    org.fetch = lambda agent_id="Shop": sdk.import_agent("shop", agent_id=agent_id, **home)
    return org


@pytest.mark.parametrize(
    ("topic", "action"),
    [(ITS_TOPIC, record_id("172")), (ITS_TOPIC[:15], record_id("172")[:15]), ("Orders", "Find_Order")],
)
def test_by_api_shared_topics_are_linked_by_id_or_name(org, sdk, topic, action):
    org.things |= {
        "GenAiPlannerFunctionDef": [
            {"Id": record_id("17D", n), "PlannerId": SHOP, "Plugin": name}
            for n, name in enumerate((topic, "Standard__FAQ", "Not a name') OR Id != ('"))
        ],
        "GenAiPluginFunctionDef": [{"Id": record_id("17E"), "PluginId": ITS_TOPIC, "Function": action}],
        "GenAiFunctionDefinition": [{"Id": record_id("172"), "DeveloperName": "Find_Order"}],
    }
    result = org.fetch()
    assert sdk.get_definition("agent", "shop").definition["prompt"] == ORDERS
    assert any("not defined: Standard__FAQ, Not a name" in note for note in result.not_carried_over)


def test_by_api_a_planners_own_topics_and_actions_need_no_link(org, sdk):
    org.things["GenAiPluginDefinition"][0]["PlannerId"] = SHOP
    names = {"DeveloperName": "Find_Order_179x", "LocalDeveloperName": "Find_Order"}
    org.things["GenAiFunctionDefinition"] = [
        {"Id": record_id("172"), "PluginId": ITS_TOPIC, "PlannerId": SHOP, **names},
        {"Id": record_id("172", 1), "PlannerId": SHOP, "DeveloperName": "Answer"},
        {"Id": record_id("172", 2), "PlannerId": record_id("16j", 1), "DeveloperName": "Anothers"},
    ]
    assert org.fetch().tools == ["Answer", "Find_Order"]
    assert sdk.get_definition("agent", "shop").definition["prompt"] == ORDERS


def test_by_api_no_uri_grows_past_the_limit(org):
    org.things["GenAiPluginDefinition"][0]["PlannerId"] = SHOP
    names = [f"Standard__{'Long' * 15}_{n}" for n in range(220)]
    org.things["GenAiPluginFunctionDef"] = [
        {"Id": record_id("17E", n), "PluginId": ITS_TOPIC, "Function": name} for n, name in enumerate(names)
    ]
    org.things["GenAiFunctionDefinition"] = [
        {"Id": record_id("172", n), "DeveloperName": names[n], "LocalDeveloperName": f"Act_{n}"} for n in (0, 219)
    ]
    assert org.fetch().tools == ["Act_0", "Act_219"]


def test_by_api_refusals_are_explained(org, monkeypatch):
    with pytest.raises(AgentTestError, match="Did you mean 'Shop'"):
        org.fetch("Shop'")
    org.limit_for(3600)
    with pytest.raises(AgentTestError, match=r"too many requests.*rate limit is used up"):
        org.fetch()
    assert org.turned_away == 1
    monkeypatch.setenv("AGENTTEST_SECRET_PLATFORM_KEY", "an-expired-token")
    with pytest.raises(AgentTestError, match=r"INVALID_SESSION_ID.*key is current"):
        org.fetch()
