import pytest
from starlette.responses import JSONResponse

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


def test_by_api_over_several_pages(platform, sdk):
    server = platform("agentforce")
    planner, topic, action = (prefix + "0" * 12 + "AAA" for prefix in ("16j", "179", "172"))
    server.things = {
        "GenAiPlannerDefinition": [{"Id": "1", "DeveloperName": name} for name in "AB"]
        + [{"Id": planner, "DeveloperName": "Shop"}],
        "GenAiPlannerFunctionDef": [{"PlannerId": planner, "Plugin": name} for name in (topic, "Standard__FAQ")],
        "GenAiPluginDefinition": [{"Id": topic, "MasterLabel": "Orders", "Description": "About orders"}],
        "GenAiPluginInstructionDef": [
            {"GenAiPluginDefinitionId": topic, "Description": text, "SortOrder": n} for n, text in STEPS.items()
        ],
        "GenAiPluginFunctionDef": [{"PluginId": topic, "Function": action}],
        "GenAiFunctionDefinition": [{"Id": action, "DeveloperName": "Find_Order"}],
    }
    home = {"platform": "agentforce", "base_url": server.home["base_url"], "secret": "PLATFORM_KEY"}
    with pytest.raises(AgentTestError, match="Did you mean 'Shop'"):
        sdk.import_agent("shop", agent_id="Shop'", **home)
    server.faults = [JSONResponse([{"message": "Too many", "errorCode": "REQUEST_LIMIT_EXCEEDED"}], 403)]
    with pytest.raises(AgentTestError, match="rate limit is used up"):
        sdk.import_agent("shop", agent_id="Shop", **home)
    result = sdk.import_agent("shop", agent_id="Shop", **home)
    assert sdk.get_definition("agent", "shop").definition["prompt"] == ORDERS
    assert any("Standard__FAQ" in note for note in result.not_carried_over)
    with pytest.raises(AgentTestError, match="cannot be fetched from Salesforce"):
        sdk.import_calls("shop")
