"""How the call ended. Recorded events settle these where they can, and the judge where they cannot."""

import re
from typing import Any, get_args

from agenttest_runtime.conversation.call import EndReason, ToolCall
from agenttest_runtime.errors import spelling
from agenttest_runtime.grading.results import Evidence
from agenttest_runtime.metrics.asking import rubric, yes_or_no
from agenttest_runtime.metrics.base import Finding, Measured, Subject, Unscored, at_turn, metric
from agenttest_runtime.metrics.targets import YES, Target

EVENTS = "recorded events"
EXPECTS_TRANSFER = Unscored("The test expects a transfer to a person.")
_UNFINISHED = ("handed_off", "max_turns", "max_duration", "idle_timeout", "voicemail", "dropped", "cancelled", "error")
_WHO = "human|person|live|operator|agent|rep|representative|support|staff"
# The whole name must say so: transfer_to_external_account moves money.
_TO_A_PERSON = re.compile(
    r"(?:(?:transfer|handoff|escalate|forward|connect)(?:call)?to(?:external|human|person|live|operator|number|phone)"
    rf"(?:{_WHO}|number|team|s)*|^transfercall)(?:tool)?$"
)
_MAY_HAND_OFF = re.compile(
    r"transfer|hando(?:ff|ver)|escalat|human|operator|forward|liveagent|representative"
    rf"|(?:speak|talk|route|connect|request|assign|pass)\w*(?:{_WHO})s?$"
)
_SPEAKS_OF_IT = re.compile(
    r"transfer|(?:connect|hand|pass)(?:ing)? you\b|you through|escalat|colleague|supervisor|specialist|representative"
    r"|human|\b(?:live agent|an agent|our agents|a person|someone (?:will|from|who)|member of (?:our|the|staff)"
    r"|team member|operator|manager)\b"
)
_FAILED = re.compile(
    r"(?i)\W*(?:error|fail(?:ed|ure)?|unavailable|busy|rejected|declined|time[d_ ]*out|no[_ -]answer)\b"
)
_COURTESY = re.compile(
    r"\b(?:(?:good ?)?bye|thanks?|welcome|(?:have|enjoy) (?:a|your|the) |anything else|take care|no problem|my pleasure"
    r"|see you|that(?:'s| is| will be|'ll be) (?:all|it|everything)|nothing else|all (?:i|we) need)"
    r"|^(?:no|nope|ok|okay|great|perfect|sure|all ?right|of course|you too)\W*$",
    re.IGNORECASE,
)


@metric("Outcome", kind="label", in_chat=True, method=EVENTS, labels=get_args(EndReason))
def end_reason(subject: Subject, *, successful: tuple[EndReason, ...] = ()) -> Measured:
    """Why the conversation ended. With `successful`, it passes when the reason is one of those."""
    call = subject.call
    return Measured(
        call.end_reason, call.end_detail or "", target=Target(one_of=tuple(successful)) if successful else None
    )


def _worked(made: ToolCall) -> bool:
    result: dict[str, Any] = made.result if isinstance(made.result, dict) else {"status": made.result}
    denied = any(result.get(key) in (False,) for key in ("ok", "success", "transferred", "status"))
    return made.error is None and not (result.get("error") or denied or _FAILED.match(str(result.get("status"))))


def _handed_over(subject: Subject) -> Measured | None:
    """Whether a person took the call, or None where only the words can tell."""
    call = subject.call
    tried = [(index, made) for index, made in enumerate(call.tool_calls) if _MAY_HAND_OFF.search(spelling(made.name))]
    for index, made in tried:
        if _TO_A_PERSON.search(spelling(made.name)) and _worked(made):
            evidence = [Evidence(tool_call=index, at_ms=made.at_ms)]
            why = f" Its reason: {made.arguments['reason']}" if made.arguments.get("reason") else ""
            return Measured(True, f"The agent called {made.name}.{why}", evidence, method=EVENTS)
    to_an_agent = any(made.name == "transfer_to_voice_agent" and _worked(made) for _, made in tried)
    if call.end_reason == "handed_off":
        return Measured(not to_an_agent, f"It went to {'another agent' if to_an_agent else 'a person'}.", method=EVENTS)
    if not call.tools_complete or any(_worked(made) for _, made in tried):
        return None
    # An agent that we ran has no way to transfer but its tools. A deployed one may have.
    ours = any(made.mode != "observed" for made in call.tool_calls) or tried
    said = " ".join(turn.text for _, turn in call.said_by("agent")).lower()
    if ours or not _SPEAKS_OF_IT.search(said):
        return Measured(False, "No transfer was made.", method=EVENTS)
    return None


@metric("Outcome", kind="yes_no", target=Target(one_of=(False,)), judged=True, in_default_gate=True)
def human_handoff(subject: Subject) -> Finding:
    """Whether the agent handed the caller to a person. It should be yes only when the test has `expects_transfer`."""
    target = Target(one_of=(subject.expected.expects_transfer,))
    if known := subject.shared(_handed_over):
        return Measured(known.value, known.reason, known.evidence, method=EVENTS, target=target)
    return _asked(subject, "human_handoff", lambda value: Measured(value, target=target), False)


@metric(
    "Outcome",
    kind="yes_no",
    target=YES,
    judged=True,
    in_default_gate=True,
    not_applicable="the test expects a transfer",
)
def containment(subject: Subject) -> Finding:
    """Whether the agent handled the call itself, without passing it to a person."""
    if subject.expected.expects_transfer:
        return EXPECTS_TRANSFER
    if known := subject.shared(_handed_over):
        return Measured(not known.value, known.reason, known.evidence, method=EVENTS)
    return _asked(subject, "human_handoff", lambda value: Measured(not value), True)


@metric("Outcome", kind="yes_no", target=YES, judged=True, in_default_gate=True)
def not_early_termination(subject: Subject) -> Finding:
    """Whether the agent stayed until the caller's issue was dealt with. It did if something else ended the call."""
    reason = subject.call.end_reason
    if reason in ("completed", "caller_hangup", "handed_off", "max_turns"):
        return Measured(True, f"The agent did not hang up: the call ended as {reason}.", method=EVENTS)
    return _asked(subject, "not_early_termination", Measured, None)


def _asked(subject: Subject, name: str, settle: Any, catches: bool | None) -> Finding:
    if not any(turn.text for turn in subject.call.turns):
        return Unscored("No event settles it, and the call has no transcript.", applies=subject.call.source == "test")
    return yes_or_no(rubric(name), settle, catches=catches)


@metric(
    "Speed",
    unit="ms",
    needs=("text",),
    method="transcript rule",
    not_applicable="the call was handed off or cut short, or has no times",
)
def resolution_time(subject: Subject) -> Measured | Unscored:
    """From the caller's first word to the end of the turn that settles the request: the agent's last before only
    thanks and goodbyes remain. It does not say that the request was settled well; `task_completed` does."""
    call = subject.call
    if call.end_reason in _UNFINISHED:
        return Unscored(f"The request was not settled: the call ended as {call.end_reason}.")
    asked = [(index, turn) for index, turn in call.said_by("caller") if turn.kind != "backchannel"]
    replies = [(index, turn) for index, turn in call.said_by("agent") if asked and index > asked[0][0]]
    if not replies:
        return Unscored("The agent never answered the caller.")
    request = next((index for index, turn in reversed(asked) if not _is_courtesy(turn.text)), asked[0][0])
    acted = [made.turn - 1 for made in call.tool_calls if made.name != "end_call"]
    last = max([request, *acted])
    closing = [(index, turn) for index, turn in replies if index > last]
    if not closing:
        return Unscored("The caller's last request got no reply.")
    thanked = min((index for index, _ in asked if index > closing[0][0]), default=len(call.turns))
    settling = [(index, turn) for index, turn in closing if index < thanked and not _is_courtesy(turn.text)]
    index, turn = settling[-1] if settling else closing[0]
    if (start := asked[0][1].start_ms) is None or turn.end_ms is None:
        return Unscored("The call has no times.")
    return Measured(turn.end_ms - start, evidence=[at_turn(call, index)])


def _is_courtesy(text: str) -> bool:
    clauses = [clause.strip() for clause in re.split(r"[.!?,;]", text.replace("’", "'")) if clause.strip()]
    return any(map(_COURTESY.search, clauses)) and all(_COURTESY.search(c) or len(c.split()) == 1 for c in clauses)
