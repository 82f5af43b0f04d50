"""Failures that must reach the verdict, and those that are not the agent's."""

import pytest

from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.perf.events import Ending
from agenttest_runtime.perf.typed import TypedCall
from tests.perf.virtual import NORMAL, UNREACHABLE, World

TIMED_OUT = Ending(outcome="ended_abnormally", reason="agent_error")
NOT_ALLOWED = Ending(outcome="dispatch_failed", reason="dispatch_failed", ours=True)


class Hanging(World):
    """A call for which `hangs` holds after its one reply waits 30 s for another."""

    def __init__(self, hangs):
        super().__init__(turns=1)
        self._hangs = hangs

    def _call(self, call):
        yield from super()._call(call)
        if not self._hangs(self.now, call):
            return NORMAL
        yield 30
        return TIMED_OUT


def missed(result):
    return [(mark.name, mark.blame) for mark in result.pass_marks if not mark.passed]


def test_calls_of_the_hold_that_fail_in_the_drain_fail_the_test():
    result = Hanging(lambda now, call: True).run(target=5, hold_seconds=10)
    assert (result.status, result.hold.failed, result.hold.conversation_reliability) == ("failed", 5, 0)


def test_an_agent_that_hangs_for_the_end_of_the_hold_fails_though_few_calls_do():
    result = Hanging(lambda now, call: now > 90).run(target=2, hold_seconds=120)
    assert result.hold.conversation_reliability > 95
    assert (missed(result), result.hold.stalled) == ([("success", "agent")], pytest.approx(24, abs=2))


def test_one_call_that_hangs_does_not():
    result = Hanging(lambda now, call: call == 7).run(target=5, hold_seconds=60, min_load=80)
    assert (result.status, result.hold.stalled) == ("passed", pytest.approx(10, abs=0.5))


def test_a_load_at_which_calls_fail_is_not_said_to_show_no_degradation():
    result = Hanging(lambda now, call: call % 8 == 7).run(target=5, hold_seconds=60)
    assert result.findings[-1].text.startswith("It did not break up to 5 calls, but only")


@pytest.mark.parametrize(("first", "status"), [(NOT_ALLOWED, "incomplete"), (UNREACHABLE, "failed")])
def test_ten_calls_that_we_could_not_place_are_no_failure_of_the_agent(first, status):
    world = World(refuses=lambda up: first if len(world.placed_at) == 1 else NOT_ALLOWED)
    result = world.run(target=20, hold_seconds=60)
    assert (result.status, result.outcomes.submitted) == (status, 10)


@pytest.mark.parametrize(
    ("last", "end", "reason"),
    [("When is it?", "completed", "no_reply"), ("Bye.", "completed", None), ("When is it?", "handed_off", None)],
)
def test_a_last_line_needs_a_reply_if_it_is_a_question(last, end, reason):
    said = [("caller", "Book it."), ("agent", "Done."), ("caller", last)]
    call = Call(turns=[Turn(speaker=speaker, text=text) for speaker, text in said], end_reason=end)
    assert TypedCall._ending(None, call).reason == reason
