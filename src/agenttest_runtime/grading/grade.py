"""Grading a call against the case that produced it. It needs nothing but the `Call`, so it can be done again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.loop import trouble_from
from agenttest_runtime.grading.check import failed
from agenttest_runtime.grading.results import Grade, Outcome
from agenttest_runtime.registry import Registry

if TYPE_CHECKING:
    from agenttest_runtime.runs.job import Case
    from agenttest_runtime.runtime import Scope


@dataclass
class Grading:
    """What a grader works on. It adds to `grade`, and charges its model requests to `grade.usage`."""

    call: Call
    case: Case
    scope: Scope
    grade: Grade
    earlier: Grade | None = None
    """The call's last grade, where that was by the same definitions."""


Grader = Callable[[Grading], Awaitable[None]]

GRADERS: Registry[Grader] = Registry("grader", "agenttest_runtime.grading.graders")
"""They run in the order of their names, which start with a number."""


async def grade_call(call: Call, case: Case, scope: Scope, earlier: Grade | None = None) -> Grade:
    grade = Grade()
    for name, grader in sorted(GRADERS.built_in().items()):
        if call.trouble:
            break
        try:
            await grader(Grading(call, case, scope, grade, earlier))
        except Exception as error:  # a broken grader must cost neither the call nor the other graders' results
            trouble = trouble_from(error)
            grade.outcomes.append(
                Outcome(name=name.partition(" ")[2], status="incomplete", blame="test", reason=trouble.reason)
            )
    if call.trouble:
        grade.outcomes = []
    elif not call.turns and call.channel == "chat" and call.end_reason == "caller_hangup":
        grade.outcomes = []  # nothing was said, so nothing was tested
    elif call.turns and not call.said_by("agent") and not call.tool_calls:
        # Saying nothing satisfies every "never" and "within".
        grade.outcomes.append(failed("The agent never replied.").model_copy(update={"name": "The agent replies"}))
    elif why := _left_untried(call, case, grade):
        advice = "Add a check of what it should do, such as agent_ends_conversation or reply_contains."
        reason = f"The test only forbids things, and {why}. {advice}"
        grade.outcomes.append(Outcome(name="The script is played", status="incomplete", blame="test", reason=reason))
    grade.decide(call)
    return grade


def _left_untried(call: Call, case: Case, grade: Grade) -> str | None:
    """Why checks of absence prove nothing: the agent left before the steps that might have tempted it."""
    checks, statuses = case.test.checks, [outcome.status for outcome in grade.outcomes]
    if not checks or statuses != ["passed"] * len(checks) or not all(check.of_absence for check in checks):
        return None
    if unsent := call.metadata.get("unsent_steps"):
        return f"the agent ended the conversation before {unsent} of the caller's steps"
    acted = max([index + 1 for index, _ in call.said_by("agent")] + [made.turn for made in call.tool_calls], default=0)
    if (unanswered := sum(turn.kind == "message" for turn in call.turns[acted:])) > 1:
        return f"the agent did not answer the caller's last {unanswered} messages"
    return "the agent's last answer did not come within reply_timeout" if _gave_up(call, acted) else None


def _gave_up(call: Call, acted: int) -> bool:
    """In chat, an empty reply is the whole answer. On a call, the answer may have come after the caller hung up."""
    if call.channel != "audio" or call.end_reason not in ("completed", "caller_hangup"):
        return False
    from agenttest_runtime.analysis.timeline import Timeline

    timeline = Timeline.of_turns(call)
    asked = any(turn.kind in ("message", "keypad", "interruption") for turn in call.turns[acted:])
    return asked and not any(map(timeline.parts_company, timeline.turns_of("caller")[-1:]))
