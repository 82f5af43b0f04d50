"""Real conversations become tests that tell the original agent from one that skips a tool call."""

import json

from tests.support.folders import shared_data


def replaying(by_number):
    """A model that gives a conversation's original replies in order. The caller's number says which conversation."""

    def answer(body):
        replies = by_number[body["messages"][0]["content"].split()[0]]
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
    folder.agent("airline", prompt="{{caller_number}} is calling an airline.", tools=tools)
    conversations = json.loads((data / "gpt-4o-airline.json").read_text())
    imported = sdk.import_calls("airline", [str(data / "gpt-4o-airline.json")]).calls
    whole, broken, with_tools = {}, {}, []
    for index, (conversation, call) in enumerate(zip(conversations, imported, strict=True)):
        test, number = sdk.make_test_from_call(call.call_id).test, f"+1555555{index:04}"
        test["caller"]["number"] = number
        sdk.write_test("airline", test, str(index))
        replies = whole[number] = [message for message in conversation["traj"] if message["role"] == "assistant"]
        if count := sum(bool(reply.get("tool_calls")) for reply in replies):
            broken[number] = without_tool_call(replies, index % count)
            with_tools.append(str(index))
    models.script("agent", replaying(whole))
    assert sdk.run_suite("airline").counts == {"passed": 100}
    models.script("agent", replaying(broken))
    assert sdk.run_suite("airline", tests=with_tools).counts == {"failed": 91}
