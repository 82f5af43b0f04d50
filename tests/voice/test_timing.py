"""Calls to agents whose delay is known."""

import time

import numpy as np
import pytest

from tests.support.folders import Folder
from tests.support.scenes import Scene, perform
from tests.support.stream_agent import answers, speech, stream_agent

DELAYS = (300, 700, 2500)
SCRIPT = ["Book me in", "Monday morning", "Yes it is"]


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    reply, hello = speech("So what next?"), speech("How can I help?")
    scenes = {f"after-{delay}": Scene(answers(delay / 1000, reply, hello), SCRIPT) for delay in DELAYS}
    scenes["patient"] = Scene(answers(0.7, reply, hello), SCRIPT, caller={"response_delay": 2.5})
    scenes["rings"] = Scene(answers(0.5, reply, hello), SCRIPT[:1], ring=6)
    return perform(Folder(tmp_path_factory.mktemp("timing")), scenes)


def gaps(recording):
    """From the samples alone, with none of the product's detectors."""
    caller, agent = (np.flatnonzero(np.abs(channel) > 0.002) for channel in recording)
    ends = caller[np.r_[np.diff(caller) > 4000, True]]
    return [(agent[agent > end][0] - end) / 8 for end in ends]


@pytest.mark.parametrize(("name", "delay"), [*((f"after-{delay}", delay) for delay in DELAYS), ("patient", 700)])
def test_the_wait_is_the_true_one(scenes, name, delay):
    scene = scenes[name]
    waits = [turn.wait_ms for turn in scene.turns("agent")[1:]]
    assert len(waits) == 3
    # A busy machine only ever adds to a wait, and this agent shares our process. The benchmark measures the median.
    assert min(waits) == pytest.approx(delay, abs=30)
    assert min(gaps(scene.recording)) == pytest.approx(delay, abs=30)
    assert waits == pytest.approx(gaps(scene.recording), abs=30)
    assert scene.call.line_delay.ms == 0


def test_nothing_is_said_or_timed_before_the_answer(scenes):
    scene = scenes["rings"]
    greeting, asked, _ = scene.call.turns
    assert 6000 <= scene.call.connect_ms < 7500
    assert greeting.kind == "greeting"
    assert greeting.start_ms < 1000
    assert asked.start_ms > greeting.end_ms
    assert len(scene.stream.audio) / 8 == pytest.approx(scene.call.duration_ms, abs=500)


def test_late_audio_is_the_lines_fault(folder, monkeypatch):
    from agenttest_runtime.voice.phone import Phone

    finish_saying = Phone.finish_saying

    async def held_up(phone):
        time.sleep(0.5)
        await finish_saying(phone)

    monkeypatch.setattr(Phone, "finish_saying", held_up)
    scene = Scene(answers(0.7, speech("And then?")), SCRIPT[:1], connection={"max_late_ms": 200, "greeting_timeout": 0})
    perform(folder, {"late": scene})
    assert (scene.grade.status, scene.grade.blame) == ("error", "line")
    assert "ms late" in scene.grade.reason
    assert scene.call.metadata["voice"]["late_ms"] > 400


def test_a_call_is_seen_while_it_runs_and_cancelling_hangs_up(folder, sdk):
    scene = Scene(answers(0.5, speech("And then?"), speech("How can I help?")), [{"silence": 300}])
    with stream_agent(scene.answer) as url:
        folder.agent(connections={"local": {"type": "stream", "url": url}})
        folder.test("call", ["Book me in", *scene.script], checks=scene.checks)
        run = sdk.run_suite("clinic", wait_seconds=0)
        for _ in range(300):
            live = sdk.get_run(run.run_id, wait_seconds=0.2).model_dump_json()
            if "caller: Book me in" in live:
                break
        assert "agent: How can I help" in live
        sdk.cancel_run(run.run_id)
        assert sdk.get_run(run.run_id, wait_seconds=30).status == "cancelled"
    assert scene.stream.events[-1]["event"] == "stop"
