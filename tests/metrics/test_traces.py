import gzip
import json
import socket
import time
from datetime import UTC, datetime

import httpx2
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from agenttest_runtime.conversation.call import Recording
from agenttest_runtime.definitions.kinds.metric import CustomMetric
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.metrics.base import Subject
from agenttest_runtime.metrics.computing import compute
from agenttest_runtime.metrics.scoring import grade_computed
from agenttest_runtime.metrics.selection import Selection
from agenttest_runtime.traces import otlp, receiver
from agenttest_runtime.traces.calls import attach, calls_from
from agenttest_runtime.traces.inbox import Inbox
from tests.support.agents import deploy, only_call
from tests.support.folders import shared_data
from tests.support.measuring import call_of, result, span, spoken_exchange

BOOKS = {"type": "calls_tool", "tool": "book", "arguments": {"slot": "Tue"}, "times": 1}
AGENT = {"gen_ai.operation.name": "invoke_agent"}


def values(call, *names):
    return [result(name, call).value for name in names]


def test_a_real_livekit_session():
    data = shared_data("livekit-otlp")
    spans = [each for path in sorted(data.glob("*.bin")) for each in otlp.read_file(path)]
    assert spans == otlp.read_file(data / "derived.otlp.json") and len(spans) == 133
    (call,) = calls_from(spans * 2, "file")
    assert [made.arguments for made in call.tool_calls] == [{"location": "Lisbon"}, {"location": "Oslo"}]
    assert len(call.said_by("caller")) == 5 and call.tools_complete
    assert values(call, "tool_call_count", "llm_token_usage") == [2, 1613]
    assert len(result("llm_time_to_first_byte", call).details["each_ms"]) == 8
    (cut,) = calls_from([each for each in spans if each.name != "agent_session"], "file")
    assert not cut.tools_complete and result("llm_token_usage", cut).status == "not_graded"


@pytest.mark.parametrize("lk", ["lk__", "lk__pii__"])
def test_livekits_old_and_new_names_and_nested_spans(lk):
    usage = {"gen_ai__usage__input_tokens": 100, "gen_ai__usage__output_tokens": 10}
    tool = {"lk__function_tool__name": "book", f"{lk}function_tool__arguments": '{"slot": "Tue"}'}
    spans = [
        span("agent_session", "s", end=9),
        span("user_turn", "u", "s", 0, 1, lk__transcription_delay=0.2, **{f"{lk}user_transcript": "Tuesday"}),
        span("agent_turn", "a", "s", 2, 5, **{f"{lk}response__text": "Booked."}),
        span("llm_node", "n", "a", 2, 3, lk__response__ttft=0.5, **usage),
        span("llm_request", "r", "n", 2, 3, gen_ai__response__time_to_first_chunk=0.3, **usage),
        span("function_tool", "f", "a", 3, 4, **tool),
        span("execute_tool book", "e", "f", 3, 4),
        span("tts_node", "t", "a", 4, 5, lk__response__ttfb=0.25),
    ]
    (call,) = calls_from(spans, "file")
    assert [turn.text for turn in call.turns] == ["Tuesday", "Booked."]
    assert [(made.name, made.arguments) for made in call.tool_calls] == [("book", {"slot": "Tue"})]
    names = [f"{stage}_time_to_first_byte" for stage in ("stt", "llm", "tts")]
    assert values(call, *names, "llm_token_usage") == [200, 500, 250, 110]


def test_pipecats_tool_calls_are_read_but_never_taken_for_all():
    used = {"id": "1", "function": {"name": "book", "arguments": "{}"}}
    messages = json.dumps([{"tool_calls": [used]}, {"role": "tool", "tool_call_id": "1", "content": '{"ok": true}'}])
    spans = [
        span("conversation", "c", end=9),
        span("turn", "t", "c", 0, 8),
        span("stt", "1", "t", 0, 1, transcript="Tuesday", metrics__ttfb=0.1),
        span("llm", "2", "t", 1, 2, metrics__ttfb=0.4, tool_count=1, input=messages, output="Booked. Bye."),
        span("tts", "3", "t", 2, 3, text="Booked.", metrics__ttfb=0.2),
        span("tts", "4", "t", 3, 4, text="Bye.", metrics__ttfb=0.4),
    ]
    (call,) = calls_from(spans, "file")
    assert [turn.text for turn in call.turns] == ["Tuesday", "Booked. Bye."]
    assert (call.tool_calls[0].result, call.tools_complete) == ({"ok": True}, False)
    assert values(call, "llm_time_to_first_byte", "tts_time_to_first_byte") == [400, 300]


def test_genai_traces_of_one_conversation_are_one_call():
    def exchange(trace, start, asked, said):
        given, made = (
            [{"role": r, "parts": [{"type": "text", "content": t}]}] for r, t in (("user", asked), ("assistant", said))
        )
        made.insert(0, {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}]})
        keys = {"gen_ai__input__messages": json.dumps(given), "gen_ai__output__messages": made}
        return span("chat m", "1", None, start, start + 1, trace, gen_ai__conversation__id="c", **keys)

    (call,) = calls_from([exchange("b", 5, "Bye", "Goodbye"), exchange("a", 0, "Hi", "Hello")], "file")
    assert [turn.text for turn in call.turns] == ["Hi", "Hello", "Bye", "Goodbye"]


def test_the_callers_wait_comes_from_the_audio_and_not_from_the_parts(tmp_path):
    call = call_of(channel="audio", recording=Recording(path=str(spoken_exchange(tmp_path, gap_ms=2700))))
    parts = [
        span("agent_session", "s", end=9),
        span("user_turn", "u", "s", lk__transcription_delay=0.1),
        span("llm_node", "n", "s", lk__response__ttft=0.4),
        span("function_tool", "f", "s", 2, 4, lk__function_tool__name="book"),
        span("tts_node", "t", "s", lk__response__ttfb=0.2),
    ]
    attach(call, parts)
    assert sum(values(call, *(f"{stage}_time_to_first_byte" for stage in ("stt", "llm", "tts")))) == 700
    assert result("average_latency", call).value == pytest.approx(2700, abs=50)


def test_ringing_does_not_move_a_traces_tool_calls():
    lines = ("c: Book it.", 0, 1000), ("a: Done.", 5000, 6000)
    call = call_of(*lines, channel="audio", started_at=datetime.fromtimestamp(100, UTC), connect_ms=6000)
    attach(call, [span("function_tool", "f", None, 102, 103, lk__function_tool__name="book")])
    assert [(made.at_ms, made.turn) for made in call.tool_calls] == [(2000, 1)]


@pytest.mark.parametrize(("aggregate", "status"), [("sum", "not_graded"), ("max", "not_graded"), ("mean", "passed")])
def test_part_of_a_trace_gives_no_total_or_extreme(aggregate, status):
    cost = CustomMetric(type="span_attribute", attribute="cost", aggregate=aggregate, max=5)
    call = call_of("c: Hi", "a: Hello")
    attach(call, [span("request", "r", "lost", cost=2)])
    assert compute(Subject(call), Selection(report=["cost"], custom={"cost": cost}))["cost"].status == status


def test_a_composite_does_not_pass_without_the_trace_that_a_part_needs():
    parts = ["response_loop", "stt_word_error_rate"]
    both = CustomMetric(type="composite", of=parts)
    selection = Selection(report=[*parts, "both"], gate=["both"], custom={"both": both})
    grade = grade_computed(call_of("c: Hi", "a: Hello"), selection)
    assert (grade.status, grade.metrics["both"].status) == ("incomplete", "not_graded")


@pytest.fixture
def address(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free = f"127.0.0.1:{probe.getsockname()[1]}"
    folder.configure(listen={"traces": free})
    return f"http://{free}/v1/traces"


@pytest.fixture
def traced_agent(address, serve):
    """An agent with OpenTelemetry's own exporter, which calls `book` when it is asked to."""
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(address), schedule_delay_millis=50))
    tracer = provider.get_tracer("agent")

    def handle(body, request):
        named = {"session.id": body["conversation_id"]} if "conversation_id" in body else {}
        with tracer.start_as_current_span(
            "request", extract(request.headers), attributes={**named, **AGENT, "cost": 2}
        ):
            if body["message"] == "book":
                tracer.start_span(
                    "execute_tool book", attributes={"gen_ai.tool.call.arguments": '{"slot": "Tue"}'}
                ).end()
        return {"reply": "OK"}

    yield serve(handle)
    provider.shutdown()


@pytest.mark.parametrize(
    "keys", [{}, {"body": {"message": "{{message}}"}, "headers": {"traceparent": "{{traceparent}}"}}]
)
def test_each_of_many_calls_gets_its_own_trace(folder, sdk, traced_agent, keys):
    deploy(folder, traced_agent, traces=True, **keys)
    folder.write("agents/clinic/metrics/cost.yaml", {"type": "span_attribute", "attribute": "cost", "aggregate": "sum"})
    cost = {"type": "metric", "metric": "cost", "equals": 4}
    folder.test("books", ["hi", "book"], checks=[BOOKS, cost], repeat=5)
    folder.test("chats", ["hi", "bye"], checks=[{"type": "never_calls_tool", "tool": "book"}], repeat=5)
    folder.test("slips", ["hi", "book"], checks=[{"type": "never_calls_tool", "tool": "book"}])
    statuses = {test.test: test.status for test in sdk.run_suite("clinic").tests}
    assert statuses == {"books": "passed", "chats": "passed", "slips": "failed"}


def export(conversation, *names):
    def one(index, name):
        pairs = {"session.id": conversation, "gen_ai.tool.call.arguments": '{"slot": "Tue"}'}
        return {
            "traceId": "ab" * 16,
            "spanId": f"{index + 1:016x}",
            "parentSpanId": f"{index:016x}" if index else "",
            "name": name,
            "startTimeUnixNano": str(time.time_ns()),
            "endTimeUnixNano": str(time.time_ns()),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()],
        }

    return {"resourceSpans": [{"scopeSpans": [{"spans": [one(*each) for each in enumerate(names)]}]}]}


def test_a_late_trace_is_incomplete_until_its_file_is_added(folder, sdk, serve, address, monkeypatch):
    monkeypatch.setattr(receiver, "PATIENCE", 0.2)
    deploy(folder, serve(lambda *_: {"reply": "OK"}), traces=True)
    folder.test("t", checks=[BOOKS])
    call = only_call(sdk)
    assert call.status == "incomplete" and "none arrived" in call.metadata["tools_missing"]
    with pytest.raises(AgentTestError, match="names a stored call"):
        sdk.add_traces([str(folder.write("other.json", json.dumps(export("other", "conversation"))))])
    file = folder.write(
        "t.json.gz", gzip.compress(json.dumps(export(call.id, "request", "execute_tool book")).encode())
    )
    for _ in range(2):
        assert sdk.add_traces([str(file)]).status == sdk.get_run(call.run_id).status == "passed"


def test_the_receiver_takes_json_and_refuses_what_is_no_trace(folder, sdk, serve, address):
    statuses = []

    def handle(body, request):
        binary = {"content-type": "application/x-protobuf"}
        bomb = gzip.compress(bytes(receiver.MAX_BODY + 1))
        sent = [{"content": b"\xff\x00", "headers": binary}, {"content": bomb, "headers": binary}, {"content": b"{}"}]
        for each in [
            *sent,
            {"json": {"resourceSpans": [1]}},
            {"json": export(body["conversation_id"], "invoke_agent")},
        ]:
            statuses.append(httpx2.post(address, trust_env=False, **each).status_code)
        return {"reply": "OK"}

    deploy(folder, serve(handle), traces=True)
    folder.test("t", checks=[{"type": "never_calls_tool", "tool": "book"}])
    assert only_call(sdk).status == "passed" and statuses == [400, 400, 415, 400, 200]


def test_absence_needs_every_turns_trace_and_the_arguments():
    call = call_of(("c: a", 0, 0), ("a: b", 10, 10), ("c: c", 5000, 5000), ("a: d", 5010, 5010))
    attach(call, [span("request", "1", trace="a")])
    assert not call.tools_complete
    attach(call, [span("request", "1", trace="b"), span("execute_tool book", "2", "1", trace="b")], {"book"})
    assert not call.tools_complete
    attach(call, [])
    assert call.tools_complete and len(call.tool_calls) == 1


@pytest.mark.parametrize(
    ("roots", "whole"),
    [
        ([(100, 100.4), (100.4, 101)], False),
        ([(102, 109)], False),
        ([(100, 100.4), (100.4, 101), (102, 109)], True),
        ([(100, 109)], True),
        ([(40, 41), (42, 49)], True),  # the agent's clock is a minute behind
    ],
)
def test_one_turns_spans_do_not_stand_for_another_turns(roots, whole):
    lines = ("c: a", 0, 0), ("a: b", 1000, 1000), ("c: c", 2000, 2000), ("a: d", 9000, 9000)
    call = call_of(*lines, started_at=datetime.fromtimestamp(100, UTC))
    attach(call, [span("request", str(index), None, *times, **AGENT) for index, times in enumerate(roots)])
    assert call.tools_complete == whole


def test_one_span_does_not_cover_turns_that_have_no_times():
    call = call_of("c: a", "a: b", "c: c", "a: d")
    attach(call, [span("request", "1", **AGENT)])
    assert not call.tools_complete


def test_an_earlier_tool_call_that_arrives_later_is_kept():
    call = call_of("c: Hi", "a: Hello", started_at=datetime.fromtimestamp(0, UTC))
    for start, slot in ((2, "Wed"), (1, "Tue")):
        attach(call, [span("execute_tool book", slot, "r", start, 3, gen_ai__tool__call__arguments={"slot": slot})])
    assert [made.arguments["slot"] for made in call.tool_calls] == ["Tue", "Wed"]


def traced(*children):
    spans = [span("step", str(index), "r", **attributes) for index, attributes in enumerate(children)]
    call = call_of("c: Hi", "a: Hello")
    attach(call, [span("POST /chat", "r"), *spans])
    return call


TRACELOOP = {"traceloop.span.kind": "tool", "traceloop.entity.name": "book", "traceloop.entity.output": '{"ok": 1}'}
CHAT = {"gen_ai.operation.name": "chat"}


def asking_for(*names):
    parts = [{"type": "tool_call", "name": name} for name in names]
    return CHAT | {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])}


@pytest.mark.parametrize(
    ("attributes", "arguments"),
    [
        ({"ai.toolCall.name": "book", "ai.toolCall.args": '{"n": 1}', "ai.toolCall.result": '{"ok": 1}'}, {"n": 1}),
        (TRACELOOP | {"traceloop.entity.input": '{"args": [], "kwargs": {"n": 1}}'}, {"n": 1}),
        (TRACELOOP | {"traceloop.entity.input": '{"input_str": "", "inputs": {"n": 1}, "kwargs": {}}'}, {"n": 1}),
        (TRACELOOP | {"traceloop.entity.input": '{"args": [1], "kwargs": {}}'}, None),
    ],
)
def test_vercels_and_traceloops_tool_spans(attributes, arguments):
    call = traced(attributes, {"traceloop.span.kind": "task", "traceloop.entity.name": "plan"})
    (made,) = call.tool_calls
    assert (made.name, made.result, call.tools_complete) == ("book", {"ok": 1}, True)
    assert (made.arguments if made.arguments_seen else None) == arguments


@pytest.mark.parametrize(
    ("children", "cause"),
    [
        ([], "Nothing in the trace shows"),
        ([CHAT], "Nothing in the trace shows"),
        ([AGENT, CHAT | {"gen_ai.response.finish_reasons": ["tool_calls"]}], "asking for a tool"),
        ([CHAT | {"gen_ai.output.messages": [{"parts": [{"type": "tool_call"}]}]}], "asking for a tool"),
        ([AGENT, {"acme.tool_name": "book"}], "format that is not read"),
        ([{"gen_ai.tool.name": "find"}, {"acme.span.kind": "TOOL"}], "format that is not read"),
        ([{"gen_ai.tool.name": "find"}, asking_for("find", "refund")], "asked for refund"),
        ([{"gen_ai.tool.name": "find"}, asking_for("find", "transfer_to_billing")], None),
        ([AGENT], None),
        ([{"ai.operationId": "ai.streamText"}], None),
        ([CHAT | {"gen_ai.response.finish_reasons": ["stop"]}], None),
    ],
)
def test_a_trace_proves_absence_only_if_it_would_show_a_tool_call(children, cause):
    call = traced(*children)
    assert call.tools_complete == (cause is None)
    assert cause in call.metadata["tools_missing"] if cause else "tools_missing" not in call.metadata


def test_a_session_is_matched_by_time_only_when_nothing_else_could_be_meant():
    inbox, window = Inbox(), (0, 10**10)
    with inbox.watching({"a"}) as first:
        inbox.deliver([span("agent_session", "1", trace="x")], 1)
        assert inbox.claim_by_time(first, *window) and len(first.spans) == 1
        with inbox.watching({"b"}) as second:
            inbox.deliver([span("agent_session", "1", trace="y")], 1)
            assert not inbox.claim_by_time(second, *window) and not inbox.claim_by_time(first, *window)


def test_exported_credentials_are_not_kept():
    sent = export("c1", "POST")
    names = "http.request.header.authorization", "http.request.header.x_api_key", "gen_ai.usage.input_tokens"
    (only,) = sent["resourceSpans"][0]["scopeSpans"][0]["spans"]
    only["attributes"] = [{"key": name, "value": {"stringValue": "7"}} for name in names]
    assert otlp.from_bytes(json.dumps(sent).encode())[0].attributes == {"gen_ai.usage.input_tokens": "7"}
