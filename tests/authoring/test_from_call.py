import json
import wave

import pytest

from agenttest_runtime.conversation.call import KeyPress, Recording, Turn
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.grading.results import Grade
from agenttest_sdk.surface import ASSISTANT, asked_by, size_of
from tests.support.agents import SAYS_OK, only_call
from tests.support.authoring import clinic, store, tool
from tests.support.servers import uses

BOOKING = [
    "agent: Bright Smiles.",
    "caller: A cleaning, please.",
    tool("find", {"slots": ["Monday"]}),
    tool("find", None, "timed out"),
    tool("find", {"slots": ["Tuesday"]}),
    "agent: Monday or Tuesday?",
    "caller: Tuesday",
    tool("book", {"ok": True}, slot="Tuesday", note="wants a cleaning"),
    tool("end_call", {"ended": True}, disposition="booked"),
]


def test_a_draft_has_the_script_the_results_in_order_and_the_checks_and_is_not_saved(folder, sdk):
    clinic(folder)
    draft = sdk.make_test_from_call(store(sdk, *BOOKING, disposition="booked"))
    assert draft.test["caller"] == {"script": ["A cleaning, please.", "Tuesday"]}
    assert draft.test["tools"] == {
        "find": {"responses": [{"slots": ["Monday"]}, {"slots": ["Tuesday"]}]},
        "book": {"response": {"ok": True}},
    }
    assert draft.test["checks"] == [
        {"type": "calls_tool", "tool": "find", "times": 2},
        {"type": "calls_tool", "tool": "book", "arguments": {"slot": "Tuesday"}, "times": 1},
        {"type": "calls_tool", "tool": "end_call", "times": 1},
        {"type": "ends_with_disposition", "disposition": "booked"},
    ]
    assert "timed out" in draft.notes[0]
    assert sdk.list_tests("clinic").tests == []
    assert sdk.write_test("clinic", draft.test).id == "a-cleaning-please"


def test_saving_never_replaces_a_test(folder, sdk):
    clinic(folder)
    call_id = store(sdk, *BOOKING)
    assert [sdk.make_test_from_call(call_id, save=True).id for _ in "ab"] == [
        "a-cleaning-please",
        "a-cleaning-please-2",
    ]
    with pytest.raises(AgentTestError, match="already exists"):
        sdk.make_test_from_call(call_id, save=True, id="a-cleaning-please")


def test_what_the_agent_could_not_run_is_left_out_with_a_note(folder, sdk):
    clinic(folder, contacts=True)
    made = [tool("lookup_contact", {}), tool("update_contact", {}), tool("gone", {}), tool("book", None, "full")]
    keys = Turn(speaker="caller", text="12#", kind="keypad")
    draft = sdk.make_test_from_call(store(sdk, "caller: Hello", keys, *made, disposition="lost"), save=True)
    assert draft.test["checks"] == [{"type": "calls_tool", "tool": "book", "times": 1}]
    assert "tools" not in draft.test
    for word in ("keypad", "lookup_contact", "update_contact", "gone", "lost"):
        assert word in " ".join(draft.notes)


def test_captured_keys_are_typed_again_and_not_stubbed(folder, sdk, models):
    clinic(folder, keypad={"capture": True})
    typed = [KeyPress(keys="12#", delivery="captured"), tool("capture_dtmf", {"digits": "12"})]
    draft = sdk.make_test_from_call(store(sdk, "caller: Hello", *typed, "agent: Thanks."), save=True)
    assert (draft.test["caller"]["script"], draft.test.get("tools")) == (["Hello", {"keypad": "12#"}], None)
    models.script("agent", uses("capture_dtmf", prompt="Type it"), "Thanks.")
    assert sdk.run_suite("clinic").status == "passed"


def test_a_long_call_keeps_its_start_and_expects_only_what_happened_there(folder, sdk):
    clinic(folder)
    rounds = [each for n in range(250) for each in (f"caller: line {n}", tool("find", {"n": n}), "agent: ok")]
    draft = sdk.make_test_from_call(store(sdk, *rounds, tool("book", "x" * 5_000_000), disposition="booked"), save=True)
    assert draft.test["caller"]["script"][-1] == "line 199"
    assert draft.test["checks"] == [{"type": "calls_tool", "tool": "find", "times": 200}]
    assert "earlier part" in draft.notes[0]
    huge = sdk.make_test_from_call(store(sdk, "caller: Hi", tool("book", "x" * 5_000_000)), save=True)
    assert "too large" in huge.notes[0]


def test_counts_are_expected_only_where_every_tool_call_was_seen(folder, sdk):
    clinic(folder)
    partly = sdk.make_test_from_call(store(sdk, "caller: Hi", tool("find", {}), tools_complete=False))
    assert partly.test["checks"] == [{"type": "calls_tool", "tool": "find"}]
    unseen = sdk.make_test_from_call(store(sdk, "caller: Hi", "agent: Hello", tools_complete=False, channel="audio"))
    assert "checks" not in unseen.test
    assert unseen.test["criteria"]
    none = sdk.make_test_from_call(store(sdk, "caller: Hi", "agent: Hello"))
    assert [check["type"] for check in none.test["checks"]] == ["never_calls_tool"] * 2
    assert none.notes == []


def test_no_tool_is_forbidden_because_a_transcript_has_no_place_for_it(folder, sdk):
    clinic(folder)
    messages = b'[{"role": "user", "content": "I am Ann Lee."}, {"role": "assistant", "content": "Which day?"}]'
    paths = [folder.write("log.json", messages), folder.write("words.txt", b"Caller: Book me in.\nAgent: Booked.")]
    logged, words = (sdk.make_test_from_call(each.call_id) for each in sdk.import_calls("clinic", paths).calls)
    assert [check["type"] for check in logged.test["checks"]] == ["never_calls_tool"] * 2
    assert "If it leaves them out" in logged.notes[0]
    assert "checks" not in words.test


def test_notes_warn_of_a_failed_call_and_of_a_connection_that_cannot_stub(folder, sdk):
    clinic(folder, connections={"web": {"type": "http", "url": "http://127.0.0.1:9/chat"}})
    draft = sdk.make_test_from_call(store(sdk, *BOOKING, grade=Grade(status="failed", reason="Wrong day.")))
    assert "This call failed" in draft.notes[0]
    assert "via=prompt" in draft.notes[-1]


def test_a_call_with_no_caller_is_refused(folder, sdk):
    clinic(folder)
    with pytest.raises(AgentTestError, match="says nothing"):
        sdk.make_test_from_call(store(sdk, "agent: Hello?"))


def test_a_simulated_caller_without_a_model_quotes_the_person(folder, sdk):
    clinic(folder)
    caller = sdk.make_test_from_call(store(sdk, *BOOKING), caller="simulated", save=True).test["caller"]
    assert "script" not in caller
    assert "A cleaning, please." in caller["goal"]
    assert "Tuesday" in caller["persona"]


def test_a_simulated_caller_is_described_by_a_model_that_sees_no_personal_data(folder, sdk, models):
    clinic(folder)
    models.script("author", {"persona": "You are busy.", "goal": "Book Tuesday."})
    test = sdk.make_test_from_call(store(sdk, "caller: It's kim@mail.test", *BOOKING), caller="simulated").test
    assert test["caller"] == {"persona": "You are busy.", "goal": "Book Tuesday.", "max_turns": 20}
    assert test["checks"][1] == {"type": "calls_tool", "tool": "book"}
    assert "kim@" not in json.dumps(models.requests)


def test_the_callers_own_audio_is_cut_from_their_channel(folder, sdk):
    np = pytest.importorskip("numpy")
    from agenttest_runtime.audio.wav import write_wav

    clinic(folder)
    caller = np.zeros(16_000 * 6)
    caller[16_000:48_000] = 0.25
    write_wav(folder.root / "call.wav", [np.full(len(caller), -0.5), caller], 16_000)
    pieces = [
        Turn(speaker="caller", text="A cleaning", start_ms=1000, end_ms=1800),
        Turn(speaker="caller", text="on Tuesday.", start_ms=2200, end_ms=3000),
        Turn(speaker="agent", text="Certainly.", start_ms=3500, end_ms=5000),
        Turn(speaker="caller", text="mm-hm", kind="backchannel", start_ms=4000, end_ms=4200),
    ]
    call_id = store(sdk, *pieces, channel="audio", recording=Recording(path="call.wav", agent_channel=0))
    sdk.make_test_from_call(call_id, caller="audio")
    assert not list((folder.root / "agents").rglob("*.wav"))
    (step,) = sdk.make_test_from_call(call_id, caller="audio", save=True).test["caller"]["script"]
    assert step["transcript"] == "A cleaning on Tuesday."
    from agenttest_runtime.voice.speaker import audio_file

    with wave.open(str(audio_file(step["play"], sdk.workspace, "clinic"))) as clip:
        samples = np.frombuffer(clip.readframes(clip.getnframes()), "<i2")
    assert (len(samples), samples.min(), (samples > 8000).sum()) == (36_800, 0, 32_000)

    mono = store(sdk, *pieces, recording=Recording(path="call.wav", channels=1, agent_channel=None))
    with pytest.raises(AgentTestError, match="channel apart"):
        sdk.make_test_from_call(mono, caller="audio")


def test_an_assistant_gets_a_short_reply_that_says_what_it_lacks(folder, sdk):
    clinic(folder)
    call_id = store(sdk, "caller: Hi", tool("find", {"rows": ["row"] * 5000}), tool("book", {"ok": True}))
    with asked_by(ASSISTANT):
        short, whole = sdk.make_test_from_call(call_id, save=True), sdk.make_test_from_call(call_id, full=True)
    assert size_of(short) < 8000
    assert list(short.test["tools"]) == ["book"]
    assert "stubs of find" in short.notes[0]
    assert sdk.get_definition("test", "clinic", short.id).definition["tools"] == whole.test["tools"]


def test_an_attempt_at_a_test_keeps_that_tests_inputs(folder, sdk, models):
    clinic(folder, variables=["plan"])
    folder.test("gold", variables={"plan": "gold"}, caller={"number": "+15555550123"}, checks=SAYS_OK)
    models.script("agent", "OK")
    test = sdk.make_test_from_call(only_call(sdk).call_id, keep_personal_data=True).test
    assert (test["variables"], test["caller"]["number"]) == ({"plan": "gold"}, "+15555550123")


def test_a_draft_passes_on_an_agent_that_had_to_retry(folder, sdk, models):
    clinic(folder)
    made = [tool("find"), tool("find", {"free": 1}), tool("book", None, "down"), tool("book", {"ok": True})]
    draft = sdk.make_test_from_call(store(sdk, "caller: Book me in", *made, "agent: OK"), save=True)
    assert draft.test["tools"]["find"] == {"responses": [None, {"free": 1}]}
    models.script("agent", uses("find"), uses("find"), uses("book", slot="Tuesday"), "OK")
    assert only_call(sdk).status == "passed"
