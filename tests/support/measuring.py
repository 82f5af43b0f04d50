"""Calls and traces with known answers, and a scripted judge of metrics."""

import re

from agenttest_runtime.conversation.call import Call, Span, Turn
from agenttest_runtime.metrics.base import Expected, Subject
from agenttest_runtime.metrics.computing import compute
from agenttest_runtime.metrics.selection import select
from agenttest_runtime.metrics.settings import Setting
from tests.support.folders import shared_data

BEST = {
    "from 1 to 5": "5",
    "from 0 to 5": "5",
    "a whole number from 0 to 100": "90",
    "yes, no": "yes",
    "excellent": "Excellent",
    "positive": "neutral",
    "four whole numbers": "0, 80, 20, 95",
}


def call_of(*lines, **fields):
    """Each line is "a: text" or "c: text", or that with its start and end."""
    turns = []
    for line in lines:
        text, start, end = line if isinstance(line, tuple) else (line, None, None)
        turns.append(Turn(speaker="agent" if text[0] == "a" else "caller", text=text[3:], start_ms=start, end_ms=end))
    return Call(turns=turns, **fields)


def result(name, call, expected=None, **parameters):
    """A metric's result, or None if only the judge could give it."""
    selection = select(metrics=[name])
    selection.settings = {name: Setting(parameters=parameters).checked(selection.metric(name))}
    return compute(Subject(call, expected or Expected()), selection).get(name)


def span(name, id, parent=None, start=0, end=1, trace="t", **attributes):
    """Times are in seconds, and __ in a key is a dot."""
    attributes = {key.replace("__", "."): value for key, value in attributes.items()}
    times = {"start_ns": round(start * 1e9), "end_ns": round(end * 1e9)}
    return Span(name=name, trace_id=trace, span_id=id, parent_id=parent, attributes=attributes, **times)


def spoken_exchange(folder, gap_ms):
    """A stereo file of two recorded prompts, the agent's starting `gap_ms` after the caller's ends."""
    import numpy as np

    from agenttest_runtime.audio.decoding import read_audio
    from agenttest_runtime.audio.wav import write_wav

    def trimmed(name):
        sound = read_audio(shared_data("asterisk-prompts") / name, 8000)[0]
        frames = sound[: len(sound) // 80 * 80].reshape(-1, 80)
        loud = np.flatnonzero((power := (frames**2).mean(axis=1)) >= power.max() / 100)
        return frames[loud[0] : loud[-1] + 1].ravel()

    asked, reply, second = trimmed("conf-getpin.wav"), trimmed("agent-pass.wav"), np.zeros(8000, np.float32)
    wait = np.zeros(8000 + len(asked) + 8 * gap_ms, np.float32)
    write_wav(folder / "call.wav", [np.concatenate([second, asked]), np.concatenate([wait, reply, second])], 8000)
    return folder / "call.wav"


def asked_in(body):
    """The metrics of a request to the judge, each with the form of its answer."""
    content = body["messages"][-1]["content"]
    text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
    return dict(re.findall(r'^id: "([^"]+)"\n.*?^Answer: ([^\n]+)', text, re.MULTILINE | re.DOTALL))


def rates(quote="OK", **answers):
    """A judge that gives the best answer, but for those named. One of those may be an (answer, quote) pair."""

    def judge(body):
        ratings = []
        for name, form in asked_in(body).items():
            answer = answers.get(name) or next(best for words, best in BEST.items() if words in form)
            answer, quoted = answer if isinstance(answer, tuple) else (answer, quote)
            ratings.append(
                {"metric": name, "reasoning": "So.", "quote": quoted, "answer": answer, "confidence": "high"}
            )
        return {"ratings": ratings}

    return judge
