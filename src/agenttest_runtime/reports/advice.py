"""The assessment of a version, with a model's strengths and recommendations where there is one."""

from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.versions import resolve
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.prompts import prompt
from agenttest_runtime.reports.assessment import Advice, Assessment
from agenttest_runtime.reports.findings import Findings, gather
from agenttest_runtime.reports.golive import assess
from agenttest_runtime.reports.shown import shown_calls, shown_text
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.store import items
from agenttest_runtime.store.database import Database

KIND = "go_live_advice"
EXAMPLES = 20
POINTS = 4


def assessed(
    database: Database, workspace: Workspace, agent: str, version: tuple[str, Bundle]
) -> tuple[Assessment, Findings]:
    """It asks no model, but has what one said earlier about the same results."""
    found = gather(database, workspace, agent, *version)
    assessment = assess(found)
    for item in items.find(database, KIND, id=_key(found)):
        assessment = assessment.model_copy(update=item.body)
    return assessment, found


def _key(found: Findings) -> str:
    attempts = [(each.id, each.status) for tally in found.tallies.values() for each in tally.attempts]
    return content_hash([found.agent, sorted(found.tests), attempts, found.load_test and found.load_test.id])


async def advised(runtime: Runtime, agent: str, version: str | None, advice: bool = True) -> Assessment:
    workspace = runtime.workspace
    assessment, found = await runtime.stored(
        lambda database: assessed(database, workspace, agent, resolve(workspace, agent, version))
    )
    model = runtime.scope().optional_model("author", Usage()) if advice else None
    if model is None or assessment.advised_by or not assessment.attempts:
        return assessment
    text = await runtime.stored(_facts, assessment, found)
    try:
        answer = await model.ask(Advice, prompt("go_live"), text, max_tokens=1000, temperature=0)
    except AgentTestError as error:
        assessment.note = f"There are no recommendations from the model. {error}"
        return assessment
    said = {name: [shown_text(shorten(point, 300)) for point in points[:POINTS]] for name, points in answer}
    body = {**said, "advised_by": model.name}
    await runtime.stored(items.put, items.Item(kind=KIND, id=_key(found), agent=agent, body=body))
    return assessment.model_copy(update=body)


def _facts(database: Database, assessment: Assessment, found: Findings) -> str:
    failing = [tally.failures[0].id for tally in found.tallies.values() if tally.failures]
    failures = [
        {"test": each.place.test, "reason": shorten(each.grade.reason, 400)}
        for each in shown_calls(database, failing[:EXAMPLES])
    ]
    passing = [test for (test, _, _), tally in found.tallies.items() if tally.checked and not tally.failures]
    facts = {**assessment.model_dump(exclude_defaults=True), "failures": failures, "passing": passing[: 2 * EXAMPLES]}
    return f"<results>\n{fenced(facts)}\n</results>"
