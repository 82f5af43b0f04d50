"""Checks the facts that the agent stated, where the case has a data validation."""

from agenttest_runtime.grading.grade import GRADERS, Grading


@GRADERS.register("40 facts")
async def check_facts(grading: Grading) -> None:
    if "validation" in grading.case.attached:
        from agenttest_runtime.validation.verdicts import validate_call

        grading.grade.outcomes += await validate_call(grading)
