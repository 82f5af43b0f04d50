"""Local speech to text. Whisper charges for a whole window however little it holds, so stretches are packed."""

import os
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer

from agenttest_runtime.audio.samples import FRAME, FRAME_MS, RATE, Array, Samples, moving_mean, resample
from agenttest_runtime.conversation.call import Word
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.speech.conversion import converted
from agenttest_runtime.speech.recognition import Heard, Recogniser

WINDOW_MS = 30_000
FULL_MS = 27_000
QUICK_MS = 10_000  # the shortest window in which the model still knows where to stop
MARGIN_MS = 100
GAP_MS = 500
PER_MS = RATE // 1000
SURE = 0.6
CAREFUL_BEAMS = 5
SKIPPED_MS = 800  # less may be the end of a word that is not written, such as the "dollars" of $50


@dataclass
class _Piece:
    """A stretch, or as much of one as fits a window. `samples` have a margin on both sides."""

    owner: int
    start_ms: int
    samples: Samples

    @property
    def ms(self) -> int:
        return len(self.samples) // PER_MS - 2 * MARGIN_MS


class Whisper(Recogniser):
    def __init__(self, repository: str, folder: str | None, language: str) -> None:
        place = str(converted(repository, folder))
        cores = min(8, os.cpu_count() or 1)
        workers, self._unhurried = 2 * cores, threading.Semaphore(cores)  # a live call never queues behind a whole one
        self._whisper = WhisperModel(place, "cpu", compute_type="int8", cpu_threads=1, num_workers=workers)
        try:
            self._tokens = Tokenizer(
                self._whisper.hf_tokenizer, self._whisper.model.is_multilingual, "transcribe", language
            )
        except ValueError:
            raise DefinitionError(
                f"Whisper has no language '{language}'. Set [speech] language to a code such as en."
            ) from None

    def transcribe(
        self,
        samples: Array,
        rate: int,
        stretches: Sequence[tuple[int, int]],
        *,
        quick: bool = False,
        careful: bool = False,
    ) -> list[Heard]:
        with nullcontext() if quick else self._unhurried:
            return self._transcribe(samples, rate, stretches, quick, CAREFUL_BEAMS if careful else 1)

    def _transcribe(
        self, samples: Array, rate: int, stretches: Sequence[tuple[int, int]], quick: bool, beams: int
    ) -> list[Heard]:
        found: list[list[Word]] = [[] for _ in stretches]
        suspect = set()
        for window in _windows(_pieces(samples, rate, stretches)):
            for piece, words in zip(window, self._read(window, quick, beams), strict=True):
                if not _plausible(piece, words) and (quick or len(window) > 1):
                    [words] = self._read([piece], False, beams)  # among others, a repeated sentence can be skipped
                if not _plausible(piece, words) or _skipped_ms(piece, words) > SKIPPED_MS:
                    suspect.add(piece.owner)
                found[piece.owner] += words
        return [
            Heard(" ".join(word.text for word in words), words, number in suspect or _confidence(words) < SURE)
            for number, words in enumerate(found)
        ]

    def _read(self, window: list[_Piece], quick: bool, beams: int) -> list[list[Word]]:
        gap = np.zeros(GAP_MS * PER_MS, np.float32)
        sound = np.concatenate([part for piece in window for part in (piece.samples, gap)])
        ms = len(sound) // PER_MS
        padded = min(WINDOW_MS, max(QUICK_MS, ms + 3000) // 20 * 20) if quick else WINDOW_MS
        spectrum = self._whisper.feature_extractor(sound)
        features = np.full((len(spectrum), padded // FRAME_MS), spectrum.max() - 2, np.float32)  # the level of silence
        features[:, : spectrum.shape[1]] = spectrum
        encoded = self._whisper.encode(features)
        [result] = self._whisper.model.generate(
            encoded,
            [[*self._tokens.sot_sequence, self._tokens.no_timestamps]],
            beam_size=beams,
            max_length=min(448, 40 + ms // 50),
            return_no_speech_prob=True,
        )
        tokens = [token for token in result.sequences_ids[0] if token < self._tokens.eot]
        timed = self._whisper.find_alignment(self._tokens, [tokens], encoded, ms // FRAME_MS)[0] if tokens else []

        lengths = np.array([piece.ms for piece in window])
        ends = np.cumsum(lengths + 2 * MARGIN_MS + GAP_MS) - MARGIN_MS - GAP_MS
        starts = ends - lengths
        words: list[list[Word]] = [[] for _ in window]
        index = 0
        for entry in timed:
            text, start, end = entry["word"], entry["start"] * 1000, entry["end"] * 1000
            if words[index] and not text.startswith(" "):  # punctuation, or the rest of "10:30"
                last = words[index][-1]
                last.text += text
                if any(map(str.isalnum, text)):
                    last.end_ms = window[index].start_ms + round(np.clip(end - starts[index], 0, lengths[index]))
                    last.end_ms = max(last.start_ms, last.end_ms)
            elif text.strip():
                # A word after a pause is timed from the start of the pause, so its end says more of where it is.
                index = max(index, int((np.minimum(end, ends) - np.maximum(max(start, end - 600), starts)).argmax()))
                first, final = window[index].start_ms + np.clip(
                    np.array([start, end]) - starts[index], 0, lengths[index]
                )
                sure = round(float(entry["probability"]), 2)
                words[index].append(
                    Word(text=text.strip(), start_ms=round(first), end_ms=round(final), confidence=sure)
                )
        return [each if any(character.isalnum() for word in each for character in word.text) else [] for each in words]


def _pieces(samples: Array, rate: int, stretches: Sequence[tuple[int, int]]) -> Iterator[_Piece]:
    for owner, (start, end) in enumerate(stretches):
        end = min(end, len(samples) * 1000 // rate)
        while start < end:
            stop = min(end, start + FULL_MS)
            low = max(0, start - MARGIN_MS)
            cut = resample(samples[low * rate // 1000 : (stop + MARGIN_MS) * rate // 1000], rate, RATE)
            sound = np.zeros((stop - start + 2 * MARGIN_MS) * PER_MS, np.float32)
            room = sound[(low - start + MARGIN_MS) * PER_MS :]
            room[: len(cut)] = cut[: len(room)]
            if stop < end:  # break at the quietest moment of the window's last third
                power = moving_mean(sound[: FULL_MS * PER_MS].reshape(-1, FRAME).var(axis=1), 25)
                first = 2 * len(power) // 3
                stop = start - MARGIN_MS + (first + int(power[first:].argmin())) * FRAME_MS
                sound = sound[: (stop - start + 2 * MARGIN_MS) * PER_MS]
            yield _Piece(owner, start, sound)
            start = stop


def _windows(pieces: Iterator[_Piece]) -> Iterator[list[_Piece]]:
    window: list[_Piece] = []
    used = 0
    for piece in pieces:
        if window and used + piece.ms > FULL_MS:
            yield window
            window, used = [], 0
        window.append(piece)
        used += piece.ms + 2 * MARGIN_MS + GAP_MS
    if window:
        yield window


def _plausible(piece: _Piece, words: list[Word]) -> bool:
    """Neither too little text for the sound, nor the too much of a model that is going round in circles."""
    text = " ".join(word.text for word in words).encode()
    sounds = len(text) + 4 * sum(map(bytes.isdigit, (text[at : at + 1] for at in range(len(text)))))
    seconds = piece.ms / 1000
    fits = max(1, 6 * (seconds - 0.5)) <= sounds <= 40 * (seconds + 0.3)
    return fits and len(text) < 2.4 * len(zlib.compress(text))


def _skipped_ms(piece: _Piece, words: list[Word]) -> int:
    """The most sound between two words. The model can leave out "and 50 cents", and be sure of the words around it."""
    power = piece.samples[: len(piece.samples) // FRAME * FRAME].reshape(-1, FRAME).var(axis=1)
    loud = power > power.mean() / 100
    times = piece.start_ms - MARGIN_MS + FRAME_MS * np.flatnonzero(loud)
    gaps = (
        np.searchsorted(times, other.start_ms) - np.searchsorted(times, one.end_ms) for one, other in pairwise(words)
    )
    return FRAME_MS * int(max(gaps, default=0))


def _confidence(words: list[Word]) -> float:
    return sum(word.confidence or 0 for word in words) / len(words) if words else 0
