"""Public recordings, and calls built from them with known answers."""

import json
import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from agenttest_runtime.analysis.job import Analysed, FileJob, analyze_file
from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import RATE, from_mulaw, resample, to_mulaw
from agenttest_runtime.audio.wav import write_wav

DATA = Path(__file__).parents[3] / "shared" / "data"
PER_MS = RATE // 1000


def trimmed(samples):
    """From the first to the last 10 ms frame within 20 dB of the loudest."""
    power = np.square(samples[: len(samples) // 160 * 160]).reshape(-1, 160).mean(axis=1)
    loud = np.flatnonzero(power >= power.max() / 100)
    return samples[loud[0] * 160 : (loud[-1] + 1) * 160]


@cache
def prompt(name):
    return trimmed(read_audio(DATA / "asterisk-prompts" / f"{name}.wav")[0])


def prompt_texts():
    texts = json.loads((DATA / "asterisk-prompts" / "transcripts.json").read_text())
    return {name.removesuffix(".wav"): text for name, text in texts.items() if not text.startswith("[")}


def ms(samples):
    return len(samples) // PER_MS


def through_telephone(samples):
    return resample(from_mulaw(to_mulaw(resample(samples, RATE, 8000))), 8000, RATE)


class Script:
    """A two-channel call, put together sound by sound."""

    def __init__(self):
        self.sounds = []

    def caller(self, at_ms, samples):
        """Gives the time at which it ends."""
        self.sounds.append((0, at_ms, samples))
        return at_ms + ms(samples)

    def agent(self, at_ms, samples):
        self.sounds.append((1, at_ms, samples))
        return at_ms + ms(samples)

    def channels(self, tail_ms=1000, noise_db=None, seed=0):
        """With `noise_db`, each side gets white noise that far below its speech."""
        end = max(at + ms(samples) for _, at, samples in self.sounds) + tail_ms + 1
        channels = np.zeros((2, end * PER_MS), np.float32)
        for side, at, samples in self.sounds:
            channels[side, at * PER_MS :][: len(samples)] += samples
        for side in range(2 if noise_db is not None else 0):
            level = np.concatenate([samples for own, _, samples in self.sounds if own == side]).std()
            channels[side] += np.random.default_rng([seed, side]).normal(
                0, level * 10 ** (-noise_db / 20), end * PER_MS
            )
        return channels


def analysed(sound, metrics=(), rate=RATE, **options):
    """The product's analysis of a file, or of channels at 16 kHz that are saved at `rate`."""
    if not isinstance(sound, Path):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "call.wav")
            write_wav(path, [resample(channel, RATE, rate) for channel in sound], rate)
            return analysed(path, metrics, **options)
    job = FileJob(path=str(sound), selection={"report": list(metrics), "only": bool(metrics)}, **options)
    result = Analysed.model_validate(analyze_file(job.model_dump()))
    assert not result.call.trouble, result.call.trouble
    return result


def harper_valley():
    """Each call's file, and its segments of speech as speaker, start and end."""
    for path in sorted((DATA / "harper-valley").glob("*.stereo.wav")):
        listed = json.loads(path.with_name(path.name.replace("stereo.wav", "transcript.json")).read_text())
        spoken = [each for each in listed if re.sub(r"\[.*?\]|<.*?>", "", each["human_transcript"]).strip()]
        segments = [
            (each["speaker_role"], each["offset_ms"], each["offset_ms"] + each["duration_ms"]) for each in spoken
        ]
        yield path, sorted(segments, key=lambda each: each[1])


def labelled_clips(name):
    for labels in sorted((DATA / name).glob("*.json")):
        described = json.loads(labels.read_text())
        yield labels.with_name(described["audio"]), described


def show(figures):
    for name, value in figures.items():
        print(f"{name}: {round(float(value), 3) if isinstance(value, float | np.floating) else value}", flush=True)
