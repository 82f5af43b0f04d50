"""The CPU that metrics cost: on a chat call at default settings, and on small and large texts, traces and profiles."""

import asyncio
import json
import random
import tempfile
import time
from pathlib import Path

from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.grading.grade import Grading
from agenttest_runtime.grading.graders.metrics import apply_gates, measure_call
from agenttest_runtime.grading.results import Grade
from agenttest_runtime.runs.job import Case
from agenttest_runtime.text.personal import scan
from agenttest_runtime.text.word_errors import word_errors
from agenttest_runtime.traces.calls import calls_from
from agenttest_runtime.traces.otlp import from_bytes
from agenttest_sdk import AsyncAgentTest

WORDS = "please we can book your visit on the twenty first at ten thirty for $49.99 and call you back about it today"
SEEDED = random.Random(1)


def sentence(length):
    return " ".join(SEEDED.choices(WORDS.split(), k=length)) + "."


def export(count):
    attributes = [{"key": "gen_ai.usage.input_tokens", "value": {"intValue": "10"}}]
    times = {"startTimeUnixNano": "1", "endTimeUnixNano": "2", "attributes": attributes}
    spans = [{"traceId": "ab" * 16, "spanId": f"{each + 1:016x}", "name": "llm", **times} for each in range(count)]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def report(name, work, *arguments):
    began = time.process_time()
    work(*arguments)
    print(f"{name}: {(time.process_time() - began) * 1000:.0f} ms")


async def chat_calls(client, count=2000):
    test = Test(name="t", caller={"script": ["Hi"]})
    case = Case(agent_name="a", bundle=Bundle(agent=Agent(prompt="-")), test_id="t", test=test, via="prompt")
    sides = [("caller", 8, None), ("agent", 20, 5)] * 5
    calls = [
        Call(
            duration_ms=50,
            turns=[Turn(speaker=s, text=sentence(n), start_ms=0, end_ms=0, wait_ms=wait) for s, n, wait in sides],
        )
        for _ in range(count + 1)
    ]
    scope, began = client.runtime.scope(), None
    for call in calls:
        grading = Grading(call, case, scope, Grade())
        await measure_call(grading)
        await apply_gates(grading)
        size = len(grading.grade.model_dump_json())
        began = began or time.process_time()  # the first call imports the metrics
    each = (time.process_time() - began) / count * 1000
    print(f"chat call of 5 turns, {len(grading.grade.metrics)} metrics: {each:.2f} ms, {size} bytes")


async def main(folder):
    (folder / "agenttest.toml").touch()
    async with AsyncAgentTest(folder) as client:
        await chat_calls(client)
        await client.write_definition("agent", "a", {"prompt": "-"})
        for rows in (100, 10_000):
            (folder / "p.csv").write_text("name;pin;visits\n" + "Ana;0123;2\n" * rows)
            began = time.process_time()
            await client.import_profile("a", str(folder / "p.csv"), f"p{rows}")
            print(f"profile of {rows:,} rows: {(time.process_time() - began) * 1000:.0f} ms")
    for size in (2000, 20_000):
        text = sentence(size)
        report(f"word error rate of {size:,} words", word_errors, text, text.replace("visit", "visa"))
        report(f"scan of {size:,} words", scan, text)
        report(f"trace of {size:,} spans", lambda body: calls_from(from_bytes(body), ""), export(size))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
