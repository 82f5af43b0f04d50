"""Everything that each channel of a recording holds: speech, music and keys."""

from dataclasses import dataclass, field

import numpy as np

from agenttest_runtime.audio.bleed import Bleed, find_bleed
from agenttest_runtime.audio.music import music_in
from agenttest_runtime.audio.samples import Stretch, mask_of
from agenttest_runtime.audio.speech import SURE, speech_chances, speech_in
from agenttest_runtime.audio.tones import Tone, find_keys
from agenttest_runtime.audio.track import Track


@dataclass
class Channel:
    track: Track
    speech: list[Stretch]
    music: list[Stretch] = field(default_factory=list)
    keys: list[Tone] = field(default_factory=list)
    bleed: Bleed | None = None


def survey(tracks: list[Track]) -> list[Channel]:
    """One channel, or two that may leak into each other."""
    chances = [speech_chances(track) for track in tracks]
    channels = []
    for index, (track, chance) in enumerate(zip(tracks, chances, strict=True)):
        bleed = find_bleed(track, tracks[1 - index], chances[1 - index] > SURE) if len(tracks) == 2 else None
        keys = find_keys(track)
        excluded = mask_of((Stretch(start, end) for _, start, end in keys), track.frames, 20)
        if bleed:
            keys = [key for key in keys if bleed.frames[Stretch(key.start_ms, key.end_ms).frames].mean() < 0.5]
            excluded |= bleed.frames
        music = music_in(track, chance, excluded)
        # The network takes some instruments for a voice, but is seldom sure of it for long.
        chance = np.where(mask_of(music, track.frames) & (chance < 0.95), 0, chance)
        channels.append(Channel(track, speech_in(track, chance, excluded), music, keys, bleed))
    return channels
