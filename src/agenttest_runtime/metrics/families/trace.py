"""The parts of the agent's pipeline, from its own trace. What the caller waited is measured on the audio, not here."""

from statistics import fmean

from agenttest_runtime.metrics.base import Measured, Subject, Unscored, metric
from agenttest_runtime.traces.conventions import Stage, Tree, tool_name

PARTIAL = Unscored("Part of the trace did not arrive. Have the agent flush its spans when a call ends.", applies=True)
SPANS = "the agent's trace"


def tree_of(subject: Subject) -> Tree:
    return Tree(subject.call.spans)


def _unreported(subject: Subject, reason: str) -> Unscored:
    """A test that gates on it must not pass for want of it. A call from production is merely left out."""
    return Unscored(reason, applies=subject.call.source == "test")


def _first_byte(subject: Subject, stage: Stage) -> Measured | Unscored:
    times = [round(seconds * 1000, 1) for _, seconds in subject.shared(tree_of).first_bytes(stage)]
    if not times:
        return _unreported(subject, f"No {stage.upper()} span has a time to first byte.")
    reason = f"The mean of {len(times)} requests. The slowest took {max(times):g} ms."
    return Measured(round(fmean(times), 1), reason, details={"each_ms": times[:200]})


@metric("Trace", unit="ms", needs=("trace",), method=SPANS)
def llm_time_to_first_byte(subject: Subject) -> Measured | Unscored:
    """The mean time from a request to the language model to its first token, retries included."""
    return _first_byte(subject, "llm")


@metric("Trace", unit="ms", needs=("trace",), method=SPANS)
def tts_time_to_first_byte(subject: Subject) -> Measured | Unscored:
    """The mean time from sending text to speech synthesis to its first audio."""
    return _first_byte(subject, "tts")


@metric("Trace", unit="ms", needs=("trace",), method=SPANS)
def stt_time_to_first_byte(subject: Subject) -> Measured | Unscored:
    """The mean time that speech recognition took to give its result."""
    return _first_byte(subject, "stt")


@metric("Trace", unit="tokens", needs=("trace",), method=SPANS)
def llm_token_usage(subject: Subject) -> Measured | Unscored:
    """The input and output tokens of all the agent's model requests. Nested spans count once."""
    if not subject.call.metadata.get("trace_whole", True):
        return PARTIAL
    if not (requests := subject.shared(tree_of).tokens()):
        return _unreported(subject, "No span has a token count.")
    given, made = (sum(each) for each in zip(*requests, strict=True))
    return Measured(given + made, details={"input": given, "output": made, "requests": len(requests)})


@metric("Trace", unit="calls", method="tool calls", not_applicable="not every tool call was seen")
def tool_call_count(subject: Subject) -> Measured | Unscored:
    """How many tools the agent called, from its trace or its connection. The details count each tool."""
    call = subject.call
    names = [made.name for made in call.tool_calls]
    if not call.tools_complete:
        if not call.spans or call.metadata.get("trace_whole") is not None:
            return _unreported(subject, "Not every tool call was seen.")
        names = [tool_name(span) or "" for span in subject.shared(tree_of).tools()]
    return Measured(len(names), details={name: names.count(name) for name in set(names)})
