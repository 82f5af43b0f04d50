"""The line's own delay is taken out, with default settings and no extra call."""

from statistics import median

import psutil
import pytest

from tests.livekit import sipp
from tests.livekit.far_ends import DELAYS_MS, call_steady_agents


@pytest.fixture(scope="module")
def calls(exchange, tmp_path_factory):
    if (busy := psutil.cpu_percent(1)) > 50:
        pytest.skip(f"Other work is using {busy:.0f}% of the CPU, so the agents would not keep their delays.")
    held = call_steady_agents(exchange, tmp_path_factory.mktemp("workspace"), turns=3)
    if (busy := psutil.cpu_percent()) > 85:  # since the reading above
        pytest.skip(f"The CPU was {busy:.0f}% busy during the calls, so the agents did not keep their delays.")
    return held


@pytest.mark.parametrize("line", ["sip", "room"])
def test_the_median_wait_is_within_40_ms_of_the_agents_true_delay(calls, line):
    errors = []
    for delay in DELAYS_MS:
        [call] = calls[f"{line}-{delay}"]
        waits = [turn.wait_ms for _, turn in call.said_by("agent")]
        assert len(waits) == 3, call.reason
        assert call.line_delay.ms > 60 and "measured" in call.line_delay.method
        errors += [wait - delay for wait in waits]
    assert abs(median(errors)) <= 40, errors


def test_it_takes_no_extra_call(calls, exchange):
    assert [len(sipp.invited_at(exchange, f"sip-{delay}")) for delay in DELAYS_MS] == [1, 1, 1]
