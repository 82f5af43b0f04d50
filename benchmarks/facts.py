"""Facts in real agent prose, compared with no judge: python -m benchmarks.facts gpt-4o-airline.json

The file is tau-bench's airline trajectories. Each fact is taken from a conversation's own tool results, once as it is
and once altered. A fact whose true value was altered must never pass.
"""

import json
import sys
import time
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from agenttest_runtime.conversation.call import Call, ToolCall, Turn
from agenttest_runtime.definitions.kinds.validation import Validation
from agenttest_runtime.validation.facts import Fact
from agenttest_runtime.validation.lookups import from_tools
from agenttest_runtime.validation.statements import statements_in

FACTS = [
    ("book_reservation", "reservation_id", "$.reservation_id", lambda code: code[:-1] + "7"),
    ("get_reservation_details", "flight_number", "$.flights[0].flight_number", lambda code: code[:3] + "9" + code[4:]),
    (
        "get_reservation_details",
        "departure_date",
        "$.flights[0].date",
        lambda d: str(date.fromisoformat(d) + timedelta(40)),
    ),
    ("get_reservation_details", "amount_paid", "$.payment_history[0].amount", lambda amount: amount + 7),
]


def call_of(messages):
    sides = {"user": "caller", "assistant": "agent"}
    return Call(
        turns=[
            Turn(speaker=sides[m["role"]], text=m["content"]) for m in messages if m["role"] in sides and m["content"]
        ],
        tool_calls=[ToolCall(name=m["name"], result=m["content"]) for m in messages if m["role"] == "tool"],
    )


def verdict(call, fact):
    found = {statement.agrees for statement in statements_in(call, [fact])[fact.mapping.label]}
    return "fail" if False in found else "left to the judge" if None in found else "pass" if found else "not discussed"


calls = [call_of(each["traj"]) for each in json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))]
true, altered, started = Counter(), Counter(), time.process_time()
for tool, label, path, alter in FACTS:
    config = Validation(tool_results=[{"tool": tool, "validation_mappings": [{"label": label, "json_path": path}]}])
    mapping = config.tool_results[0].validation_mappings[0]
    for call in calls:
        ((truth, _),) = from_tools(config, call)
        if truth.status == "fetched" and not truth.earlier:
            true[verdict(call, Fact(mapping, truth))] += 1
            altered[verdict(call, Fact(mapping, truth.model_copy(update={"value": alter(truth.value)})))] += 1
each = (time.process_time() - started) / (2 * true.total()) * 1000
print(f"{true.total()} facts in {len(calls)} conversations, {each:.1f} ms a conversation")
print(f"true:    {dict(true)}\naltered: {dict(altered)}")
