"""A recording with its two sides told apart: by channel where it has two, and by voice where it has one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from agenttest_runtime.analysis.timeline import SIDES, Span, Timeline, covered, joined, spans_of
from agenttest_runtime.audio.bleed import same_signal
from agenttest_runtime.audio.channel import Channel, survey
from agenttest_runtime.audio.decoding import Decoded, decode
from agenttest_runtime.audio.pitch import Pitch, track_pitch
from agenttest_runtime.audio.quality import Quality, quality
from agenttest_runtime.audio.samples import Array, Stretch, mask_of
from agenttest_runtime.audio.voices import split_voices
from agenttest_runtime.conversation.call import Call, Speaker, Turn
from agenttest_runtime.errors import DefinitionError


@dataclass
class Surveyed:
    """A file's one or two channels that matter, with their numbers in it."""

    decoded: Decoded
    numbers: list[int]
    channels: list[Channel]


@dataclass
class Hearing:
    """In mono both sides have the same track, and its music and keys."""

    file: Surveyed
    caller: Channel
    agent: Channel

    @property
    def mono(self) -> bool:
        return self.caller.track is self.agent.track

    @property
    def agent_number(self) -> int:
        """Which of the file's channels the agent is heard on."""
        return self.file.decoded.tracks.index(self.agent.track)

    @property
    def sides(self) -> dict[Speaker, Channel]:
        return {"caller": self.caller, "agent": self.agent}

    def swapped(self) -> Hearing:
        return Hearing(self.file, self.agent, self.caller)

    def timeline(self, call: Call) -> Timeline:
        """Keys count as the caller's turn. Our own caller's times are known exactly, whatever noise went with it."""
        caller: list[Span] = [*self.caller.speech, *((key.start_ms, key.end_ms) for key in self.caller.keys)]
        if call.source == "test" and (played := spans_of(call.turns, "caller")):
            caller = played
        return Timeline(call, {"caller": caller, "agent": [*self.agent.speech]}, self.agent.track.ms, self.agent.music)

    @cached_property
    def other_sounds(self) -> Array:
        """The frames of the agent's track that may hold something besides its voice and its background."""
        found = [*self.agent.music, *(Stretch(key.start_ms, key.end_ms) for key in self.agent.keys)]
        if self.mono or self.agent.bleed:
            late = self.agent.bleed.delay_ms if self.agent.bleed else 0
            found += [Stretch(start, end + late) for start, end in self.caller.speech]
        return mask_of(found, self.agent.track.frames, 100)

    @cached_property
    def pitch(self) -> Pitch:
        return track_pitch(self.agent.track, self.agent.speech)

    @cached_property
    def quality(self) -> Quality:
        return quality(self.agent.track, self.agent.speech, self.other_sounds)


def survey_file(path: Path, agent_channel: int | None = None) -> Surveyed:
    """Of more than two channels, the agent's and the loudest other are kept. Two that carry one signal are one."""
    decoded = decode(path)
    tracks = decoded.tracks
    if agent_channel is not None and len(tracks) > 1 and agent_channel >= len(tracks):
        raise DefinitionError(f"{path.name} has channels 0 to {len(tracks) - 1}. Give one of those as the agent's.")
    ranked = sorted(range(len(tracks)), key=lambda number: (number != agent_channel, -tracks[number].power.sum()))
    others = [number for number in ranked[1:] if not same_signal(tracks[ranked[0]], tracks[number])]
    if len(others) < len(ranked) - 1:  # the spare channels of a surround file are no second side
        others = [number for number in others if tracks[number].power.max() > 1e-6]
    numbers = sorted([ranked[0], *others[:1]])
    return Surveyed(decoded, numbers, survey([tracks[number] for number in numbers]))


def by_channel(file: Surveyed, agent_channel: int) -> Hearing:
    agent = file.numbers.index(agent_channel)
    return Hearing(file, file.channels[1 - agent], file.channels[agent])


def by_voice(file: Surveyed, voices: int | None = None) -> Hearing:
    """The voice that is heard first stands as the agent's. `voices` is how many there are, where that is known."""
    [channel] = file.channels
    if voices == 1:
        return _shared(file, [], channel.speech)
    first, second = split_voices(channel.track, channel.speech, surely_two=voices == 2)
    return _shared(file, second, first)


def by_turns(file: Surveyed, turns: Sequence[Turn]) -> Hearing | None:
    """Mono speech given out by the times of a transcript, unless those do not fit the recording."""
    [channel] = file.channels
    caller, agent = (joined(spans_of(turns, speaker), 0) for speaker in SIDES)
    whole = joined([*caller, *agent], 0)
    if not whole or sum(covered(whole, each) for each in channel.speech) < 0.75 * sum(s.ms for s in channel.speech):
        return None
    edges = np.unique([at for span in (*caller, *agent) for at in span])
    shares: tuple[list[Stretch], list[Stretch]] = ([], [])
    for start, end in channel.speech:
        inside = edges[slice(*np.searchsorted(edges, [start + 200, end - 200]))].tolist()
        for piece in pairwise([start, *inside, end]):
            for reach in (0, 1000):
                lengths = [covered(spans, (piece[0] - reach, piece[1] + reach)) for spans in (caller, agent)]
                if any(lengths):
                    shares[lengths[1] > lengths[0]].append(Stretch(*piece))
                    break
    return _shared(file, *shares)


def _shared(file: Surveyed, caller: list[Stretch], agent: list[Stretch]) -> Hearing:
    sides = (replace(file.channels[0], speech=[Stretch(*span) for span in joined(own, 0)]) for own in (caller, agent))
    return Hearing(file, *sides)
