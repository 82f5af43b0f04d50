import base64
import re

import httpx2
import numpy as np
import pytest

from agenttest_cli.viewer.output import Output
from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.conversation.call import Call, KeyPress, Recording, ToolCall, Turn, Word
from agenttest_runtime.grading.results import Evidence, Grade, MetricResult, Outcome
from agenttest_runtime.reports.shown import shown
from agenttest_runtime.store.calls import Finished, Place
from agenttest_sdk import AsyncAgentTest
from agenttest_sdk.testing.conversation import Conversations
from agenttest_sdk.testing.items import _explained
from tests.support.agents import SAYS_OK, deploy
from tests.support.results import CARD, attempt, spoken_attempt, store_run

RECORDING = Recording(path="call.wav")


def masked(reason="", outcomes=(), **call):
    return shown(Finished(Call(**call), Grade(reason=reason, outcomes=list(outcomes)), Place("clinic")))


def exchange(question, answer):
    return [Turn(speaker="agent", text=question), Turn(speaker="caller", text=answer)]


def test_every_report_page_and_the_terminal_are_masked_unless_asked(sdk, folder, serve, viewer):
    replies = {"Hello": "What is your PIN?", "7391 it is": f"Noted 7391, for card {CARD} and jo@a.example"}
    deploy(folder, serve(lambda body, request: {"reply": replies[body["message"]]}))
    folder.test("pays", ["Hello", "7391 it is"], checks=SAYS_OK)
    sdk.run_suite("clinic")
    done = folder.cli("run", "clinic", "--baseline", "previous")
    run = sdk.get_run(sdk.list_runs().runs[0].run_id)
    call = f"calls/{run.tests[0].attempts[0].call_id}"
    paths = [f"runs/{run.run_id}", call, f"{call}/attempts", "calls", f"compare?after={run.run_id}"]
    texts = [done.stdout, *(httpx2.get(f"{viewer}/{path}").text for path in paths)]
    for form in ("html", "junit", "csv", "markdown"):
        texts.append(sdk.make_report(run.run_id, form, "previous").content)
        assert CARD in sdk.make_report(run.run_id, form, unmasked=True).content
    for text in texts:
        assert "[card]" in text and not re.search(r"\b7391\b|4111 1|jo@a", text)


@pytest.mark.parametrize(
    ("call", "reason", "expected"),
    [
        ({"turns": exchange("Your PIN?", "four eight two one")}, "It repeated 4821.", "It repeated [pin]."),
        ({"turns": exchange("Card?", CARD)}, 'It said "so 4111 1111 1…".', 'It said "so [card]…".'),
        ({"keypad": [KeyPress(keys="90817#")]}, "Heard 290817#.", "Heard 2[digits]#."),
        ({"keypad": [KeyPress(keys=key) for key in "4821"]}, "Got 4821.", "Got [digits]."),
        ({"keypad": [KeyPress(keys="2")]}, "Pressed 2.", "Pressed 2."),
        ({"tool_calls": [ToolCall(name="t", arguments={"userPassword": "Tulip"})]}, "Sent tulip.", "Sent [password]."),
        ({"tool_calls": [ToolCall(name="t", result={"account_number": 55512345})]}, "55512345", "[account]"),
        ({"turns": exchange("Order?", "5521")}, "Order 5521 took 2500 ms.", "Order 5521 took 2500 ms."),
    ],
)
def test_a_value_found_anywhere_in_a_call_is_masked_in_its_reasons(call, reason, expected):
    assert masked(reason, **call).grade.reason == expected


def test_numbers_in_tool_calls_and_true_values_of_facts_are_masked():
    fact = Outcome(kind="fact", name="date_of_birth", status="failed", reason="crm has 1980-02-03.")
    fact.details = {"truth": "1980-02-03"}
    result = masked("", [fact], tool_calls=[ToolCall(name="verify", arguments={"pin": 4821, "tries": 1})])
    assert result.call.tool_calls[0].arguments == {"pin": "[pin]", "tries": 1}
    assert "1980" not in result.grade.model_dump_json()


def test_only_the_timed_words_are_muted_and_an_untimed_value_withholds_the_recording():
    said = ["My", "PIN", "is", "4821", "thanks"]
    words = [Word(text=text, start_ms=1000 * at, end_ms=1000 * at + 800) for at, text in enumerate(said)]
    timed = Turn(speaker="caller", text=" ".join(said), start_ms=0, end_ms=4800, words=words)
    assert masked(turns=[timed], recording=RECORDING).muted == [(2700, 4100)]
    assert masked(turns=exchange("Your PIN?", "4821"), recording=RECORDING).muted is None


def test_keys_that_only_the_recording_holds_are_masked_and_muted():
    tones = MetricResult(value="4821#", status="info", evidence=[])
    tones.evidence = [Evidence(quote=key, at_ms=1000 + 300 * at) for at, key in enumerate(tones.value)]
    result = shown(Finished(Call(recording=RECORDING), Grade(metrics={"keypad_tones": tones}), Place("clinic")))
    assert (tones.value, result.muted) == ("[digits]#", [(700, 2500)])
    assert not any(each.quote for each in tones.evidence)


def test_a_sensitive_value_cannot_be_heard(sdk, viewer):
    spoken = spoken_attempt(sdk)
    run_id = store_run(sdk, {"pays": [spoken]})

    def embedded(**options):
        return base64.b64decode(re.search(r"audio/mpeg;base64,([^\"]+)", sdk.make_report(run_id, **options).content)[1])

    def loudness(content, start, end):
        return np.abs(read_audio(content)[0, int(16_000 * start) : int(16_000 * end)]).max()

    for content in (embedded(), httpx2.get(f"{viewer}/calls/{spoken[0].id}/recording").content):
        assert loudness(content, 7, 10) < 0.001 < 0.3 < loudness(content, 2.6, 4.5)
    assert loudness(embedded(unmasked=True), 7, 10) > 0.3


def test_what_pytest_prints_of_a_failure_is_masked(sdk, folder, serve, pytestconfig):
    deploy(folder, serve(lambda body, request: {"reply": f"You said: {body['message']}"}))
    folder.test("t", [f"It is {CARD}"], checks=SAYS_OK)
    chat = Conversations(sdk, pytestconfig)("clinic")
    chat.say(f"It is {CARD}")
    with pytest.raises(pytest.fail.Exception) as failure:
        chat.expect(*SAYS_OK)
    for printed in (str(failure.value), "\n".join(_explained(sdk.run_suite("clinic"), sdk))):
        assert (printed.count("It is [card]"), "4111" in printed) == (3, False)
    assert chat.call.turns[0].text == f"It is {CARD}"


@pytest.mark.anyio
@pytest.mark.parametrize("unmasked", [False, True])
async def test_what_report_prints_of_a_call_is_masked(sdk, folder, capsys, unmasked):
    call, grade = attempt("F", said=f"It is {CARD}")
    store_run(sdk, {"t": [(call, grade)]})
    async with AsyncAgentTest(folder) as client:
        await Output({}, None, unmasked, False).of_call(client, call.id)
    assert f"It is {CARD if unmasked else '[card]'}" in capsys.readouterr().out
