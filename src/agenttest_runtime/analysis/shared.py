"""The work that a call's signal metrics share. Audio code is imported only for a call that has a recording."""

from typing import TYPE_CHECKING

from agenttest_runtime.analysis.overlaps import CutIn, cut_ins
from agenttest_runtime.analysis.timeline import Timeline
from agenttest_runtime.errors import needs_extra
from agenttest_runtime.metrics.base import Subject

if TYPE_CHECKING:
    from agenttest_runtime.analysis.hearing import Hearing

FROM_RECORDING = "sound edges on the recording"
FROM_TURNS = "the times of the turns"


def hear(subject: Subject) -> Hearing:
    with needs_extra("voice"):
        from agenttest_runtime.analysis.hearing import survey_file
        from agenttest_runtime.analysis.sides import take_sides

    call = subject.call
    channel = call.recording.agent_channel if call.recording else None
    return take_sides(survey_file(subject.recording_file, channel), call.turns, channel)[0]


def _timeline(subject: Subject) -> Timeline:
    return subject.shared(hear).timeline(subject.call) if subject.call.recording else Timeline.of_turns(subject.call)


def timeline_of(subject: Subject) -> Timeline:
    return subject.shared(_timeline)


def _cut_ins(subject: Subject) -> list[CutIn]:
    return cut_ins(timeline_of(subject))


def cut_ins_of(subject: Subject) -> list[CutIn]:
    return subject.shared(_cut_ins)


def timing_method(subject: Subject) -> str:
    return FROM_RECORDING if subject.call.recording else FROM_TURNS
