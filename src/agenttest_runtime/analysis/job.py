"""The analysis of one file: a function from JSON to JSON, so any process that can reach the file can run it."""

from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from agenttest_runtime.conversation.call import Call, Trouble
from agenttest_runtime.conversation.loop import trouble_from
from agenttest_runtime.definitions.config import Speech
from agenttest_runtime.errors import AgentTestError, needs_extra
from agenttest_runtime.grading.results import MetricResult
from agenttest_runtime.record import Record, new_id

VOICES = ("first", "second", "only")


class FileJob(Record):
    path: str
    call_id: str = Field(default_factory=lambda: new_id("call"))
    source: str | None = Field(default=None, description="What to call the file. By default its path.")
    transcript: str | None = Field(default=None, description="A file with the call's words.")
    agent_channel: int | None = None
    agent_speaker: str | None = None
    speech: dict[str, Any] | None = Field(default=None, description="[speech] settings. None is not to transcribe.")
    selection: dict[str, Any] = {}
    refusal: str | None = Field(default=None, description="Why the file may not be read.")

    @property
    def agent_name(self) -> str | None:
        """The agent's label in a transcript."""
        return None if self.agent_speaker in VOICES else self.agent_speaker

    @model_validator(mode="after")
    def _refuse_a_name_that_cannot_be_stored(self) -> Self:
        if (shown := self.path.encode(errors="replace").decode()) != self.path:
            self.path, self.refusal = shown, f"The path of {Path(shown).name} is not UTF-8. Rename it."
        return self


class Analysed(Record):
    """A file that could not be read gives a call with only its trouble."""

    call: Call
    metrics: dict[str, MetricResult] = {}


def failed(job: FileJob, reason: str) -> Analysed:
    trouble = Trouble(blame="test", reason=reason)
    return Analysed(call=Call(id=job.call_id, source=job.source or job.path, channel="audio", trouble=trouble))


def analyze_file(given: dict[str, Any]) -> dict[str, Any]:
    """From a `FileJob` to an `Analysed`. It blocks, and a bad file never makes it raise."""
    job = FileJob.model_validate(given)
    try:
        analysed = failed(job, job.refusal) if job.refusal else _analysed(job)
    except Exception as error:
        analysed = failed(job, trouble_from(error).reason)
    return analysed.model_dump(mode="json")


def _analysed(job: FileJob) -> Analysed:
    from agenttest_runtime.analysis.shared import hear
    from agenttest_runtime.metrics.base import Subject
    from agenttest_runtime.metrics.computing import compute
    from agenttest_runtime.metrics.selection import Selection

    with needs_extra("voice"):
        from agenttest_runtime.analysis.recordings import call_from_recording
        from agenttest_runtime.speech.recognition import recogniser

    known, notes = _transcript(job)
    call, hearing = call_from_recording(
        Path(job.path),
        known=known,
        agent_channel=job.agent_channel,
        agent_speaker=job.agent_speaker,
        transcriber=None if job.speech is None else partial(recogniser, Speech.model_validate(job.speech)),
    )
    if hearing.mono and job.agent_channel is not None:
        notes.append("It has one signal and not a channel a side, so the agent's channel was not used.")
    if notes:
        call.metadata["notes"] = [*notes, *call.metadata.get("notes", ())]
    call.id, call.source, call.external_id = job.call_id, job.source or job.path, None
    subject = Subject(call, made={hear: hearing})
    return Analysed(call=call, metrics=compute(subject, Selection.model_validate(job.selection)))


def _transcript(job: FileJob) -> tuple[Call | None, list[str]]:
    """A file beside a recording may be anything, so one that is no transcript is only noted."""
    if job.transcript is None:
        return None, []
    from agenttest_runtime.importers.files import read_calls

    path = Path(job.transcript)
    try:
        calls = list(read_calls([path], job.agent_name))
    except AgentTestError as error:
        return None, [f"The file beside it was not used as its transcript. {error}"]
    if len(calls) != 1:
        return None, [f"{path.name} holds {len(calls)} conversations, so it was not used as the transcript."]
    return calls[0], [f"Its words are from {path.name}."]
