"""Finding a quote in a call. A judge's word for what was said is never taken."""

import re
import unicodedata
from collections.abc import Iterator

from agenttest_runtime.conversation.call import Call, Speaker
from agenttest_runtime.conversation.transcript import describe, fenced, tool_row
from agenttest_runtime.grading.results import Evidence

_TYPOGRAPHY = str.maketrans("‘’“”–—‑", "''\"\"---", "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff")
_LABEL = re.compile(r"^(agent|caller|tool): ")


def as_typed(text: str) -> str:
    """Text without differences of typography."""
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)


def folded(text: str) -> str:
    """Text without differences of case, spacing or typography."""
    return " ".join(as_typed(text).casefold().split())


def find_quote(call: Call, quote: str, speaker: Speaker | None = None) -> Evidence | None:
    """Where whole words of one turn or tool call are quoted, or None. `speaker` narrows it to one side's turns."""
    wanted = folded(quote).strip(" \"'")
    if label := _LABEL.match(wanted):
        if label[1] != "tool" and speaker in (None, label[1]):
            speaker = "agent" if label[1] == "agent" else "caller"
        wanted = wanted[label.end() :]
    wanted = wanted.strip(" \"'.…")
    if not any(character.isalnum() for character in wanted):
        return None
    # Not part of a longer word or number. Scripts that are written without spaces have no such edges.
    pattern = re.compile(rf"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9]|'t\b|[.,][0-9])")
    for texts, evidence in _quotable(call, speaker):
        if any(pattern.search(folded(text)) for text in texts):
            evidence.quote = quote.strip()
            return evidence
    return None


def _quotable(call: Call, speaker: Speaker | None) -> Iterator[tuple[list[str], Evidence]]:
    """Each entry as a person reads it and as a model was shown it. The agent's turns come first."""
    for side in [speaker] if speaker else ("agent", "caller"):
        for index, turn in call.said_by(side):
            texts = [describe(turn), fenced(turn.text), *(file.text or "" for file in turn.files)]
            yield texts, Evidence(turn=index, at_ms=turn.start_ms, end_ms=turn.end_ms)
    if speaker is None:
        for index, made in enumerate(call.tool_calls):
            yield [describe(made), fenced(tool_row(made))], Evidence(tool_call=index, at_ms=made.at_ms)
        yield (
            [
                f"{call.end_reason} {call.disposition or ''}",
                fenced({"ended": call.end_reason, "disposition": call.disposition}),
            ],
            Evidence(),
        )
