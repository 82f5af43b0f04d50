"""A Salesforce Agentforce agent, from its Metadata API files or from the records that its REST API gives."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from agenttest_runtime.importers.agents.draft import Draft
from agenttest_runtime.importers.building import Entry, Unreadable, part, reading
from agenttest_runtime.importers.records import opened, parsed

_SUFFIXES = {".genaiplannerbundle", ".genaiplanner", ".genaiplugin", ".genaifunction", ".bot", ".botversion"}
_TYPES = {
    "lightning__booleanType": "boolean",
    "lightning__integerType": "integer",
    "lightning__numberType": "number",
    "lightning__listType": "array",
    "lightning__objectType": "object",
}


def is_metadata(path: Path) -> bool:
    return Path(path.name.removesuffix("-meta.xml")).suffix.lower() in _SUFFIXES


def matches(export: Entry) -> bool:
    return "planner" in export and "topics" in export


def read(export: Entry, draft: Draft) -> None:
    """`export` is what `gathered` or the platform's client makes."""
    draft.agent_id = export["planner"]
    draft.fields |= {"description": export.get("label"), "greeting": export.get("greeting")}
    draft.write(export.get("description"), export.get("role"), export.get("company"))
    for action in export.get("actions") or ():
        _action(action, draft)
    for topic in export["topics"]:
        tools = [_action(action, draft) for action in topic["actions"]]
        draft.write(
            f"## Topic: {topic['label']}",
            topic.get("description"),
            topic.get("scope"),
            *(f"- {instruction}" for instruction in topic["instructions"] if instruction),
            f"Tools for this topic: {', '.join(tools)}" if tools else None,
        )
    if missing := export.get("missing"):
        if not export["topics"]:
            raise Unreadable(f"names topics whose files are missing: {', '.join(missing)}. Add the GenAiPlugin files.")
        draft.leave_out(f"Topics and actions that are named but not defined: {', '.join(missing)}.")
    if export.get("scripted"):
        draft.leave_out(
            "The script's logic. Conditions in instructions stay as text; variables and hooks are left out."
        )
    if not export.get("greeting"):
        draft.leave_out("The greeting, which is in the bot version's file. Set `greeting`.")
    draft.leave_out("Routing by topic: the topics are sections of one prompt, with every tool on offer throughout.")
    draft.leave_out("What the actions do: Apex, flows and prompt templates run in Salesforce. They can be stubbed.")


def _action(action: Entry, draft: Draft) -> str:
    inputs = action.get("inputs")
    if inputs is None:
        draft.leave_out(f"The parameters of {action['name']}, which are in its input/schema.json.")
    else:
        typed = {  # a prompt template's inputs are named like Input:id, which model providers refuse
            name.replace(":", "_"): {
                **each,
                "type": each.get("type") or _TYPES.get(each.get("lightning:type"), "string"),
            }
            for name, each in part(inputs, "properties").items()
        }
        inputs = {"properties": typed, "required": [name.replace(":", "_") for name in inputs.get("required", ())]}
    return draft.tool(action["name"], action.get("description"), inputs)


def gathered(paths: Sequence[Path]) -> Entry:
    """One agent, from its planner and whichever topic, action, bot and schema files are among `paths`."""
    found: dict[str, dict[str, ElementTree.Element]] = {}
    schemas: dict[str, Entry] = {}
    for path in paths:
        if path.parts[-2:] == ("input", "schema.json"):
            with reading(f"{path.parts[-3]}/input/schema.json"), opened(path) as file:
                schemas[path.parts[-3]] = parsed(file.read())
        elif is_metadata(path):
            root = _xml(path)
            found.setdefault(root.tag.removesuffix("Bundle"), {})[path.name.partition(".")[0]] = root
    planners = found.get("GenAiPlanner", {})
    if len(planners) != 1:
        raise Unreadable(
            f"The files hold {len(planners)} Agentforce planners{': ' * bool(planners)}{', '.join(planners)}. "
            "Name one GenAiPlannerBundle, with the folders of its topics, actions and bot."
        )
    [(name, planner)] = planners.items()
    missing: list[str] = []

    def members(owner: ElementTree.Element, local: str, links: str, kind: str) -> list[ElementTree.Element]:
        linked = [link.text or "" for link in owner.iterfind(links)]
        missing.extend(link for link in linked if link not in found.get(kind, {}))
        return [*owner.iterfind(local), *(found[kind][link] for link in linked if link in found.get(kind, {}))]

    def actions(owner: ElementTree.Element, local: str, links: str) -> list[Entry]:
        stems = {id(root): stem for stem, root in found.get("GenAiFunction", {}).items()}
        return [
            {
                "name": each.findtext("localDeveloperName") or _full_name(each, stems),
                "description": each.findtext("description"),
                "inputs": schemas.get(_full_name(each, stems)),
            }
            for each in members(owner, local, links, "GenAiFunction")
        ]

    topics = [
        {
            "label": topic.findtext("masterLabel") or topic.findtext("developerName"),
            "description": topic.findtext("description"),
            "scope": topic.findtext("scope"),
            "instructions": [
                each.findtext("description")
                for each in sorted(topic.iterfind("genAiPluginInstructions"), key=_sort_order)
            ],
            "actions": actions(topic, "localActions", "genAiFunctions/functionName"),
        }
        for topic in members(planner, "localTopics", "genAiPlugins/genAiPluginName", "GenAiPlugin")
    ]
    versions = [*found.get("BotVersion", {}).values()]
    versions += [version for bot in found.get("Bot", {}).values() for version in bot.iterfind("botVersions")]
    ours = [each for each in versions if each.findtext("conversationDefinitionPlanners/genAiPlannerName") == name]
    version = ours[-1] if ours else ElementTree.Element("BotVersion")
    entry = [
        d for d in version.iterfind("botDialogs") if d.findtext("developerName") == version.findtext("entryDialog")
    ]
    return {
        "planner": name,
        "label": planner.findtext("masterLabel"),
        "description": planner.findtext("description"),
        "role": version.findtext("role"),
        "company": version.findtext("company"),
        "greeting": entry[0].findtext("botSteps/botMessages/message") if entry else None,
        "topics": topics,
        "actions": actions(planner, "plannerActions", "genAiFunctions/genAiFunctionName"),
        "missing": missing,
    }


def _full_name(action: ElementTree.Element, stems: dict[int, str]) -> str:
    return stems.get(id(action)) or action.findtext("fullName") or action.findtext("developerName") or ""


def _sort_order(instruction: ElementTree.Element) -> int:
    order = instruction.findtext("sortOrder") or ""
    return int(order) if order.isdecimal() else 0


def _xml(path: Path) -> ElementTree.Element:
    with reading(path.name), opened(path) as file:
        try:
            root = ElementTree.fromstring(file.read().lstrip())
        except ElementTree.ParseError as error:
            raise Unreadable(f"is not valid XML ({error}). Retrieve it again.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root
