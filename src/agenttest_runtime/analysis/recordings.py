"""Turning a recording into a Call. It blocks, and needs the `voice` extra."""

from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, cast

from agenttest_runtime.analysis.alignment import align
from agenttest_runtime.analysis.hearing import Hearing, survey_file
from agenttest_runtime.analysis.sides import described, doubt_about, take_sides, wording_lead
from agenttest_runtime.analysis.timeline import SIDES, clock, covered
from agenttest_runtime.audio.samples import RATE, Array, decibels
from agenttest_runtime.audio.speech import QUIETEST_DB
from agenttest_runtime.conversation.call import Call, KeyPress, Recording, Speaker, Turn
from agenttest_runtime.errors import AgentTestError

if TYPE_CHECKING:
    from agenttest_runtime.speech.recognition import Recogniser

CLEAR_LEAD = 2


def call_from_recording(
    path: Path,
    *,
    known: Call | None = None,
    agent_channel: int | None = None,
    agent_speaker: str | None = None,
    transcriber: Callable[[], Recogniser] | None = None,
) -> tuple[Call, Hearing]:
    """`known` is what a transcript or an export says of the call, and its turns are kept.

    `metadata["gaps"]` lists what is missing from the call, which must then not pass.
    """
    file = survey_file(path, agent_channel)
    if all(decibels(channel.track.power.max(initial=0)) <= QUIETEST_DB for channel in file.channels):
        raise AgentTestError(f"{path.name} is silent from start to end. Check that the call was really recorded.")
    call = known.model_copy(deep=True) if known else Call(source=str(path))
    call.channel, call.duration_ms = "audio", file.decoded.ms
    notes = []
    if shift := align(call, file):
        notes.append(f"The transcript's times were moved by {shift / 1000:+.1f} s to fit the recording.")
    hearing, how, guessed = take_sides(file, call.turns, agent_channel, agent_speaker)
    gaps = []
    if file.decoded.cut_off:
        promised = clock(file.decoded.promised_ms or 0)
        gaps.append(f"{path.name} is cut off at {clock(call.duration_ms)} of {promised}. Export or download it again.")
    if call.turns:
        _give_times(call, hearing)
    else:
        call.turns = _turns(call, hearing)
        try:
            if transcriber and any(turn.kind != "keypad" for turn in call.turns):
                _transcribe(call.turns, hearing, transcriber())
        except AgentTestError as error:
            gaps.append(f"It could not be transcribed. {error}")
        lead = wording_lead(call.turns) if guessed and hearing.caller.speech and hearing.agent.speech else 0
        if abs(lead) >= CLEAR_LEAD:
            how, guessed = "by what it says", False
        if lead <= -CLEAR_LEAD:
            hearing = hearing.swapped()
            spoken = [
                t.model_copy(update={"speaker": SIDES[t.speaker == "caller"]}) for t in call.turns if t.kind != "keypad"
            ]
            keyed = [turn for turn in _turns(call, hearing) if turn.kind == "keypad"]
            call.turns = sorted([*spoken, *keyed], key=lambda turn: turn.start_ms or 0)
        _give_waits(call, hearing)
    call.keypad = call.keypad or _keys(call, hearing)
    call.recording = Recording(
        path=str(path),
        channels=len(file.decoded.tracks),
        agent_channel=None if hearing.mono else hearing.agent_number,
        sample_rate=file.decoded.rate,
        agent_chosen_by=described(hearing, how),
    )
    if gaps:
        call.metadata["gaps"] = gaps
    if guessed and (doubt := doubt_about(hearing)):
        notes.append(doubt)
    if notes:
        call.metadata["notes"] = notes
    return call, hearing


def _turns(call: Call, hearing: Hearing) -> list[Turn]:
    turns = []
    for each in hearing.timeline(call).turns:
        turn = Turn(speaker=each.speaker, text="", start_ms=each.start_ms, end_ms=each.end_ms)
        if covered(hearing.sides[each.speaker].speech, (each.start_ms, each.end_ms)):
            turns.append(turn)
        elif hearing.agent.speech or hearing.caller.speech:
            turn.kind = "keypad"
            turn.text = "".join(key.key for key in hearing.caller.keys if each.start_ms <= key.start_ms < each.end_ms)
            turns.append(turn)
    return turns


def _transcribe(turns: list[Turn], hearing: Hearing, recogniser: Recogniser) -> None:
    """Only what was found to be speech is given to the recogniser, which invents words for silence and music."""

    def one_side(speaker: Speaker) -> None:
        own = [turn for turn in turns if turn.speaker == speaker and turn.kind != "keypad"]
        samples = cast(Array, hearing.sides[speaker].track)  # it is only measured and sliced
        spans = [(turn.start_ms or 0, turn.end_ms or 0) for turn in own]
        for turn, heard in zip(own, recogniser.transcribe(samples, RATE, spans), strict=True):
            turn.text, turn.words, turn.doubtful = heard.text, heard.words, heard.doubtful

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(one_side, SIDES))


def _give_times(call: Call, hearing: Hearing) -> None:
    """A transcript without times gets the recording's, if the two have the same turns."""
    if all(turn.start_ms is None for turn in call.turns):
        heard = hearing.timeline(call).turns
        if [turn.speaker for turn in heard] == [turn.speaker for turn in call.turns]:
            for turn, each in zip(call.turns, heard, strict=True):
                turn.start_ms, turn.end_ms = each.start_ms, each.end_ms
            _give_waits(call, hearing)


def _give_waits(call: Call, hearing: Hearing) -> None:
    waits = {wait.end_ms: wait.ms for wait in hearing.timeline(call).waits if wait.ended_by == "agent"}
    for _, turn in call.said_by("agent"):
        turn.wait_ms = waits.get(turn.start_ms or 0)


def _keys(call: Call, hearing: Hearing) -> list[KeyPress]:
    pressed = [(key, speaker) for speaker in SIDES[: 1 if hearing.mono else 2] for key in hearing.sides[speaker].keys]
    starts = sorted(turn.start_ms for turn in call.turns if turn.start_ms is not None)
    return [
        KeyPress(keys=key.key, speaker=speaker, delivery="heard", turn=bisect(starts, key.start_ms), at_ms=key.start_ms)
        for key, speaker in sorted(pressed, key=lambda pair: pair[0].start_ms)
    ]
