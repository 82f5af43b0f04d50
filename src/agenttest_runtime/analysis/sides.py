"""Which side of a recording is the agent, and the words in which we say how we know."""

import re
from collections.abc import Sequence

from agenttest_runtime.analysis.hearing import Hearing, Surveyed, by_channel, by_turns, by_voice
from agenttest_runtime.analysis.job import VOICES
from agenttest_runtime.analysis.timeline import SIDES, Timeline, covered, joined, spans_of
from agenttest_runtime.conversation.call import Call, Speaker, Turn

GREETING_MS = 1500  # longer than a "Hello?"
_AGENT_SAYS = re.compile(
    r"(?:can|may|could) i (?:help|assist)|(?:help|assist) you"
    r"|thanks? (?:you )?for (?:calling|holding|waiting|your patience)"
    r"|anything else|welcome to|you.ve reached|(?:virtual|automated|ai) (?:assistant|agent)|would you like"
    r"|(?:what.s|what is|confirm|verify|have|provide|enter) your|your (?:account|appointment|order|balance|request)"
    r"|please (?:hold|press|enter)|calling from|may be recorded"
)
_CALLER_SAYS = re.compile(
    r"\bi(?: would|.d) like|\bi (?:need|want|lost|forgot)|\b(?:can|could) you help"
    r"|\bmy (?:account|appointment|order|balance|card|password|address|bill)"
)


def take_sides(
    file: Surveyed, turns: Sequence[Turn] = (), agent_channel: int | None = None, agent_speaker: str | None = None
) -> tuple[Hearing, str, bool]:
    """The recording by sides, how they were chosen, and whether that was only a guess."""
    if agent_channel is None:
        file = _both_on_one_channel(file, turns, agent_speaker) or file
    if len(file.channels) == 2:
        if agent_channel is not None:
            return by_channel(file, agent_channel), "as given", False
        hearing = by_channel(file, file.numbers[1])
    elif agent_speaker in VOICES:
        hearing = by_voice(file, 1 if agent_speaker == "only" else 2)
        return hearing.swapped() if agent_speaker == "second" else hearing, "as given", False
    elif timed := by_turns(file, turns):
        return timed, "by the transcript's times", False
    else:
        hearing = by_voice(file, len({turn.speaker for turn in turns}) or None)
    if matched := _matching(hearing, turns):
        return matched, "by the transcript", False
    if not hearing.mono:
        return hearing, "the agent is usually on the second channel", True
    if not hearing.caller.speech:
        return hearing, "nobody else speaks", True
    greeter = next((turn.speaker for turn in _timeline(hearing).turns if turn.ms >= GREETING_MS), "agent")
    return hearing if greeter == "agent" else hearing.swapped(), "it is the first to say more than a hello", True


def _both_on_one_channel(file: Surveyed, turns: Sequence[Turn], agent_speaker: str | None) -> Surveyed | None:
    """A stereo file's only channel with speech, if the user or the transcript says that it holds the whole call."""
    live = [index for index, channel in enumerate(file.channels) if channel.speech]
    if len(live) != 1:
        return None
    channel = file.channels[live[0]]
    written = (joined(spans_of(turns, speaker), 0) for speaker in SIDES)
    both = all(2 * sum(covered(channel.speech, each) for each in own) > sum(b - a for a, b in own) for own in written)
    return Surveyed(file.decoded, [file.numbers[live[0]]], [channel]) if both or agent_speaker in VOICES else None


def doubt_about(hearing: Hearing) -> str | None:
    """What speaks against a guess at the agent's channel."""
    if hearing.mono or not (turns := _timeline(hearing).turns):
        return None
    numbers = {"agent": hearing.agent_number, "caller": sum(hearing.file.numbers) - hearing.agent_number}
    opener = numbers[turns[0].speaker]
    if not (hearing.agent.speech and hearing.caller.speech):
        return f"Only channel {opener} holds speech. If both sides are on it, give agent_speaker: first or second."
    if turns[0].speaker == "caller" and turns[0].ms >= GREETING_MS:
        return f"Channel {opener} opens the call, as an agent does. If it is the agent, these figures are the caller's."
    return None


def _timeline(hearing: Hearing) -> Timeline:
    return hearing.timeline(Call(source=""))


def _matching(hearing: Hearing, turns: Sequence[Turn]) -> Hearing | None:
    """The sides that agree with a transcript's times, or else with who opens it, closes it and talks most."""
    spans = {speaker: joined(spans_of(turns, speaker), 0) for speaker in SIDES}
    same, crossed = (
        sum(covered(spans[speaker], each) for speaker, side in option.sides.items() for each in side.speech)
        for option in (hearing, hearing.swapped())
    )
    if max(same, crossed) > 1.5 * min(same, crossed):
        return hearing if same > crossed else hearing.swapped()
    if turns and (heard := _timeline(hearing).turns):
        agrees = heard[0].speaker == turns[0].speaker
        talked = _talker([(turn.speaker, turn.ms) for turn in heard])
        wrote = _talker([(turn.speaker, len(turn.text)) for turn in turns])
        # A model's messages often lack the greeting.
        if talked and wrote and (talked == wrote) == (heard[-1].speaker == turns[-1].speaker):
            agrees = talked == wrote
        return hearing if agrees else hearing.swapped()
    return None


def _talker(amounts: list[tuple[Speaker, int]]) -> Speaker | None:
    """The side that says clearly more."""
    caller, agent = (sum(amount for speaker, amount in amounts if speaker == side) for side in SIDES)
    return SIDES[agent > caller] if max(caller, agent) > 1.2 * min(caller, agent) else None


def wording_lead(turns: Sequence[Turn]) -> int:
    """By how many phrases the side taken for the agent sounds more like one than the other does."""
    lead = 0
    for turn in turns:
        text = turn.text.casefold()
        lead += (len(_AGENT_SAYS.findall(text)) - len(_CALLER_SAYS.findall(text))) * (
            1 if turn.speaker == "agent" else -1
        )
    return lead


def described(hearing: Hearing, how: str) -> str:
    if not hearing.mono:
        return f"Channel {hearing.agent_number}: {how}."
    agent, caller = hearing.agent.speech, hearing.caller.speech
    if not agent:
        return "No voice was taken for the agent's."
    which = "only" if not caller else "first" if agent[0] < caller[0] else "second"
    return f"The {which} voice: {how}."
