"""One attempt, from job to grade. The same function runs it in this process or on a worker."""

from contextlib import AsyncExitStack, nullcontext

from agenttest_runtime.conversation.call import Call, Trouble
from agenttest_runtime.conversation.callers import Caller, ScriptedCaller
from agenttest_runtime.conversation.loop import converse, note_trouble
from agenttest_runtime.grading.grade import grade_call
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.record import now
from agenttest_runtime.runs.job import Attempt, Job
from agenttest_runtime.runs.observer import observers_of
from agenttest_runtime.runs.pacing import Seat
from agenttest_runtime.runtime import Scope

SIMULATIONS = 3


def make_caller(attempt: Attempt, seat: Seat | None = None) -> Caller:
    spec = attempt.case.test.caller
    if not spec.goal:
        return ScriptedCaller(spec.script)
    from agenttest_runtime.conversation.simulated import SimulatedCaller

    simulated = SimulatedCaller(spec, attempt.scope.model("caller", attempt.call.usage))
    return ScriptedCaller(spec.script, seat.for_thinking(simulated) if seat else simulated)


async def run_job(
    job: Job, scope: Scope, seat: Seat | None = None, live: dict[str, Call] | None = None
) -> tuple[Call, Grade]:
    """Hold the conversation and grade it. It never raises, except to be cancelled.

    `seat` is held while the agent is engaged, and not while grading. The call is put in `live` once it starts.
    """
    spent, live = Usage(), {} if live is None else live
    last = job.tries * SIMULATIONS
    for simulation in range(last - SIMULATIONS + 1, last + 1):
        call = Call(id=job.call_id, usage=spent, metadata={"simulation": simulation} if simulation > 1 else {})
        attempt = Attempt(job.case, scope, call, job.run_id, job.attempt)
        try:
            async with AsyncExitStack() as observing, seat or nullcontext():
                live[call.id], call.started_at = call, now()
                for observer in observers_of(job.case):
                    await observing.enter_async_context(observer.around(attempt))
                await converse(make_caller(attempt, seat), job.case.connection.connect(attempt))
        except Exception as error:
            note_trouble(call, error)
        mask_observed(attempt)
        held = call.trouble is None
        grade = await grade_call(call, job.case, scope)
        # The judge found the caller out of its role, which says nothing about the agent: hold it again.
        if not (held and call.trouble) or call.touched_real or simulation == last:
            break
        spent.add(grade.usage)
    return call, grade


def mask_observed(attempt: Attempt) -> None:
    """An agent may pass its token on to a tool or a trace, which reach us beside the connection that knows it."""
    if (secrets := attempt.secrets) and secrets is not attempt.runtime.secrets:
        for made in attempt.call.tool_calls:
            made.arguments, made.result, made.error = secrets.mask_json([made.arguments, made.result, made.error])
        for span in attempt.call.spans:
            span.attributes, span.error = secrets.mask_json([span.attributes, span.error])


def broken_off(call: Call, reason: str) -> tuple[Call, Grade]:
    """The result of an attempt that was stopped from outside. What was said so far is kept."""
    if call.end_reason == "unknown":
        call.end_reason = "cancelled"
    call.trouble = call.trouble or Trouble(blame="line", reason=reason)
    grade = Grade()
    grade.decide(call)
    return call, grade
