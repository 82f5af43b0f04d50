import asyncio

import pytest
from starlette.responses import JSONResponse

from tests.support.agents import SAYS_OK, only_call


@pytest.fixture(autouse=True)
def one_test(folder):
    folder.agent(prompt="Help.", temperature=0.3, tools=[{"name": "book"}])
    folder.test("t", checks=SAYS_OK)


@pytest.fixture
def anthropic(serve, monkeypatch):
    """Anthropic's Messages API: it calls a tool, and then replies."""
    requests = []

    def handle(body, request):
        requests.append(body)
        assert (request.url.path, request.headers["authorization"]) == ("/v1/messages", "Bearer key")
        use = {"type": "tool_use", "id": "u1", "name": "book", "input": {"slot": 1}}
        content = [use] if len(body["messages"]) == 1 else [{"type": "text", "text": "OK"}]
        usage = {
            "input_tokens": 100,
            "output_tokens": 10,
            "cache_read_input_tokens": 1000,
            "cache_creation_input_tokens": 0,
        }
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "end_turn",
            "usage": usage,
        }

    monkeypatch.setenv("ANTHROPIC_BASE_URL", serve(handle))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    return requests


def test_with_a_key_the_default_model_is_used_cached_and_priced(sdk, anthropic):
    call = only_call(sdk)
    assert (call.status, call.tool_calls[0].arguments) == ("passed", {"slot": 1})
    assert (anthropic[0]["model"], anthropic[0]["temperature"]) == ("claude-haiku-4-5", 0.3)
    assert anthropic[0]["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert anthropic[1]["messages"][-1]["content"][0]["tool_use_id"] == "u1"
    assert call.usage.cost_usd == pytest.approx(2 * (100 * 1 + 10 * 5 + 1000 * 0.1) / 1e6)


def test_a_model_that_takes_no_temperature_is_sent_none(folder, sdk, anthropic):
    folder.configure(models={"agent": "anthropic:claude-haiku-5-5"})
    assert (only_call(sdk).usage.cost_usd, "temperature" in anthropic[0]) == (None, False)


def test_a_server_that_refuses_a_temperature_is_asked_without_it(sdk, models):
    models.script(
        "agent",
        lambda body: JSONResponse({"error": "temperature is not supported"}, 400) if "temperature" in body else "OK",
    )
    assert only_call(sdk).status == "passed"


def test_a_busy_provider_is_sent_fewer_requests_until_all_succeed(folder, sdk, models):
    active, refused = [], []

    async def answer(body):
        if len(active) >= 4:
            refused.append(1)
            return JSONResponse({}, 429, {"retry-after": "0.05"})
        active.append(1)
        await asyncio.sleep(0.03)
        active.pop()
        return "OK"

    folder.configure(models={"retries": 4})
    models.script("agent", answer)
    assert sdk.run_suite("clinic", repeat=100).attempts_passed == 100
    assert len(refused) < 100


@pytest.mark.parametrize(("status", "tries"), [(500, 3), (429, 3), (401, 1)])
def test_only_passing_trouble_is_tried_again(folder, sdk, models, status, tries):
    folder.configure(models={"retries": 2})
    models.script("agent", JSONResponse({}, status, {"retry-after": "0"}))
    call = only_call(sdk)
    assert (call.status, f"HTTP {status}" in call.reason, len(models.requests)) == ("error", True, tries)
