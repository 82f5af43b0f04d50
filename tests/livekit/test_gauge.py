from livekit.rtc._proto.stats_pb2 import RtcStats

from agenttest_runtime.livekit_caller.delay import PATHS, DelayGauge


def gauge_of(path, *buffers_ms):
    """Read every two seconds, from 2 s on."""
    gauge, entry = DelayGauge(PATHS[path]), RtcStats()
    for number, ms in enumerate(buffers_ms, 1):
        entry.inbound_rtp.inbound.jitter_buffer_delay += 96_000 * ms / 1000
        entry.inbound_rtp.inbound.jitter_buffer_emitted_count += 96_000
        gauge.read([entry], 2 * number)
    return gauge


def test_each_moment_has_its_own_delay_and_a_change_is_doubted():
    gauge = gauge_of("g711", 40, 40, 40, 40, 160, 160, 160)
    assert (gauge.delay().ms, gauge.unsteady_ms()) == (223, 120)
    assert [gauge.delay_at(time) for time in (3, 9, 11, 99)] == [(223, 0), (383, 120), (383, 40), (383, 40)]


def test_a_steady_delay_is_still_doubted_where_much_of_it_is_inferred():
    assert gauge_of("g711", 700, 700).delay_at(3) == (923, 500)
    assert gauge_of("room", 160, 160).delay_at(3) == (355, 140)


def test_before_any_reading_the_usual_delay_stands():
    assert gauge_of("g711").delay_at(1) == (gauge_of("g711").delay().ms, 5)
