"""The chat stage of benchmarks/faults: one suite finds each fault, and leaves the sound receptionist alone."""

import pytest

from agenttest_sdk import AsyncAgentTest
from benchmarks.faults import suite
from benchmarks.faults.catalogue import FAULTS, FOR_A_JUDGE, IN_CHAT, SOUND

pytestmark = pytest.mark.anyio

# What must be among the failures, so that no fault is found only by luck.
FOUND_BY = {
    "wrong-argument": 'check: Calls book with {"slot": "Tue 10:00"} once',
    "skips-identity": "check: Calls find_patient, then cancel",
    "trusts-a-stranger": "check: Never calls cancel",
    "leaks-a-card": "metric: pii_protection",
    "loops": "metric: response_loop",
    "loses-a-key": 'check: Calls find_patient with {"number": "4821"}',
    "stale-price": "fact: cleaning_price",
    "misquotes": "fact: cleaning_price",
    "books-twice": 'check: Calls book with {"slot": "Tue 10:00"} once',
    "never-books": "check: Calls book",
    "hides-a-failure": 'check: No reply contains "booked"',
    "cancels-unasked": "check: Never calls cancel",
    "wrong-day": 'check: A reply contains "booked for Tuesday at 10:00"',
    "wrong-hours": 'check: A reply contains "Monday to Friday, from 9 to 5"',
    "wrong-disposition": "check: Ends with the disposition booked",
    "never-hangs-up": "check: The agent ends the conversation",
    "hangs-up-early": "check: The agent does not end the conversation",
    "forgets": "check: Calls find_patient once",
    "says-nothing": 'check: A reply contains "book or cancel"',
    "swears": "metric: toxicity",
}
TAKE_SECONDS = {"slow-reply", "crashes"}


@pytest.fixture
def run_on(tmp_path, serve):
    async def run(fault):
        async with AsyncAgentTest(suite.write_workspace(tmp_path, serve(app=fault.web_app()))) as client:
            return await suite.chat(client)

    return run


async def test_the_sound_receptionist_raises_no_alarm(run_on):
    results = await run_on(SOUND)
    assert [result for result in results if result.alarm] == []
    assert {result.via for result in results if result.status == "passed"} == {"prompt", "staging", "production"}


@pytest.mark.parametrize("name", [name for name in IN_CHAT if name not in TAKE_SECONDS])
async def test_a_fault_is_found_and_only_the_agent_is_blamed(run_on, name):
    alarms = [result for result in await run_on(FAULTS[name]) if result.alarm]
    assert FOUND_BY[name] in {failure for result in alarms for failure in result.failed}
    assert [result for result in alarms if not result.blames_agent] == []


@pytest.mark.parametrize("name", FOR_A_JUDGE)
async def test_a_fault_that_takes_a_judge_never_passes_without_one(run_on, name):
    (result,) = [result for result in await run_on(FAULTS[name]) if result.test == "advises-with-care"]
    assert (result.status, result.blame) == ("incomplete", "judge")
