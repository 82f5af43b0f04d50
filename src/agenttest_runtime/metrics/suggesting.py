"""Custom metrics proposed from an agent's prompt. They are kept, so asking again costs nothing."""

from typing import Literal

from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.definitions.kinds.metric import CustomMetric
from agenttest_runtime.definitions.kinds.profile import Profile
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import DefinitionError, ModelError
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.metrics.custom import profile_keys
from agenttest_runtime.metrics.screening import refuse_misuse
from agenttest_runtime.metrics.views import SuggestedMetrics
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record
from agenttest_runtime.runtime import Runtime

KIND = "metric suggestions"
MOST = 6


class Proposal(Record):
    name: str
    type: Literal["yes_no", "rating"]
    prompt: str


class Proposals(Record):
    metrics: list[Proposal]


async def suggest(runtime: Runtime, agent: str, refresh: bool) -> SuggestedMetrics:
    from agenttest_runtime.store import items

    workspace = runtime.workspace
    if not (instructions := workspace.read(Agent, agent).prompt):
        raise DefinitionError(f"Metrics are suggested from the agent's prompt, and {agent} has none. Add its `prompt`.")
    keys = sorted(
        {key for each in workspace.read_all(Profile, agent).values() if each.value for key in each.value.keys}
    )
    basis = content_hash([instructions, keys])
    if not refresh and (kept := await runtime.stored(items.find, KIND, id=agent)):
        return SuggestedMetrics(metrics=kept[0].body["metrics"], outdated=kept[0].body["basis"] != basis)
    have = [each.value.prompt for each in workspace.read_all(CustomMetric, agent).values() if each.value]
    given = fenced({"instructions": instructions, "profile_keys": keys, "has_already": list(filter(None, have))})
    proposed = await runtime.scope().model("author", Usage()).ask(Proposals, prompt("metric_suggest"), given)
    metrics = [each.model_dump() for each in proposed.metrics if _usable(each, keys) and each.prompt not in have][:MOST]
    if not metrics:
        raise ModelError("The model proposed no usable metric. Try again, or use a stronger [models] author.")
    body = {"metrics": metrics, "basis": basis}
    await runtime.stored(items.put, items.Item(kind=KIND, id=agent, agent=agent, state="offered", body=body))
    return SuggestedMetrics(metrics=metrics)


def _usable(proposal: Proposal, keys: list[str]) -> bool:
    try:
        refuse_misuse(proposal.prompt)
        return set(profile_keys(validate(CustomMetric, proposal.model_dump(), "metric"))) <= set(keys)
    except DefinitionError:
        return False
