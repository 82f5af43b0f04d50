"""A verdict for each fact of a call's data validation."""

from typing import Any

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.kinds.validation import Endpoint, ToolResult, Validation
from agenttest_runtime.errors import Blame, shorten
from agenttest_runtime.grading.grade import Grading
from agenttest_runtime.grading.graders.criteria import NO_JUDGE
from agenttest_runtime.grading.results import Outcome
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.templates import as_text
from agenttest_runtime.validation.facts import Fact
from agenttest_runtime.validation.found import Truth
from agenttest_runtime.validation.judging import judge_facts
from agenttest_runtime.validation.lookups import from_tools, look_up, variable_values
from agenttest_runtime.validation.statements import Statement, statements_in

MOST_EVIDENCE = 5


async def validate_call(grading: Grading) -> list[Outcome]:
    call, config = grading.call, Validation.model_validate(grading.case.attached["validation"])
    from_call = from_tools(config, call)
    truths = [*await _looked_up(config, grading), *(truth for truth, _ in from_call)]
    never_called = {truth.label for truth, certain in from_call if certain}
    sources: list[Endpoint | ToolResult] = [*config.endpoints, *config.tool_results]
    mappings = [mapping for source in sources for mapping in source.validation_mappings]
    facts = [Fact(mapping, truth) for mapping, truth in zip(mappings, truths, strict=True)]
    said = statements_in(call, facts)

    judge = grading.scope.optional_model("judge", grading.grade.usage)
    unsettled = [fact for fact in facts if judge and _needs_judge(fact, said[fact.truth.label])]
    judged = await judge_facts(judge, call, unsettled) if judge else {}
    outcomes = []
    for fact in facts:
        truth = fact.truth
        statements, answer = said[truth.label], judged.get(truth.label)
        if truth.status != "fetched" and (statements or truth.label not in never_called):
            outcome = _unverified(truth, truth.reason or "", truth.blame or "test", statements)
        elif judge and isinstance(answer, list):
            outcome = _decided(call, truth, [*(each for each in statements if each.agrees and not answer), *answer])
            outcome.graded_by = judge.name
        elif isinstance(answer, str):
            outcome = _unverified(truth, answer, "judge", statements)
        else:
            outcome = _decided(call, truth, statements)
        outcomes.append(outcome)
    return outcomes


async def _looked_up(config: Validation, grading: Grading) -> list[Truth]:
    """The call keeps what was true when it ended, so that grading it again later does not hold it to newer data."""
    call, key = grading.call, content_hash([endpoint.dump() for endpoint in config.endpoints])
    kept: dict[str, Any] = call.metadata.get("looked_up", {})
    if kept.get("config") == key:
        return [Truth.model_validate(truth) for truth in kept["facts"]]
    values = variable_values(config, Attempt(grading.case, grading.scope, call).values())
    truths = [truth for lookup in await look_up(config, values, grading.scope.runtime) for truth in lookup.facts]
    if truths and all(truth.status == "fetched" for truth in truths):
        call.metadata["looked_up"] = {"config": key, "facts": [t.model_dump(exclude_defaults=True) for t in truths]}
    return truths


def _needs_judge(fact: Fact, statements: list[Statement]) -> bool:
    """Words can be contradicted in ways that no rule foresees, so a judge reads every fact that is not a value."""
    verdicts = {statement.agrees for statement in statements}
    if fact.truth.status != "fetched" or False in verdicts:
        return False
    return verdicts != {True} or fact.kind == "text"


def _decided(call: Call, truth: Truth, statements: list[Statement]) -> Outcome:
    true = shorten(as_text(truth.value), 100)
    wrong = [statement for statement in statements if statement.agrees is False]
    if heard := [each for each in wrong if not call.turns[each.evidence.turn or 0].doubtful]:
        reason = f'The agent stated "{shorten(heard[0].stated, 100)}" for {truth.label}, but {truth.source} has {true}.'
        return _outcome(truth, "failed", "agent", reason, heard)
    if wrong:
        why = f'"{shorten(wrong[0].stated, 100)}" differs from {true}, but may be misheard. Listen to the recording.'
        return _unverified(truth, why, "line", wrong)
    if unsure := [statement for statement in statements if statement.agrees is None]:
        why = (
            f'Code cannot tell whether "{shorten(unsure[0].evidence.quote or "", 100)}" agrees with {true}. {NO_JUDGE}'
        )
        return _unverified(truth, why, "judge", unsure)
    if not statements:
        return _outcome(truth, "not_applicable", None, f"Not discussed: the agent never stated {truth.label}.", [])
    reason = f'The agent stated "{shorten(statements[0].stated, 100)}", and {truth.source} has {true}.'
    return _outcome(truth, "passed", None, reason, statements)


def _unverified(truth: Truth, why: str, blame: Blame, statements: list[Statement]) -> Outcome:
    outcome = _outcome(truth, "incomplete", blame, f"Cannot verify {truth.label}. {why}", statements)
    outcome.graded_by = "nobody"
    return outcome


def _outcome(truth: Truth, status: Any, blame: Blame | None, reason: str, statements: list[Statement]) -> Outcome:
    return Outcome(
        kind="fact",
        name=truth.label,
        status=status,
        blame=blame,
        reason=reason,
        evidence=[statement.evidence for statement in statements[:MOST_EVIDENCE]],
        details={
            "verdict": {"passed": "pass", "failed": "fail"}.get(status, "cannot_verify"),
            "stated": statements[0].stated if statements else None,
            "truth": truth.value,
            "source": truth.source,
            "json_path": truth.json_path,
            "fetch": truth.status,
        },
    )
