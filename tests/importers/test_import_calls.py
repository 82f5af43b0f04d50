import json

import pytest

from agenttest_runtime.errors import AgentTestError, NotAllowedError
from agenttest_sdk.surface import ASSISTANT, asked_by, size_of
from tests.support.folders import shared_data
from tests.support.platform_calls import CALLS, retell_call, vapi_call


@pytest.fixture(autouse=True)
def clinic(folder):
    folder.agent(prompt="You book.")


def test_a_second_import_adds_nothing_even_from_another_file(sdk, saved):
    hello = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    exports = [*(make() for make in CALLS.values()), hello, hello]
    first = sdk.import_calls("clinic", [saved(exports)])
    again = sdk.import_calls("clinic", [saved("\n".join(map(json.dumps, exports)), "again.jsonl")])
    assert (first.imported, again.imported, again.already_there) == (5, 0, 5)
    assert [call.call_id for call in again.calls] == [call.call_id for call in first.calls]
    assert len(sdk.list_calls("clinic").calls) == 5


def test_imported_calls_are_found_by_tool_and_text(sdk, saved):
    sdk.import_calls("clinic", [saved(vapi_call(reply="Désolé, we are full.")), saved("Caller: Hi", "short.txt")])
    assert [call.source for call in sdk.list_calls(tool="book").calls] == ["export.json"]
    assert [call.source for call in sdk.list_calls(text="DÉSOLÉ").calls] == ["export.json"]


def test_the_command_keeps_the_good_and_names_the_bad(folder, saved):
    saved([vapi_call(), {"call_id": "c2", "call_status": "ended"}, retell_call()], "calls/day.json")
    saved("ignored", "calls/.DS_Store")
    done = folder.cli("import", "calls", "calls", "--agent", "clinic", "--json")
    assert done.returncode == 2
    assert [call["source"] for call in done.json["calls"]] == ["day.json#1", "day.json#3"]
    [problem] = done.json["problems"]
    assert problem.startswith("day.json#2 has no `transcript_with_tool_calls`")
    assert len(folder.cli("show", done.json["calls"][0]["call_id"], "--json").json["turns"]) == 3


def test_nothing_readable_is_an_error(sdk, saved):
    with pytest.raises(AgentTestError, match=r"gone.json cannot be read"):
        sdk.import_calls("clinic", ["gone.json"])
    with pytest.raises(AgentTestError, match="Did you mean 'clinic'"):
        sdk.import_calls("clinik", [saved(vapi_call())])


def test_an_assistant_gets_a_short_reply_and_only_the_workspaces_files(sdk, saved, folder, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("Caller: Hi")
    (saved("Caller: Hello", "calls/a.txt").parent / "link.txt").symlink_to(outside)
    with asked_by(ASSISTANT):
        result = sdk.import_calls("clinic", [saved([vapi_call(f"c{n}") for n in range(300)] + [{}] * 50)])
        assert (result.imported, result.skipped) == (300, 50)
        assert size_of(result) < 8000
        for path in (outside, "calls"):
            with pytest.raises(NotAllowedError):
                sdk.import_calls("clinic", [path])


@pytest.mark.parametrize(
    ("data_set", "pattern", "calls", "tools"),
    [
        ("vapi-exports", "*.json", 1, 0),
        ("elevenlabs-exports", "post_call*.json", 1, 0),
        ("livekit-otlp", "*.bin", 1, 2),
        ("livekit-otlp", "*.otlp.json", 1, 2),
        ("harper-valley", "*.transcript.json", 8, 0),
    ],
)
def test_public_exports(sdk, data_set, pattern, calls, tools):
    result = sdk.import_calls("clinic", sorted(shared_data(data_set).glob(pattern)))
    assert (result.imported, result.problems) == (calls, [])
    call = sdk.get_call(result.calls[0].call_id)
    assert call.turns
    assert len(call.tool_calls) == tools


def test_tau_bench_keeps_every_turn_and_tool_call(sdk):
    path = shared_data("tau-bench-airline") / "gpt-4o-airline.json"
    for imported, original in zip(sdk.import_calls("clinic", [path]).calls, json.loads(path.read_text()), strict=True):
        call, messages = sdk.get_call(imported.call_id), original["traj"]
        spoken = [m["content"].strip() for m in messages if m["role"] in ("user", "assistant") and m["content"]]
        uses = [use["function"] for message in messages for use in message.get("tool_calls") or ()]
        assert [turn.text for turn in call.turns] == spoken
        assert [(m.name, m.arguments) for m in call.tool_calls] == [
            (u["name"], json.loads(u["arguments"])) for u in uses
        ]


def test_a_recording_and_its_transcript_are_one_call_that_outlives_the_files(sdk, saved, folder):
    data = shared_data("harper-valley")
    wav = saved((data / "0002f70f7386445b.stereo.wav").read_bytes(), "calls/one.wav")
    saved((data / "0002f70f7386445b.transcript.json").read_bytes(), "calls/one.json")
    saved(b"not audio", "calls/two.wav")
    first = sdk.import_calls("clinic", [wav.parent], transcribe=False)
    assert [call.source for call in first.calls] == ["one.wav"]
    assert "two.wav" in first.problems[0]
    moved = wav.rename(folder.root / "renamed.wav")
    assert sdk.import_calls("clinic", [moved], transcribe=False).already_there == 1
    [copy] = (folder.root / ".agenttest" / "recordings").iterdir()
    assert copy.read_bytes() == moved.read_bytes()
    call = sdk.get_call(first.calls[0].call_id)
    assert (call.turns[0].speaker, call.turns[0].text) == ("agent", "hello this is harper valley national bank")
    assert call.metrics["average_latency"].value > 0
