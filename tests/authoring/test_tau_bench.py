"""Real conversations become tests that tell the original agent from one that skips a tool call."""

import json

from tests.support.folders import shared_data


def replaying(replies):
    """A model that gives the original replies in order, whatever it is told."""

    def answer(body):
        given = sum(message["role"] == "assistant" for message in body["messages"])
        reply = replies[given] if given < len(replies) else {"content": "Goodbye."}
        return {"content": reply["content"], "tool_calls": reply.get("tool_calls") or []}

    return answer


def without_tool_call(replies, which):
    index = [index for index, reply in enumerate(replies) if reply.get("tool_calls")][which]
    rest = replies[index]["tool_calls"][1:]
    return [*replies[:index], *([{**replies[index], "tool_calls": rest}] if rest else []), *replies[index + 1 :]]


def test_each_passes_on_replay_and_fails_without_one_tool_call(folder, sdk, models):
    data = shared_data("tau-bench-airline")
    tools = [each["function"] for each in json.loads((data / "tools.json").read_text())]
    folder.agent("airline", prompt="You are an airline's agent.", tools=tools)
    conversations = json.loads((data / "gpt-4o-airline.json").read_text())
    imported = sdk.import_calls("airline", [str(data / "gpt-4o-airline.json")]).calls
    assert len(imported) == 100
    broken = 0
    for number, (conversation, call) in enumerate(zip(conversations, imported, strict=True)):
        name = sdk.make_test_from_call(call.call_id, save=True).id
        replies = [message for message in conversation["traj"] if message["role"] == "assistant"]
        models.script("agent", replaying(replies))
        assert sdk.run_suite("airline", tests=[name]).status == "passed", call.source
        if count := sum(bool(reply.get("tool_calls")) for reply in replies):
            models.script("agent", replaying(without_tool_call(replies, number % count)))
            assert sdk.run_suite("airline", tests=[name]).status == "failed", call.source
            broken += 1
        models.requests.clear()
    assert broken == 91
