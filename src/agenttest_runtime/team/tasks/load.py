"""A share of a load test, on a worker. A worker takes one at a time, and spreads it over its cores."""

from agenttest_runtime.team.task import TASKS, Assignment, Task


async def load(assignment: Assignment) -> None:
    from agenttest_runtime.perf.remote import serve_share

    await serve_share(assignment.payload, assignment.scope.runtime, assignment.tries)


TASKS.register("load")(Task(load, lambda team: 1))
