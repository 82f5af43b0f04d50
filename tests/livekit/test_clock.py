from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.livekit_caller.clock import ArrivalClock


@given(st.lists(st.floats(0, 0.8), min_size=1, max_size=15))
def test_frames_that_python_sees_late_keep_their_true_times(stalls):
    clock, seen = ArrivalClock(8000), 0.0
    for index, stall in enumerate([0, *stalls, 0] * 3):
        true = 50 + index / 10
        seen = max(seen, true + 0.1 + (stall if index % 12 < 4 else 0) * (index > 0))
        assert abs(clock.place(800, seen) - true) <= 0.011


def test_time_that_the_source_lost_is_followed():
    clock = ArrivalClock(8000)
    placed = [clock.place(800, (index + 1) / 10 + 0.3 * (index >= 10)) for index in range(40)]
    assert round(placed[5], 3) == 0.5 and round(placed[39], 3) == 4.2
