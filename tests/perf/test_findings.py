import itertools

import pytest

from tests.perf.virtual import DROPPED, SILENCE, World, named

WEAK = {"delay_ms": lambda up: 1500 if up > 20 else 500, "drops": lambda up: up > 50}
EXPECTED = {
    "breaking_point": ("21-50", "agent"),
    "drop_rate_alert": ("51-100", "agent"),
    "safe_operating_capacity": ("11-20", None),
}


def test_a_stepped_ramp_fills_every_group_and_names_where_the_agent_slows_and_drops():
    result = World(**WEAK).run(target=70, hold_seconds=30, stepped=True)
    assert [(group.label, group.low_confidence) for group in result.groups] == [
        (label, False) for label in ("1", "2-5", "6-10", "11-20", "21-50", "51-100")
    ]
    assert EXPECTED.items() <= named(result.findings).items()
    assert [finding.value for finding in result.findings if finding.kind == "latency_degradation"] == [3]
    assert result.status == "failed"


def test_shares_change_nothing():
    one, three = (World(**WEAK).run(target=70, hold_seconds=30, stepped=True, shares=n) for n in (1, 3))
    assert one == three


def test_an_agent_that_drops_every_call_before_a_reply_is_named():
    result = World(drops=lambda up: up > 50, turns=1000).run(target=60, hold_seconds=20)
    assert named(result.findings)["drop_rate_alert"] == ("51-100", "agent")


def test_a_quick_ramp_does_not_blame_a_low_group_for_what_its_calls_met_later():
    result = World(delay_ms=lambda up: 1500 if up > 200 else 500).run(target=300, hold_seconds=20)
    assert named(result.findings)["breaking_point"] == ("201-500", "agent")
    assert named(result.findings)["safe_operating_capacity"] == ("101-200", None)


def test_without_a_lower_load_to_compare_with_the_finding_says_so():
    result = World(delay_ms=lambda up: 1500 if up > 5 else 500).run(target=30, hold_seconds=30, ramp=100)
    assert "no lower load was measured alone" in result.findings[-1].text


@pytest.mark.parametrize(("slow", "breaks"), [(1000, False), (1001, True)])
def test_latency_must_more_than_double(slow, breaks):
    result = World(delay_ms=lambda up: slow if up > 5 else 500).run(target=10, hold_seconds=30, stepped=True)
    assert ("breaking_point" in named(result.findings), result.status) == (breaks, "failed" if breaks else "passed")
    assert result.findings[-1].value == (5 if breaks else 10)


def test_a_group_with_too_little_data_is_shown_and_names_nothing():
    world = World(drops=lambda up: up > 5 and world.now < 1.3)
    result = world.run(target=6, hold_seconds=2)
    assert (result.groups[-1].label, result.groups[-1].low_confidence) == ("6-10", True)
    assert result.groups[-1].errors
    assert "6-10" not in [finding.group for finding in result.findings]


@pytest.mark.parametrize(("delay", "late"), [(500, 900), (30, 60)])
def test_when_we_are_the_bottleneck_no_latency_is_blamed_on_the_agent(delay, late):
    world = World(delay_ms=lambda up: delay, late_ms=lambda up: late * (up > 20))
    result = world.run(target=40, hold_seconds=30, stepped=True)
    assert (result.lateness.bottleneck, result.status) == (True, "incomplete")
    assert named(result.findings)["breaking_point"] == ("21-50", "line")
    assert "agent" not in [each.blame for each in [*result.findings, *result.pass_marks]]


@pytest.mark.parametrize(
    ("ending", "late", "status"), [(SILENCE, 900, "incomplete"), (SILENCE, 0, "failed"), (DROPPED, 900, "failed")]
)
def test_replies_that_never_came_are_not_the_agents_fault_while_we_run_late(ending, late, status):
    turns = itertools.cycle([None, None, None, None, ending])
    world = World(drops=lambda up: up > 20 and next(turns), late_ms=lambda up: late * (up > 20))
    result = world.run(target=40, hold_seconds=30, stepped=True)
    blamed = "agent" in [each.blame for each in [*result.findings, *result.pass_marks]]
    assert (result.groups[-1].success_rate < 80, result.status, blamed) == (True, status, status == "failed")
