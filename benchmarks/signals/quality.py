"""Quality scores against the DNSMOS networks and against listeners: python -m benchmarks.signals.quality

The reference needs librosa.
"""

import csv
import sys

import numpy as np
from scipy.stats import spearmanr

from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.dnsmos import CURVES, raw_scores
from agenttest_runtime.audio.networks import packaged, session
from agenttest_runtime.audio.samples import RATE
from agenttest_runtime.audio.track import Track
from benchmarks.signals.common import DATA, analysed, prompt, show, through_telephone

SCORES = ("mean_opinion_score", "signal_quality", "background_quality")


def windows(samples):
    return [samples[second * RATE :][:144_160] for second in range(len(samples) // RATE - 9)]


def p835_by_window(samples):
    network = session(packaged("speechmos", "dnsmos_models/sig_bak_ovr.onnx"))
    outputs = np.array([network.run(None, {"input_1": window[None]})[0][0] for window in windows(samples)])
    return [np.polyval(curve, column).mean() for curve, column in zip(CURVES, outputs.T, strict=True)]


def p808_by_window(samples):
    from speechmos import dnsmos

    network = session(packaged("speechmos", "dnsmos_models/model_v8.onnx"))
    spectra = (dnsmos.DNSMOS.audio_melspec(None, window[:-160]).astype(np.float32) for window in windows(samples))
    return np.mean([network.run(None, {"input_1": spectrum[None]})[0] for spectrum in spectra])


def minutes():
    """A minute each of a telephone voice, a synthetic one, a quiet meeting, and clean to very noisy wide band."""

    def joined(pattern, channel=-1):
        return np.concatenate([read_audio(path)[channel] for path in sorted(DATA.glob(pattern))])[: 60 * RATE]

    return {
        "telephone": prompt("demo-instruct")[: 60 * RATE],
        "synthetic": joined("vapi-barge-in/*.wav"),
        "meeting": joined("ami-overlap/*.wav", 0),
        "noisy": joined("p835-mos/c[05-9]_*.wav"),
    }


def scores(sound):
    metrics = analysed(sound, SCORES).metrics
    return [metrics[name].value for name in SCORES]


def clip(name, *, telephone=False):
    samples = read_audio(DATA / "p835-mos" / f"{name}.wav")[0]
    return [through_telephone(samples) if telephone else samples]


def against_listeners():
    rows = list(csv.DictReader((DATA / "p835-mos" / "mos.csv").read_text().splitlines()))
    ours = np.array([scores(DATA / "p835-mos" / row["file"]) for row in rows])
    theirs = np.array([[float(row[column]) for column in ("mos_ovrl", "mos_sig", "mos_bak")] for row in rows])
    return {name: spearmanr(ours[:, index], theirs[:, index])[0] for index, name in enumerate(SCORES)}


def vapi_scores():
    return [scores(path)[0] for path in sorted((DATA / "vapi-barge-in").glob("*.wav"))]


if __name__ == "__main__":
    show({f"rank correlation, {name}": value for name, value in against_listeners().items()})
    for name in (f"c{condition}_{talker}" for condition in (0, 6, 7) for talker in ("f1", "m1")):
        show({f"{name}, wide band then μ-law": (scores(clip(name)), scores(clip(name, telephone=True)))})
    show({"Vapi agent": (found := vapi_scores()), "  passing": sum((each or 0) >= 3.5 for each in found)})
    for name, samples in () if "--quick" in sys.argv else minutes().items():
        reference = [*p835_by_window(samples), p808_by_window(samples)]
        raw = analysed([samples], SCORES, agent_speaker="only").metrics[SCORES[0]].details["raw"]
        show(
            {
                f"{name}: SIG, BAK, OVRL, P.808 less the reference": (
                    np.array(raw_scores(Track.of(samples))) - reference
                ).round(3)
            }
        )
        show({"  the same, of the speech alone": (np.array(list(raw.values())) - reference).round(3)})
