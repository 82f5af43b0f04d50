"""One attempt at a test, on a worker. The worker stores the result, so it is safe as soon as it exists."""

import asyncio
from contextlib import asynccontextmanager
from copy import copy
from typing import Any

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.llm.gateway import Budget
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.runs.attempt import broken_off, run_job
from agenttest_runtime.runs.job import Case, Job
from agenttest_runtime.store import calls, runs
from agenttest_runtime.team.task import TASKS, Assignment, Task

NOT_REPEATED = (
    "The worker stopped during this attempt. It may already have dialled or run a real tool, so it was not repeated. "
    "Check what it did, then run it again."
)


async def attempt(assignment: Assignment) -> dict[str, Any]:
    runtime, payload = assignment.scope.runtime, assignment.payload
    place, call_id = calls.Place(**payload["place"]), payload["call_id"]
    if assignment.tries > 1 and (stored := await runtime.patiently(calls.get_many, [call_id])):
        return _spent(stored[0].call, stored[0].grade or Grade())

    @asynccontextmanager
    async def bundle() -> Any:
        yield Bundle.model_validate(await runtime.patiently(lambda database: database.snapshot(place.agent_hash)))

    async def store(call: Call, grade: Grade) -> None:
        await runtime.patiently(calls.add, [calls.Finished(call, grade, place, payload["case"])])

    case = Case.model_validate({**payload["case"], "bundle": await assignment.scope.shared.get("bundle", bundle)})
    live: dict[str, Call] = {}
    if assignment.tries > 1 and case.may_touch_real:
        call, grade = broken_off(Call(id=call_id, touched_real=True, end_reason="error"), NOT_REPEATED)
    else:
        scope = copy(assignment.scope)
        scope.budget = Budget(payload["most_tokens"], Usage(input_tokens=payload["tokens_used"]))
        job = Job(run_id=assignment.run_id, case=case, attempt=place.attempt, call_id=call_id, tries=assignment.tries)
        try:
            call, grade = await run_job(job, scope, live=live)
        except asyncio.CancelledError:
            if assignment.run_over and live:
                await store(*broken_off(live[call_id], runs.CUT_SHORT))
            raise
    await store(call, grade)
    return _spent(call, grade)


def _spent(call: Call, grade: Grade) -> dict[str, Any]:
    usage = call.usage.model_copy()
    usage.add(grade.usage)
    return {"usage": usage.model_dump(), "duration_ms": call.duration_ms or 0}


TASKS.register("attempt")(Task(attempt, lambda team: team.concurrency))
