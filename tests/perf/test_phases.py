import pytest

from tests.perf.virtual import BUSY, OUR_CPU, UNREACHABLE, World


def lengths(result):
    return {phase.name: phase.end_s - phase.start_s for phase in result.phases}


def test_the_ramp_rises_five_calls_a_second_and_only_the_hold_is_scored():
    world = World(delay_ms=lambda up: 500 if 10.5 < world.now < 69.5 else 501)
    result = world.run(target=50, hold_seconds=60)
    assert list(lengths(result)) == ["ramp_up", "hold", "drain", "finalizing"]
    assert (lengths(result)["ramp_up"], lengths(result)["hold"]) == (pytest.approx(10, abs=0.3), pytest.approx(60))
    assert result.timeline.in_flight[1:10] == pytest.approx(list(range(5, 50, 5)), abs=1)
    assert (result.status, result.load_achieved, result.latency_ms.p90) == ("passed", 100, 500)
    assert result.latency_ms.samples < sum(group.latency_ms.samples for group in result.groups)
    assert result.hold.average_concurrency == pytest.approx(50, abs=0.3)
    assert result.outcomes.ended_normally == result.outcomes.submitted
    assert max(world.placed_at) < 70.3
    assert result.timeline.in_flight[-1] == 0


def test_calls_that_outlast_the_drain_are_ended_by_the_test():
    result = World(turns=1000).run(target=5, hold_seconds=30)
    assert lengths(result)["drain"] == pytest.approx(60, abs=0.2)
    assert (result.outcomes.ended_by_test, result.outcomes.connected, result.hold.conversation_reliability) == (
        5,
        5,
        None,
    )


def test_a_ramp_that_cannot_reach_the_target_times_out_and_the_hold_goes_ahead():
    result = World(refuses=lambda up: up > 10 and BUSY).run(target=30, hold_seconds=40)
    assert (result.ramp_timed_out, result.load_achieved, result.status) == (True, 0, "failed")
    assert lengths(result)["ramp_up"] == pytest.approx(30 / 5 + 60, abs=0.2)
    assert result.hold.seconds_below_target == 40
    assert result.hold.capacity_rejections > 0


def test_a_capacity_rejection_pauses_new_calls_for_five_seconds():
    world = World(refuses=lambda up: len(world.placed_at) == 4 and BUSY)
    result = world.run(target=10, hold_seconds=5)
    assert world.placed_at[4] - world.placed_at[3] == pytest.approx(5, abs=0.3)
    assert world.placed_at[6] - world.placed_at[5] == pytest.approx(0.2, abs=0.11)
    assert (result.reasons, result.status) == ({"busy": 1}, "passed")


def test_ten_failures_in_a_row_stop_the_test_but_nine_do_not():
    result = World(refuses=lambda up: UNREACHABLE).run(target=20, hold_seconds=60)
    assert (result.status, result.outcomes.submitted, result.load_achieved) == ("failed", 10, None)
    assert result.stopped == "10 calls in a row failed to start. Nothing listens there."
    world = World(refuses=lambda up: len(world.placed_at) % 10 and UNREACHABLE)
    assert world.run(target=1, hold_seconds=200).stopped is None


def test_calls_that_our_own_side_refuses_are_not_held_against_the_agent():
    result = World(refuses=lambda up: up > 25 and OUR_CPU).run(target=40, hold_seconds=60)
    assert (result.status, result.stopped, result.hold.connection_reliability) == ("incomplete", None, 100)
    assert result.outcomes.dispatch_failed > 5
    assert not [each for each in [*result.findings, *result.pass_marks] if each.blame == "agent"]


def test_stopping_keeps_what_was_measured():
    result = World().run(target=10, hold_seconds=300, stop_at=30)
    assert (result.load_achieved, result.latency_ms.p50, result.status) == (100, 500, "incomplete")
    assert (result.outcomes.still_active, len(result.timeline.target)) == (0, pytest.approx(31, abs=1))
    assert result.timeline.in_flight[-2] >= 9 and result.timeline.in_flight[-1] == 0
    assert result.outcomes.ended_by_test >= 9


@pytest.mark.parametrize("cap", [{"max_minutes": 20}, {"max_cost": 1}])
def test_a_cap_stops_the_test_before_it_is_passed(cap):
    result = World().run(target=30, hold_seconds=600, cost_per_minute=0.05, **cap)
    assert 19 < result.call_minutes <= 20
    assert result.cost_usd == pytest.approx(0.05 * result.call_minutes, abs=0.001)
    assert (result.status, "cap" in result.stopped) == ("incomplete", True)
    top = result.groups[-1]
    assert top.cost_usd == pytest.approx(0.05 * top.duration_ms / 60_000, rel=0.35)


@pytest.mark.parametrize(("most", "status"), [(500, "passed"), (499, "failed")])
def test_a_pass_mark_sets_the_status(most, status):
    assert World().run(target=5, hold_seconds=30, max_p95_ms=most).status == status


def test_a_test_that_timed_no_reply_does_not_pass():
    assert World(turns=0).run(target=1, hold_seconds=5, min_load=0).status == "incomplete"
