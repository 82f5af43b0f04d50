"""What two channels have in common: one signal on both, or one side's voice leaking into the other's channel."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agenttest_runtime.audio.samples import FRAME_MS, Array, decibels
from agenttest_runtime.audio.track import BLOCK, Track

LONGEST_DELAY = 70  # frames
MOST_FRAMES = 6000
MARGIN_DB = 9
VOICE_BANDS = slice(1, 14)


class Bleed(NamedTuple):
    delay_ms: int
    loss_db: float
    frames: Array
    """The frames that hold nothing but the other side's voice."""


def same_signal(one: Track, other: Track) -> bool:
    """Whether both carry one signal, at whatever level and through whatever codec."""
    products = np.zeros((2, 2))
    for start in range(0, len(one), BLOCK):
        pair = np.diff([one.read(start, start + BLOCK), other.read(start, start + BLOCK)])
        products += pair @ pair.T
    return bool(products[0, 1] ** 2 > 0.95 * products[0, 0] * products[1, 1] > 0) and _level_keeps(one, other)


def _level_keeps(one: Track, other: Track) -> bool:
    """A loud side's leak can outweigh a quiet side's own speech, but then their balance changes with the speaker."""
    first, second = (track.power / track.power.max() for track in (one, other))
    loud = np.maximum(first, second) > 1e-3
    return bool(np.mean(np.abs(decibels(first[loud]) - decibels(second[loud])) > 10) < 0.03)


def find_bleed(into: Track, source: Track, source_speaks: Array) -> Bleed | None:
    """The leak of `source`'s voice, if `into` follows the detail of its spectrum at some delay."""
    at = np.flatnonzero(source_speaks[: max(0, into.frames - LONGEST_DELAY)])
    at = at[at >= 3]
    at = at[:: len(at) // MOST_FRAMES + 1]
    at = at[into.power[at] < source.power[at]]
    if len(at) < 40:
        return None
    heard = np.unique(at[:, None] + np.arange(LONGEST_DELAY))
    changes, echoes, places = _changes(source, at), _changes(into, heard), np.searchsorted(heard, at)
    likeness = [np.einsum("ij,ij", changes, echoes[places + delay]) / len(at) for delay in range(LONGEST_DELAY)]
    delay = int(np.argmax(likeness))
    if likeness[delay] < max(0.12, 2.5 / np.sqrt(len(at))):
        return None
    given, got = source.bands[at], into.bands[at + delay]
    strong = given >= np.percentile(given, 60, axis=0)
    coupling = np.nanmedian(np.where(strong, got / (given + 1e-12), np.nan), axis=0)
    loss = -float(decibels(given.mean(axis=0) @ coupling / given.mean(axis=0).sum()))
    if loss < 3:
        return None
    leak = np.r_[np.zeros(delay + 12), source.bands @ coupling, np.zeros(2)]
    # A room rings on for a tenth of a second, and the delay is known only to a frame or two.
    ringing = np.r_[10 ** (-0.15 * np.arange(10, 0, -1)), np.ones(5)]
    expected = np.max(
        sliding_window_view(leak.astype(np.float32), 15)[: into.frames] * ringing.astype(np.float32), axis=1
    )
    floor = np.percentile(into.power, 10)
    return Bleed(delay * FRAME_MS, loss, decibels(into.bands.sum(axis=1)) < decibels(expected + floor) + MARGIN_DB)


def _changes(track: Track, at: Array) -> Array:
    """How each band's level moved in the last 30 ms, at unit length."""
    moved = np.log(track.bands[at, VOICE_BANDS] + 1e-11) - np.log(track.bands[at - 3, VOICE_BANDS] + 1e-11)
    return np.asarray(moved / (np.linalg.norm(moved, axis=1, keepdims=True) + 1e-3))
