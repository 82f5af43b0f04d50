"""A conversation with a bot that we did not build the stream for."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from agenttest_runtime.audio.samples import from_mulaw
from agenttest_runtime.audio.speech import find_speech
from agenttest_runtime.speech.recognition import recogniser
from tests.support.scenes import FORGIVING
from tests.support.stream_agent import speech

PYTHON = os.environ.get("AGENTTEST_TESTS_PIPECAT_PYTHON")
LINES = {
    "greeting": "Welcome to the clinic where we offer cleanings and fillings and crowns and braces and even whitening.",
    "ask": "What is your patient number?",
    "found": "I found your record. Anything else?",
    "unknown": "That number is wrong.",
    "goodbye": "Thanks for calling. Is that all?",
}


@pytest.fixture
def bot(tmp_path):
    if not PYTHON:
        pytest.skip("Set AGENTTEST_TESTS_PIPECAT_PYTHON to a Python that has pipecat-ai[websocket] and uvicorn.")
    for name, text in LINES.items():
        (tmp_path / f"{name}.raw").write_bytes(from_mulaw(speech(text)).tobytes())
    command = [PYTHON, Path(__file__).with_name("pipecat_bot.py"), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"ws://127.0.0.1:{int(process.stdout.readline())}/media"
        finally:
            process.kill()


def test_a_conversation_with_pipecat(bot, folder, sdk, tmp_path):
    folder.agent(connections={"local": {"type": "stream", "url": bot, "greeting_timeout": 20, **FORGIVING}})
    folder.test(
        "books",
        [{"interrupt": "I would like to book a cleaning", "after": 1.5}, {"keypad": "1123#"}, "No thank you"],
        checks=[
            {"type": "reply_contains", "text": text} for text in ("patient number", "found your record", "calling")
        ],
    )
    [attempt] = sdk.run_suite("clinic").tests[0].attempts
    assert attempt.status == "passed", attempt.reason

    turns = sdk.get_call(attempt.call_id).turns
    assert [turn.speaker for turn in turns] == ["agent", "caller"] * 3 + ["agent"]
    assert turns[1].kind == "interruption"
    assert "whitening" not in turns[0].text
    assert 500 < turns[2].wait_ms < 2500
    heard = np.frombuffer((tmp_path / "heard.raw").read_bytes(), np.int16)
    said = " ".join(each.text for each in recogniser().transcribe(heard, 8000, find_speech(heard, 8000)))
    assert "book a cleaning" in said.lower()
