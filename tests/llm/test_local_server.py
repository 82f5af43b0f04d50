"""Both clients against a real model server that has OpenAI's and Anthropic's routes, such as llama.cpp's.

Set AGENTTEST_TESTS_MODEL_URL to its root, and AGENTTEST_TESTS_MODEL_KEY if it has a key. A tiny model will do: this
tests the wire, and not the model's judgement.
"""

import os

import pytest

from tests.support.agents import only_call

URL = os.environ.get("AGENTTEST_TESTS_MODEL_URL")

pytestmark = pytest.mark.skipif(not URL, reason="AGENTTEST_TESTS_MODEL_URL names no local model server.")


@pytest.fixture(params=["openai", "anthropic"])
def provider(request, folder, monkeypatch):
    name = request.param
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", f"{URL}/v1" if name == "openai" else URL)
    monkeypatch.setenv(f"{name.upper()}_API_KEY", os.environ.get("AGENTTEST_TESTS_MODEL_KEY", "none"))
    folder.configure(models={**dict.fromkeys(("agent", "caller", "judge"), f"{name}:local"), "timeout": 300})


def test_it_plays_the_agent(folder, sdk, provider):
    folder.agent(prompt="Answer in one short sentence.", temperature=0, tools=[{"name": "look_up"}])
    script = ["What is the capital of France?", "And of Italy?"]
    folder.test("t", script, checks=[{"type": "reply_contains", "text": "Paris"}])
    call = only_call(sdk)
    assert (call.status, call.usage.requests >= 2, call.usage.output_tokens > 0) == ("passed", True, True)


def test_it_plays_the_caller_and_the_judge(folder, sdk, serve, provider):
    folder.agent(connections={"web": {"type": "http", "url": serve(lambda *_: {"reply": "We open at nine."})}})
    folder.test("t", ["Hi"], caller={"goal": "Ask when the shop opens.", "max_turns": 1}, criteria=["Gives a time."])
    call = only_call(sdk)
    assert call.usage.requests >= 2
    assert "HTTP" not in call.reason
    assert call.status in ("passed", "failed") or call.blame in ("caller", "judge")
