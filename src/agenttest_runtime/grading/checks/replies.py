"""The check of what the agent said."""

import re
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.definitions.base import NotBlank
from agenttest_runtime.errors import shorten
from agenttest_runtime.grading.check import CHECKS, Check, failed, passed
from agenttest_runtime.grading.evidence import as_typed, folded
from agenttest_runtime.grading.patterns import compiled, refuse_slashes
from agenttest_runtime.grading.results import Evidence, Grade, Outcome

SURE = 0.8
_AMOUNT_AT_END = re.compile(r"[$€£¥₹] ?[0-9][0-9.,]*(?<=[0-9])$")
_NUMBER_AT_END = re.compile(r" [0-9]+(?:[.,:][0-9]+)*$")
_NUMBER_ENDS = r"(?![0-9]|,[0-9]{3}|[.,]0*[1-9])"
_NOT_IN_A_NUMBER = r"(?!(?<=[0-9])(?:[0-9]|,[0-9]{3}|[.:]0*[1-9]))(?!(?<=[0-9][.:])[0-9])(?!(?<=[0-9],)[0-9]{3})"


@CHECKS.register("reply_contains")
class ReplyContains(Check):
    """Some reply, the greeting included, contains the text (in any case) or matches the regular expression.

    In a spoken call, text matches however it was transcribed: "ten thirty" is "10:30".
    """

    text: Annotated[str, Field(max_length=500), NotBlank] | None = None
    regex: str | None = Field(None, min_length=1, max_length=500)
    none: bool = Field(False, description="Require that no reply matches.")

    @field_validator("regex")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            compiled(pattern)
        return pattern

    @model_validator(mode="after")
    def _one_pattern(self) -> Self:
        if (self.text is None) == (self.regex is None):
            raise ValueError("Give either text or regex")
        if self.regex and self.none:
            refuse_slashes(self.regex)
        return self

    @property
    def _wanted(self) -> str:
        return f'contains "{self.text}"' if self.text else f"matches /{self.regex}/"

    def describe(self) -> str:
        return f"{'No' if self.none else 'A'} reply {self._wanted}"

    @property
    def of_absence(self) -> bool:
        return self.none

    def advice(self) -> str:
        if self.none:
            return f"Tell the agent what to say in place of a reply that {self._wanted}."
        return f"Ask in the agent's prompt for a reply that {self._wanted}. If other wording will do, use a criterion."

    def _matches(self, turn: Turn, spoken: bool) -> bool:
        if self.text:
            wanted, said = folded(self.text), folded(turn.text)
            if wanted in said and (self.none or _whole(wanted, said, spoken)):
                return True
            if not spoken:
                return False
            from agenttest_runtime.text.spoken import contains

            return contains(turn.text, self.text)
        return any(compiled(self.regex).search(form) for form in {turn.text, as_typed(turn.text)})

    def _may_hide(self, turn: Turn) -> bool:
        """Whether the agent may have said it all the same: the turn is doubtful, or unsure words are much like it."""
        if turn.doubtful or not self.text or not turn.words:
            return turn.doubtful
        from agenttest_runtime.text.sounds import sound_alike, spelt_alike

        size = len(self.text.split())  # a word may have been heard as two
        runs = (turn.words[start : start + size + more] for start in range(len(turn.words)) for more in (0, 1))
        unsure = (run for run in runs if any(word.confidence is not None and word.confidence < SURE for word in run))
        texts = (" ".join(word.text for word in run) for run in unsure)
        # Most calls have an unsure word that sounds a little like any other, so that alone cannot stop `none` passing.
        return any(spelt_alike(self.text, text) or (not self.none and sound_alike(self.text, text)) for text in texts)

    def evaluate(self, call: Call, grade: Grade) -> Outcome:
        replies = call.said_by("agent")
        hits = [(index, turn) for index, turn in replies if self._matches(turn, call.channel == "audio")]
        if not hits and self.text and call.channel == "audio":
            hits = [(index, turn) for index, turn in _across_pauses(replies) if self._matches(turn, spoken=True)]
        about = hits or [(index, turn) for index, turn in replies if self._may_hide(turn)]
        evidence = [Evidence(turn=index, quote=shorten(turn.text), at_ms=turn.start_ms) for index, turn in about]
        doubtful = all(turn.doubtful for _, turn in hits) if hits else bool(about)
        if bool(hits) != self.none and not (self.none and doubtful):
            return passed(f"{self.describe()}.", *evidence[:1])
        if doubtful:
            reason = (
                f"Cannot tell whether a reply {self._wanted}: the transcription is doubtful. Listen to the recording."
            )
            return Outcome(status="incomplete", blame="line", reason=reason, evidence=evidence)
        if hits:
            return failed(f'A reply {self._wanted}, which none may: "{evidence[0].quote}".', *evidence)
        if not replies:
            return failed(f"No reply {self._wanted}. The agent never replied.")
        words = _words(self.text or self.regex or "")
        index, nearest = max(reversed(replies), key=lambda reply: len(words & _words(reply[1].text)))
        which = "last" if nearest is replies[-1][1] else "nearest"
        reason = f'No reply {self._wanted}. The {which} was "{shorten(nearest.text, 160)}".'
        return failed(reason, Evidence(turn=index, at_ms=nearest.start_ms))


def _whole(wanted: str, said: str, spoken: bool) -> bool:
    """$1200 is not $120, nor 12 pm 2 pm. In speech no number is part of another: "15" might have been "fifteen"."""
    # Typed digits alone, or as in "ORD-1", may well be meant as a part.
    strict = (spoken or not wanted.isdecimal(), spoken or _NUMBER_AT_END.search(wanted))
    start, end = (_NOT_IN_A_NUMBER if each else "" for each in strict)
    return bool(re.search(start + re.escape(wanted) + (_NUMBER_ENDS if _AMOUNT_AT_END.search(wanted) else end), said))


def _across_pauses(replies: list[tuple[int, Turn]]) -> list[tuple[int, Turn]]:
    """Each two replies that only a pause parts, as one. Transcription ends the first as if it were a sentence."""
    return [
        (
            index,
            one.model_copy(
                update={"text": f"{one.text.rstrip('.…')} {other.text}", "doubtful": one.doubtful or other.doubtful}
            ),
        )
        for (index, one), (following, other) in pairwise(replies)
        if following == index + 1
    ]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", folded(text)))
