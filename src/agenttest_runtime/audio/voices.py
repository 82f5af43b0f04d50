"""Telling two speakers apart in one channel, by the colour and pitch of their voices and lines.

Speech is cut into short pieces, which are split into two groups in several ways. Each split is refined, by fitting a
Gaussian to each group and sorting the pieces again, and the one that fits best is kept. Its groups are two people
only if they are far enough apart.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from agenttest_runtime.audio.pitch import Pitch, track_pitch
from agenttest_runtime.audio.samples import FRAME_MS, Array, Stretch, moving_mean
from agenttest_runtime.audio.track import Track

FILTERS, COEFFICIENTS = 32, 20
PIECE_MS = 1500
LEAST_SPEECH_MS = 5000
PRIOR_FRAMES = 400
CHANCE_FRAMES = 500  # how far apart the best split of one voice falls, times the frames that it had
PITCH_SPREAD = 0.15  # of one voice, in natural logarithms


@dataclass
class _Pieces:
    """Each piece's frames, summed so that a Gaussian can be fitted to any group of them."""

    stretches: list[Stretch]
    counts: Array
    sums: Array
    squares: Array
    voiced: Array
    pitches: Array

    def gaussian(self, group: Array) -> tuple[Array, Array]:
        """A small group's spread leans on that of the whole."""
        count, whole = self.counts[group].sum(), self.sums.sum(axis=0) / self.counts.sum()
        mean = self.sums[group].sum(axis=0) / count
        usual = self.squares.sum(axis=0) / self.counts.sum() - np.outer(whole, whole) + 1e-3 * np.eye(COEFFICIENTS)
        return mean, (self.squares[group].sum(axis=0) - count * np.outer(mean, mean) + PRIOR_FRAMES * usual) / (
            count + PRIOR_FRAMES
        )

    def pitch(self, group: Array) -> float:
        return float(np.average(self.pitches[group], weights=self.voiced[group] + 1e-9))

    def fit(self, group: Array) -> Array:
        """The log likelihood of each piece under the model of a group."""
        mean, spread = self.gaussian(group)
        inverse = np.linalg.inv(spread)
        distance = np.einsum("pij,ij->p", self.squares, inverse) - 2 * self.sums @ inverse @ mean
        distance += self.counts * (mean @ inverse @ mean + np.linalg.slogdet(spread)[1])
        off = np.square((self.pitches - self.pitch(group)) / PITCH_SPREAD)
        return np.asarray(-distance / 2 - self.voiced * np.log1p(off / 2))


def split_voices(
    track: Track, speech: list[Stretch], *, surely_two: bool = False
) -> tuple[list[Stretch], list[Stretch]]:
    """The speech of the voice that is heard first, and that of the other. With one voice, the second is empty."""
    if sum(each.ms for each in speech) < (1000 if surely_two else LEAST_SPEECH_MS):
        return speech, []
    pieces = _pieces(track, speech, track_pitch(track, speech))
    splits = [refined for split in _first_splits(pieces) if (refined := _refined(pieces, split))]
    if not splits:
        return speech, []
    second = max(splits, key=lambda each: each[0])[1]
    if not surely_two and not _two_people(pieces, second):
        return speech, []
    second ^= second[0]
    first, other = ([each for each, side in zip(pieces.stretches, second, strict=True) if side == s] for s in (0, 1))
    return first, other


def _pieces(track: Track, speech: list[Stretch], pitch: Pitch) -> _Pieces:
    stretches = [piece for stretch in speech for piece in _cut(track, stretch)]
    rows = []
    for stretch in stretches:
        power = track.spectra(stretch.frames.start, stretch.frames.stop) @ _filters()
        total = power.sum(axis=1)
        power = power[total >= np.percentile(total, 90) / 300]
        cepstra = np.log(power + 1e-7 * power.max(axis=1, keepdims=True) + 1e-13).astype(float) @ _cosines()
        hertz = pitch.hertz[slice(*np.searchsorted(pitch.frames, [stretch.frames.start, stretch.frames.stop]))]
        note = np.log(np.median(hertz)) if len(hertz) else 0
        rows.append((len(cepstra), cepstra.sum(axis=0), cepstra.T @ cepstra, len(hertz), note))
    return _Pieces(stretches, *map(np.array, zip(*rows, strict=True)))


def _cut(track: Track, stretch: Stretch) -> list[Stretch]:
    """At its quietest moments, where a change of speaker is likeliest."""
    edges = [stretch.start_ms]
    while stretch.end_ms - edges[-1] > PIECE_MS:
        inner = Stretch(edges[-1] + 400, min(edges[-1] + PIECE_MS, stretch.end_ms - 400))
        edges.append(inner.start_ms + FRAME_MS * int(moving_mean(track.power[inner.frames], 5).argmin()))
    return [Stretch(*pair) for pair in pairwise([*edges, stretch.end_ms])]


def _first_splits(pieces: _Pieces) -> list[Array]:
    """By pitch, by loudness, and along the directions in which the pieces differ most."""
    mean, spread = pieces.gaussian(np.ones(len(pieces.counts), bool))
    offsets = (pieces.sums / pieces.counts[:, None] - mean) @ np.linalg.cholesky(np.linalg.inv(spread))
    directions = np.linalg.svd(offsets * pieces.counts[:, None], full_matrices=False)[2][:3]
    pitch = np.where(pieces.voiced > 0, pieces.pitches - pieces.pitch(pieces.voiced >= 0), 0)
    return [values > 0 for values in (pitch, offsets[:, 0], *(offsets @ directions.T).T)]


def _refined(pieces: _Pieces, second: Array) -> tuple[float, Array] | None:
    score = 0.0
    for _ in range(8):
        if second.all() or not second.any():
            return None
        score, sorted_again = _best_path(pieces, np.c_[pieces.fit(~second), pieces.fit(second)])
        if np.array_equal(sorted_again, second):
            break
        second = sorted_again
    return (score, second) if second.any() and not second.all() else None


def _best_path(pieces: _Pieces, fits: Array) -> tuple[float, Array]:
    """The likeliest speaker of each piece, when a change costs more the shorter the pause before it."""
    totals, crossed, end = (0.0, 0.0), [], 0
    for stretch, (first, second) in zip(pieces.stretches, fits.tolist(), strict=True):
        cost = 30 if stretch.start_ms - end < 400 else 10 if stretch.start_ms - end < 1000 else 5
        crossed.append((totals[1] - cost > totals[0], totals[0] - cost > totals[1]))
        totals = max(totals[0], totals[1] - cost) + first, max(totals[1], totals[0] - cost) + second
        end = stretch.end_ms
    path = [totals[1] > totals[0]]
    for changes in crossed[:0:-1]:
        path.append(path[-1] != changes[path[-1]])
    return max(totals), np.array(path[::-1])


def _two_people(pieces: _Pieces, second: Array) -> bool:
    """Any split of one voice finds some difference, and more the less speech there is. That much is set aside."""
    (one, spread), (other, other_spread) = pieces.gaussian(~second), pieces.gaussian(second)
    counts = np.array([pieces.counts[second].sum(), pieces.counts[~second].sum()])
    distance = (one - other) @ np.linalg.solve((spread + other_spread) / 2, one - other) - (
        CHANCE_FRAMES / counts
    ).sum()
    apart = np.where(second, pieces.fit(second), pieces.fit(~second)).sum()
    gain = (apart - pieces.fit(np.ones_like(second)).sum() - CHANCE_FRAMES) / counts.sum()
    pitch = abs(pieces.pitch(second) - pieces.pitch(~second))
    return bool(gain + distance / 4 + pitch > 0.9)


@cache
def _filters() -> Array:
    """Triangles on the mel scale, from 100 Hz to 5.5 kHz."""
    edges = np.geomspace(700 + 100, 700 + 5500, FILTERS + 2) - 700
    return np.array([np.interp(np.arange(160) * 50, edges[i : i + 3], [0, 1, 0]) for i in range(FILTERS)], np.float32).T


@cache
def _cosines() -> Array:
    return np.asarray(np.cos(np.outer(np.arange(FILTERS) + 0.5, np.arange(COEFFICIENTS)) * np.pi / FILTERS))
