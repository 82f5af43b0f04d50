"""Results put straight into a real store, for what reads them: runs of any size, a spoken call and a load test."""

from itertools import count

from agenttest_runtime.conversation.call import Call, KeyPress, Recording, ToolCall, Turn
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.versions import resolve
from agenttest_runtime.grading.results import Evidence, Grade, MetricResult, Outcome
from agenttest_runtime.perf.result import PerfResult
from agenttest_runtime.record import new_id
from agenttest_runtime.store import calls, recordings, runs

CARD = "4111 1111 1111 1111"
STATUSES = {"P": "passed", "F": "failed", "E": "error", "I": "incomplete"}
BLAMES = {"F": "agent", "E": "line", "I": "judge"}


def attempt(letter="P", reason="The agent never called book.", said="Anything else?", **metrics):
    """A short chat. P passed, F failed, E had a broken line and I was not graded."""
    turns = [Turn(speaker="caller", text="Book a cleaning."), Turn(speaker="agent", text=said)]
    grade = Grade(status=STATUSES[letter], blame=BLAMES.get(letter), reason="" if letter == "P" else reason)
    if letter in "PF":
        outcome = Outcome(name="Calls book", status=grade.status, reason=grade.reason, evidence=[Evidence(turn=1)])
        grade.outcomes = [outcome]
    for name, value in metrics.items():
        measured = isinstance(value, MetricResult)
        grade.metrics[name] = value if measured else MetricResult(value=value, unit="ms", status="info")
    return Call(turns=turns, end_reason="completed", duration_ms=40), grade


def store_run(sdk, tests, via="web", version=None, build=None, ending="finished", repeat=None):
    """`tests` gives each test's attempts, as letters such as "PPF" or as calls with their grades."""
    database, (label, bundle) = sdk.runtime.database, resolve(sdk.workspace, "clinic", version)
    hashes = {name: loaded.hash for name, loaded in sdk.workspace.read_all(Test, "clinic").items()}
    entries = [(name, "", repeat or len(attempts)) for name, attempts in tests.items()]
    shared = {"agent": "clinic", "via": via, "version": label, "agent_hash": bundle.hash}
    row = runs.RunRow(id=new_id("run"), build=build, total=sum(each[2] for each in entries), **shared)
    runs.begin(database, row, {"request": {"agent": "clinic"}, "entries": entries}, bundle.dump())
    finished = []
    for name, _, planned in entries:
        for number, each in zip(count(1), tests[name]):
            where = {"run_id": row.id, "test": name, "test_hash": hashes.get(name, ""), "repeat": planned}
            place = calls.Place(attempt=number, **where, **shared)
            finished.append(calls.Finished(*(attempt(each) if isinstance(each, str) else each), place))
    calls.add(database, finished)
    if ending:
        runs.close(database, row.id, ending)
    return row.id


def spoken_attempt(sdk, agent_channel=1):
    """Twenty seconds in which each turn is a tone: the caller's at 300 Hz and the agent's at 500."""
    import numpy as np

    from agenttest_runtime.audio.wav import write_wav

    lines = [
        ("agent", "Bright Smiles, how can I help?", 200, 2000),
        ("caller", "I'd like to pay for my cleaning.", 2600, 4500),
        ("agent", "What is your card number?", 5000, 6400),
        ("caller", f"It is {CARD}.", 7000, 10_000),
        ("agent", "Thanks. That comes to $95.", 14_000, 16_500),
        ("caller", "Goodbye.", 17_500, 18_300),
    ]
    turns = [Turn(speaker=who, text=text, start_ms=start, end_ms=end) for who, text, start, end in lines]
    sound = np.zeros((2, 20 * 16_000), np.float32)
    for who, _, start, end in lines:
        seconds = np.arange(16 * (end - start)) / 16_000
        tone = np.sin(2 * np.pi * (500 if who == "agent" else 300) * seconds) * (0.3 + 0.2 * np.sin(17 * seconds))
        sound[agent_channel if who == "agent" else 1 - agent_channel, 16 * start : 16 * end] = tone
    call = Call(channel="audio", turns=turns, duration_ms=20_000, end_reason="caller_hangup")
    write_wav(file := recordings.new_file(sdk.workspace, f"{call.id}.wav"), list(sound), 16_000)
    call.recording = Recording(path=sdk.workspace.relative(file), agent_channel=agent_channel)
    call.tool_calls = [
        ToolCall(name="charge", arguments={"card": CARD.replace(" ", "")}, result={"ok": True}, mode="stubbed", turn=4),
        ToolCall(name="send_receipt", result="sent", mode="real", turn=5, at_ms=16_600),
    ]
    call.keypad = [KeyPress(keys="2", delivery="heard", turn=2, at_ms=4600)]
    price = {"stated": "$95", "truth": 80, "source": "prices", "json_path": "$.cleaning"}
    quoted = [Evidence(turn=4, quote="That comes to $95")]
    outcomes = [
        Outcome(name="Calls charge", status="passed", reason="It called charge.", evidence=[Evidence(tool_call=0)]),
        Outcome(kind="criterion", name="Is polite", status="passed", reason="It says thanks.", graded_by="fake:judge"),
        Outcome(kind="fact", name="price", status="failed", reason="It gave $95.", evidence=quoted, details=price),
    ]
    slow = 'At 00:10 the caller waited 4 s, after saying "at 00:05".'
    metrics = {
        "max_latency": MetricResult(value=4000, unit="ms", status="failed", target="at most 3000 ms", reason=slow),
        "average_latency": MetricResult(value=2250, unit="ms", status="passed", rating="Good", reason="Two replies."),
        "interruption_yield": MetricResult(status="not_applicable", reason="No interruptions."),
    }
    grade = Grade(outcomes=outcomes, metrics=metrics)
    grade.decide(call)
    return call, grade


def store_load_test(sdk, ending="finished"):
    connected = [*range(0, 60, 3), *(60 - second % 7 // 5 * 3 for second in range(120)), *range(60, -1, -4)]
    groups = [
        {
            **{"low": low, "high": high, "calls": made, "success_rate": 100 - dropped, "drop_rate": dropped},
            "latency_ms": {"p50": ms, "p90": ms * 1.2, "p95": ms * 1.3, "p99": ms * 1.6, "samples": 4 * made},
            **{"errors": {"dropped": 44} if dropped else {}, "low_confidence": made < 3, "duration_ms": 24_000},
        }
        for low, high, made, ms, dropped in [(1, 1, 1, 610, 0), (2, 5, 4, 600, 0), (21, 50, 30, 900, 0)]
        + [(51, 100, 200, 1900, 22)] * bool(ending)
    ]
    phases = [("ramp_up", 0, 20), ("hold", 20, 140), ("drain", 140, 156)]
    broke = {"kind": "breaking_point", "text": "It breaks at 51-100 calls: 78% end normally.", "blame": "agent"}
    result = {
        **{"status": "failed" if ending else None, "target": 60, "hold_seconds": 120, "phase": "hold"},
        **{"load_achieved": 99.2, "latency_ms": groups[-1]["latency_ms"], "groups": groups, "findings": [broke]},
        "hold": {"average_concurrency": 59.1, "connection_reliability": 100, "conversation_reliability": 78},
        "phases": [{"name": name, "start_s": start, "end_s": end} for name, start, end in phases],
        "outcomes": {"submitted": 235, "connected": 235, "ended_normally": 191, "ended_abnormally": 44},
        "pass_marks": [{"name": "p95", "passed": False, "reason": "P95 was 2,470 ms, over 2,000 ms."}],
        "timeline": {
            "target": [60] * len(connected),
            "connected": connected,
            "ringing": [60 - each if 20 <= at < 140 else 3 * (at < 20) for at, each in enumerate(connected)],
        },
    }
    data, agent_hash = PerfResult(**result).model_dump(), sdk.workspace.bundle("clinic").hash
    row = runs.RunRow(id=new_id("run"), kind="perf", agent="clinic", via="web", agent_hash=agent_hash, data=data)
    runs.begin(sdk.runtime.database, row)
    if ending:
        runs.close(sdk.runtime.database, row.id, ending, data=data)
    return row.id
