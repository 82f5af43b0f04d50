"""Word error rates: of the agent's speech as it was heard, and of the agent's hearing."""

from typing import Any

from agenttest_runtime.conversation.call import Speaker
from agenttest_runtime.metrics.base import Measured, Subject, Unscored, metric
from agenttest_runtime.metrics.targets import OTHERWISE, Target, at_most

REFERENCE = "ground_truth_transcript"
BANDS = {"Great": Target(max=0.0999), "Acceptable": at_most(0.3), "Poor": OTHERWISE}


def _given(subject: Subject, reference: Any, speaker: Speaker, *, plain: bool) -> str | None:
    """A reference from the parameter, the test profile or the call. Unlabelled text is the caller's, unless `plain`."""
    known = reference or subject.expected.profile.get(REFERENCE) or subject.call.metadata.get(REFERENCE)
    if not known:
        return None
    from agenttest_runtime.text.word_errors import reference_text

    text = reference_text(known, speaker)
    return text if plain or (text.strip() and text != reference_text(known, "caller")) else None


def _compared(reference: str, heard: str, method: str) -> Measured | Unscored:
    from agenttest_runtime.text.word_errors import word_errors

    errors = word_errors(reference, heard)
    if not errors.words:
        return Unscored("The reference has none of this side's words.", applies=True)
    listed = "; ".join(f'"{said[:40]}" as "{got[:40]}"' for said, got in errors.differences[:3])
    reason = f"{errors.counts.total()} errors in {errors.words} words." + (f" Heard {listed}." if listed else "")
    details = {name: errors.counts[name] for name in ("substitutions", "deletions", "insertions")}
    return Measured(round(errors.rate, 4), reason, details={**details, "words": errors.words}, method=method)


@metric(
    "Accuracy",
    needs=("text",),
    target=at_most(0.3),
    bands=BANDS,
    method="word error rate",
    not_applicable="what the agent meant to say is not known",
)
def transcription_error(subject: Subject, *, reference: Any = None) -> Measured | Unscored:
    """The word error rate of the agent's speech as it was heard, against what it meant to say: `reference`, a labelled
    `ground_truth_transcript`, the turns' intended text, or the text in its trace."""
    call = subject.call
    turns = [turn for _, turn in call.said_by("agent")]
    if given := _given(subject, reference, "agent", plain=bool(reference)):
        return _compared(given, " ".join(turn.text for turn in turns), "against the given reference")
    if known := [turn for turn in turns if turn.intended]:
        meant = " ".join(turn.intended or "" for turn in known)
        return _compared(meant, " ".join(turn.text for turn in known), "against the agent's own text")
    if call.recording and call.spans and call.metadata.get("trace_whole"):
        from agenttest_runtime.traces.conventions import Tree
        from agenttest_runtime.traces.turns import turns_in

        if meant := " ".join(turn.text for turn in turns_in(Tree(call.spans), 0) if turn.speaker == "agent"):
            return _compared(meant, " ".join(turn.text for turn in turns), "against the text in the trace")
    return Unscored("What the agent meant to say is not known.")


@metric(
    "Trace",
    needs=("trace",),
    target=at_most(0.3),
    bands=BANDS,
    method="word error rate",
    not_applicable="there is no reference",
)
def stt_word_error_rate(subject: Subject, *, reference: Any = None) -> Measured | Unscored:
    """The word error rate of the agent's own speech recognition, from its trace, against what the caller said:
    `reference`, the `ground_truth_transcript` of the test profile, or the words that our caller spoke."""
    from agenttest_runtime.metrics.families.trace import PARTIAL, tree_of
    from agenttest_runtime.traces.conventions import heard

    call = subject.call
    said = _given(subject, reference, "caller", plain=True)
    if said is None:
        # The turns of a call that was made from its trace are the very words under test.
        spoken = [turn for _, turn in call.said_by("caller") if turn.kind not in ("keypad", "backchannel")]
        known = [turn.intended or turn.text for turn in spoken if turn.intended or call.recording]
        if not any(known):
            return Unscored(f"There is no reference. Give `{REFERENCE}` in the test profile, or `reference`.")
        said = " ".join(known)
    if not call.metadata.get("trace_whole", True):
        return PARTIAL
    if not (spans := subject.shared(tree_of).transcripts()):
        return Unscored("No speech recognition span has a transcript. Let the agent's trace hold content.", True)
    return _compared(said, " ".join(heard(span) or "" for span in spans), "the trace's transcripts")
