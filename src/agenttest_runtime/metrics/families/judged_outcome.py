"""Whether the caller got what they called for."""

from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.metrics.asking import on_scale, one_of, rubric, yes_or_no
from agenttest_runtime.metrics.base import Finding, Measured, Question, Subject, Unscored, metric
from agenttest_runtime.metrics.families.judged_quality import NO_INSTRUCTIONS, TEXT
from agenttest_runtime.metrics.families.outcome import EXPECTS_TRANSFER
from agenttest_runtime.metrics.targets import YES, Target, at_least

GRADES = {grade: grade.title() for grade in ("excellent", "good", "fair", "poor")}
GOOD_OR_BETTER = Target(one_of=("Excellent", "Good"))
CHAT_SATISFACTION = at_least(70)


@metric("Outcome", kind="yes_no", needs=TEXT, target=YES, judged=True, in_default_gate=True)
def task_completed(subject: Subject) -> Question:
    """Whether the agent did what the caller asked for."""
    return yes_or_no(rubric("task_completed") + _of_transfer(subject))


def _of_transfer(subject: Subject) -> str:
    return f" {rubric('transfer_expected')}" if subject.expected.expects_transfer else ""


@metric(
    "Outcome",
    kind="yes_no",
    target=YES,
    judged=True,
    in_default_gate=True,
    late=True,
    method="the test's criteria",
    not_applicable="the test has no criteria",
)
def expected_result_reached(subject: Subject) -> Measured | Unscored:
    """Whether the call met all of the test's criteria. It follows their grades, and costs no request of its own."""
    if not subject.expected.criteria:
        return Unscored("The test has no criteria.")
    graded = [outcome for outcome in subject.outcomes if outcome.kind == "criterion"]
    if missed := [outcome for outcome in graded if outcome.status == "failed"]:
        return Measured(False, missed[0].reason, missed[0].evidence)
    if len(graded) < len(subject.expected.criteria) or any(outcome.status == "incomplete" for outcome in graded):
        return Unscored("Not every criterion was graded.", applies=True)
    return Measured(True, "Every criterion was met.")


@metric(
    "Outcome",
    needs=TEXT,
    target=at_least(70),
    judged=True,
    in_default_gate=True,
    scale=(0, 100),
    not_applicable="the agent has no `prompt`",
)
def behavior_adherence(subject: Subject) -> Finding:
    """How well the agent followed its instructions, script and rules, from 0 to 100."""
    return on_scale(rubric("behavior_adherence"), 0, 100) if subject.expected.instructions else NO_INSTRUCTIONS


@metric("Outcome", kind="yes_no", needs=TEXT, target=YES, judged=True, not_applicable="no `steps` are given")
def workflow_verification(subject: Subject) -> Finding:
    """Whether the call follows the test's `steps`, or else the agent's, in order."""
    if not (steps := subject.expected.steps):
        return Unscored("Neither the test nor the agent lists steps.")

    def read(answer: str) -> Measured | None:
        given = [part.strip() for part in answer.split(",")]
        turns = [int(part) if part.isdecimal() and len(part) < 9 else None for part in given]
        known = all(
            part == "none" if turn is None else turn < len(call.turns) for part, turn in zip(given, turns, strict=True)
        )
        if len(given) != len(steps) or not known:
            return None
        details, reached = {"steps": [{"step": s, "turn": t} for s, t in zip(steps, turns, strict=True)]}, 0
        for step, turn in zip(steps, turns, strict=True):
            if turn is None or turn < reached:
                return Measured(False, f'"{step}" was {"left out" if turn is None else "too early"}.', details=details)
            reached = turn
        return Measured(True, details=details)

    call = subject.call
    form = (
        f"{len(steps)} turn numbers with commas between them, one for each step, with none for a step that is missing"
    )
    return Question(rubric("workflow_verification", steps=fenced(list(steps))), form, read)


@metric(
    "Outcome",
    kind="yes_no",
    needs=TEXT,
    target=YES,
    judged=True,
    in_default_gate=True,
    not_applicable="the test expects a transfer",
)
def first_call_resolution(subject: Subject) -> Finding:
    """Whether the caller's issue was fully solved on this call, with no follow-up needed."""
    return EXPECTS_TRANSFER if subject.expected.expects_transfer else yes_or_no(rubric("first_call_resolution"))


@metric(
    "Outcome",
    kind="label",
    needs=TEXT,
    target=GOOD_OR_BETTER,
    judged=True,
    in_default_gate=True,
    labels=GRADES.values(),
)
def accuracy(subject: Subject) -> Question:
    """How effectively and accurately the agent handled the call: Excellent, Good, Fair or Poor. Where the test expects
    a transfer, how cleanly it handed the caller over."""
    return one_of(rubric("accuracy") + _of_transfer(subject), GRADES)


@metric(
    "Outcome",
    kind="label",
    needs=TEXT,
    target=GOOD_OR_BETTER,
    judged=True,
    in_default_gate=True,
    labels=GRADES.values(),
)
def efficiency(subject: Subject) -> Question:
    """How clear and economical the agent was: Excellent, Good, Fair or Poor."""
    return one_of(rubric("efficiency"), GRADES)


@metric("Outcome", unit="%", needs=TEXT, target=at_least(50), judged=True, in_default_gate=True, scale=(0, 100))
def customer_satisfaction(subject: Subject) -> Question:
    """How satisfied the caller would be. A chat must reach 70%, like the other chat scores."""
    target = CHAT_SATISFACTION if subject.call.channel == "chat" else None
    return on_scale(rubric("customer_satisfaction"), 0, 100, lambda value: Measured(value, target=target))
