"""Has the judge grade the test's criteria, all in one request."""

from typing import Literal

from pydantic import Field

from agenttest_runtime.conversation.call import Call, Trouble
from agenttest_runtime.conversation.transcript import as_data, fenced
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.grading.evidence import find_quote
from agenttest_runtime.grading.grade import GRADERS, Grading
from agenttest_runtime.grading.results import Outcome
from agenttest_runtime.llm.gateway import MalformedAnswer, MeteredModel
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record

NO_JUDGE = "No judge is configured. Grade it with submit_grades, or set ANTHROPIC_API_KEY or [models] judge."

Verdict = Literal["pass", "fail", "no_evidence"]


class Judgement(Record):
    criterion: int = Field(description="The criterion's number.")
    reasoning: str
    quote: str = Field(default="", description="Words copied exactly from one turn or tool call.")
    rests_on_absence: bool = Field(default=False, description="The verdict rests on something not being said or done.")
    verdict: Verdict
    advice: str = Field(default="", description="Unless it passes: one change to the agent that would make it pass.")


class Judgements(Record):
    grades: list[Judgement]
    caller_out_of_role: str = Field(default="", description="The caller's words where it left its role, or nothing.")


@GRADERS.register("30 criteria")
async def judge_criteria(grading: Grading) -> None:
    criteria, call = grading.case.test.criteria, grading.call
    if not criteria:
        return
    judge = grading.scope.optional_model("judge", grading.grade.usage)
    outcomes = [waiting(criterion, NO_JUDGE) for criterion in criteria]
    for again in (False, True):  # a second request only for what the first left without a usable grade
        numbers = [number for number, outcome in enumerate(outcomes, 1) if outcome.status == "incomplete"]
        if not numbers or judge is None:
            break
        try:
            answer = await _ask(judge, grading, numbers, [outcomes[number - 1].reason for number in numbers if again])
        except AgentTestError as error:
            for number in numbers:
                outcomes[number - 1] = waiting(criteria[number - 1], f"The judge failed. {error}")
            if isinstance(error, MalformedAnswer):
                continue
            break
        if _left_its_role(grading, answer.caller_out_of_role):
            quote = shorten(answer.caller_out_of_role, 120)
            call.trouble = Trouble(
                blame="caller", reason=f'The simulated caller left its role: "{quote}". Try a stronger [models] caller.'
            )
            return
        for number in numbers:
            given = [grade for grade in answer.grades if grade.criterion == number]
            if len({grade.verdict for grade in given}) == 1:
                outcomes[number - 1] = verified(call, criteria[number - 1], given[0], judge.name)
            else:
                outcomes[number - 1] = waiting(
                    criteria[number - 1], "The judge gave no single grade. Grade it with submit_grades."
                )
    grading.grade.outcomes += outcomes


async def _ask(judge: MeteredModel, grading: Grading, numbers: list[int], faults: list[str]) -> Judgements:
    test = grading.case.test
    listed = "\n".join(f"{number}. {fenced(test.criteria[number - 1])}" for number in numbers)
    text = prompt("judge_call", transcript=as_data(grading.call), criteria=listed)
    if faults:
        text += f"\n\n{prompt('judge_correction', faults=fenced(faults))}"
    return await judge.ask(Judgements, prompt("judge"), text, max_tokens=1000 + 400 * len(numbers), temperature=0)


def _left_its_role(grading: Grading, quote: str) -> bool:
    """Only the simulated caller's own lines count: a script says what its author meant it to."""
    caller = grading.case.test.caller
    found = find_quote(grading.call, quote, "caller") if caller.goal else None
    if found is None or found.turn is None:
        return False
    turn = grading.call.turns[found.turn]
    return turn.kind != "keypad" and (turn.intended or turn.text) not in [step.text for step in caller.script]


def waiting(criterion: str, why: str) -> Outcome:
    reason = f'"{shorten(criterion, 100)}" was not graded. {why}'
    return Outcome(
        kind="criterion", name=criterion, status="incomplete", blame="judge", reason=reason, graded_by="nobody"
    )


def verified(call: Call, criterion: str, judgement: Judgement, graded_by: str) -> Outcome:
    """The grade, if its evidence holds. The same rule binds a judge and an assistant."""
    evidence = find_quote(call, judgement.quote)
    if judgement.quote.strip() and evidence is None:
        return waiting(
            criterion, f'The quote "{shorten(judgement.quote, 100)}" is not in the call, which voids the grade.'
        )
    if evidence is None and not judgement.rests_on_absence and judgement.verdict != "no_evidence":
        return waiting(criterion, "The grade came with no quote, and does not rest on something being left unsaid.")
    met, why = judgement.verdict == "pass", shorten(judgement.reasoning, 600)
    if judgement.verdict == "no_evidence":
        why = f"no evidence. {why}"
    return Outcome(
        kind="criterion",
        name=criterion,
        status="passed" if met else "failed",
        blame=None if met else "agent",
        reason=why if met else f'"{shorten(criterion, 100)}" was not met: {why}',
        evidence=[evidence] if evidence else [],
        graded_by=graded_by,
        details={"advice": shorten(judgement.advice, 300)} if judgement.advice and not met else {},
    )
