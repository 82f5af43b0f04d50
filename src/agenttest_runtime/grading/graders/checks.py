"""Evaluates the test's checks."""

from agenttest_runtime.grading.grade import GRADERS, Grading


@GRADERS.register("20 checks")
async def evaluate_checks(grading: Grading) -> None:
    for check in grading.case.test.checks:
        outcome = check.evaluate(grading.call, grading.grade)
        outcome.name = check.describe()
        if outcome.status == "failed" and (advice := check.advice()):
            outcome.details = {**outcome.details, "advice": advice}
        grading.grade.outcomes.append(outcome)
