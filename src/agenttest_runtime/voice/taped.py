"""From the tape of a call that has ended to its record. The line's own delay is taken out here, once."""

from collections.abc import Sequence
from dataclasses import dataclass

from agenttest_runtime.audio.wav import write_wav
from agenttest_runtime.conversation.call import Call, KeyPress, Recording, Turn
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.grading.check import Check
from agenttest_runtime.speech.recognition import Recogniser
from agenttest_runtime.store import recordings
from agenttest_runtime.voice.phone import KEY_LENGTH, Phone, Said
from agenttest_runtime.voice.rehearing import rehear
from agenttest_runtime.voice.speaker import key_tones
from agenttest_runtime.voice.transcript import BREATH_MS, hear_agent, set_turns

SAME_KEY_MS = 500
CUT_OFF = 0.2


@dataclass
class Taped:
    phone: Phone
    over_at: float
    said: list[tuple[Turn, Said]]
    pressed: list[tuple[str, float]]
    """Keys that went as events, which the recording gives as tones."""


def complete(call: Call, taped: Taped, workspace: Workspace, recogniser: Recogniser, checks: Sequence[Check]) -> None:
    """Write the recording and the transcript as the far end of our line had the call. It blocks."""
    phone, line = taped.phone, taped.phone.line
    assert phone.tape
    one_way, length = line.delay.ms / 2000, taped.over_at - phone.zero
    for key, at in taped.pressed:
        phone.tape.caller.put(phone.codec.encode(key_tones(key, line.rate)), at - KEY_LENGTH)
    phone.tape.agent.cut(taped.over_at)
    caller = phone.tape.caller.read(phone.zero - one_way, taped.over_at - one_way)
    agent = phone.tape.agent.read(phone.zero + one_way, taped.over_at + one_way)
    path = recordings.new_file(workspace, f"{call.id}.wav")
    write_wav(path, [caller, agent], line.rate)
    call.recording = Recording(path=workspace.relative(path), sample_rate=line.rate, agent_chosen_by="our own line")
    call.line_delay, call.duration_ms = line.delay, round(length * 1000)

    callers = []
    for turn, said in taped.said:
        start, end = said.start - phone.zero + one_way, said.end - phone.zero + one_way
        if start < length:
            turn.start_ms, turn.end_ms = round(start * 1000), round(min(end, length) * 1000)
            if end > length + CUT_OFF and turn.kind != "keypad":
                words = turn.text.split()
                turn.text = " ".join(words[: int(len(words) * (length - start) / (end - start))]) + "…"
            callers.append(turn)
    for press in call.keypad:
        press.at_ms = max(0, (press.at_ms or 0) + round(one_way * (1000 if press.speaker == "caller" else -1000)))

    side = hear_agent(agent, line.rate, callers, recogniser)
    events = [press for press in call.keypad if press.speaker == "agent"]
    for tone in side.tones:
        if not any(each.keys == tone.key and abs((each.at_ms or 0) - tone.start_ms) < SAME_KEY_MS for each in events):
            call.keypad.append(KeyPress(keys=tone.key, speaker="agent", delivery="heard", at_ms=tone.start_ms))
    call.keypad.sort(key=lambda press: press.at_ms or 0)
    for turn in callers:
        over = (
            each for each in side.turns if (each.start_ms or 0) <= (turn.start_ms or 0) < (each.end_ms or 0) + BREATH_MS
        )
        if turn.kind == "interruption" and not any(over):  # the reply was over before its time came
            turn.kind = "message"
    set_turns(call, callers + side.turns)
    rehear(call, checks, agent, line.rate, recogniser)
    call.metadata["voice"] |= {"late_ms": round(phone.late * 1000), "holds": [list(hold) for hold in side.holds]}
