import pytest


@pytest.fixture
def play(folder, sdk, models):
    """Run one test on the prompt agent, whose model gives `answers`. Returns the graded call."""

    def run(*answers, agent=None, **test):
        models.script("agent", *answers)
        folder.agent(prompt="Help the caller.", **(agent or {}))
        folder.test("t", **{"checks": [{"type": "finishes_within_turns", "turns": 20}], **test})
        return sdk.get_call(sdk.run_suite("clinic").tests[0].attempts[0].call_id)

    return run
