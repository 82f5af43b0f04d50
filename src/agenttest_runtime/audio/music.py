"""Music in a channel: sound whose partials hold their pitch, as a voice's do not, and then move, as a hum's do not."""

import numpy as np

from agenttest_runtime.audio.samples import FRAME, RATE, Array, Samples, Stretch, moving_mean, stretches
from agenttest_runtime.audio.track import Track

WINDOW, HOP = 1024, 5 * FRAME
BINS = slice(8, 218)  # 125 to 3,400 Hz
HELD, MOVED = 3, 30  # in hops
SHORTEST_MS = 3000


def find_music(sound: Track | Array, rate: int = RATE) -> list[Stretch]:
    """The stretches of music that last three seconds or more."""
    track = Track.of(sound, rate)
    held, kept = steadiness(track)
    musical = (moving_mean(held, 40) > 0.3) & (moving_mean(kept, 80) < 0.75 * moving_mean(held, 80))
    return stretches(np.repeat(musical, HOP // FRAME)[: track.frames], 2000, SHORTEST_MS)


def steadiness(track: Track) -> tuple[Array, Array]:
    """For each hop, how like its partials are to those of 150 ms before, and to those of 1.5 s before."""
    held, kept = [np.zeros(0)], [np.zeros(0)]
    before = np.zeros((MOVED, BINS.stop - BINS.start), np.float32)
    for windows in track.windows(WINDOW, HOP):
        partials = np.concatenate([before, _partials(windows)])
        held.append(np.einsum("ij,ij->i", partials[MOVED:], partials[MOVED - HELD : -HELD]))
        kept.append(np.einsum("ij,ij->i", partials[MOVED:], partials[:-MOVED]))
        before = partials[-MOVED:]
    return np.concatenate(held), np.concatenate(kept)


def _partials(windows: Samples) -> Samples:
    """The fine structure of each spectrum, without its envelope, at unit length."""
    size = np.abs(np.fft.rfft(windows * np.hanning(WINDOW).astype(np.float32))[:, BINS.start - 4 : BINS.stop + 4])
    level = np.log(size + 0.01 * size.max(axis=1, keepdims=True) + 0.02)
    width = BINS.stop - BINS.start
    fine = level[:, 4:-4] - sum(level[:, shift : shift + width] for shift in range(9)) / 9
    return np.asarray(fine / (np.linalg.norm(fine, axis=1, keepdims=True) + 0.3), np.float32)
