from collections import Counter
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.perf.conductor import Conductor
from agenttest_runtime.perf.events import Answered, Ended, Ending, Merger, Outcome, Placed, Replied, Report
from agenttest_runtime.perf.samples import percentiles
from agenttest_runtime.perf.settings import Settings
from agenttest_runtime.perf.share import Share
from agenttest_runtime.perf.summary import LoadSummary
from agenttest_runtime.record import now
from agenttest_runtime.runs.summary import RunSummary
from agenttest_sdk.surface import ASSISTANT, size_of
from tests.perf.virtual import World

SECONDS = st.floats(0.01, 8)
CALLS = st.lists(
    st.tuples(
        SECONDS,
        st.booleans(),
        st.lists(st.integers(0, 3000), max_size=3),
        st.sampled_from([*get_args(Outcome), None]),
        st.booleans(),
    ),
    max_size=40,
)


def events_of(call, at, answered, waits, outcome, ours):
    yield Placed(at=at, call=call)
    if answered or outcome in ("ended_normally", "ended_abnormally", "ended_by_test"):
        yield Answered(at=(at := at + 0.3), call=call)
        for wait in waits:
            yield Replied(asked_at=at, at=(at := at + 0.1 + wait / 1000), call=call, wait_ms=wait)
    if outcome:
        reason = None if outcome in ("ended_normally", "ended_by_test") else outcome
        yield Ended(at=at + 0.2, call=call, ending=Ending(outcome=outcome, reason=reason, ours=ours))


def require_that_it_adds_up(result, submitted):
    o = result.outcomes
    ended = o.ended_normally + o.ended_abnormally + o.ended_by_test
    assert submitted == o.submitted == o.dispatch_failed + o.not_connected + ended + o.still_active
    assert ended <= o.connected <= ended + o.still_active
    assert sum(group.calls for group in result.groups) == submitted
    assert sum(sum(group.errors.values()) for group in result.groups) == sum(result.reasons.values())
    assert min([0, *result.timeline.ringing, *result.timeline.connected]) == 0
    for rate in (result.load_achieved, result.hold.connection_reliability, result.hold.conversation_reliability):
        assert rate is None or 0 <= rate <= 100


@given(CALLS, st.integers(1, 12), st.lists(st.tuples(st.integers(0, 2), SECONDS), max_size=20))
def test_outcomes_add_up_at_every_moment_however_the_reports_arrive(calls, target, arrivals):
    events = sorted((e for n, call in enumerate(calls) for e in events_of(n, *call)), key=lambda event: event.at)
    conductor, merger, sent = Conductor(Settings(target=target, hold_seconds=5)), Merger(3), [0, 0, 0]
    conductor.take(Report(until=0), 0)
    for share, seconds in [*arrivals, (0, 30), (1, 30), (2, 30)]:
        since, sent[share] = sent[share], sent[share] + seconds
        mine = [event for event in events if event.call % 3 == share and since < event.at <= sent[share]]
        merger.add(share, Report(until=sent[share], events=mine))
        if report := merger.take():
            conductor.take(report, max(sent))
        conductor.orders(max(sent))
        require_that_it_adds_up(conductor.result(max(sent)), sum(call[0] <= min(sent) for call in calls))
    conductor.stop(max(sent), "Stopped.", "incomplete")
    require_that_it_adds_up(result := conductor.finish(max(sent)), len(calls))
    assert result.outcomes.still_active == 0


@given(st.lists(st.integers(0, 20_000), min_size=1))
def test_percentiles_from_counts_are_those_of_the_samples(waits):
    found = percentiles(Counter(waits))
    assert [found.p50, found.p90, found.p95, found.p99] == pytest.approx(
        np.percentile(waits, [50, 90, 95, 99]), abs=0.06
    )


@given(st.lists(st.integers(1, 8), min_size=1, max_size=4), st.integers(0, 1000))
def test_the_parts_of_machines_with_any_cores_make_up_the_level(cores, level):
    whole = Share(run_id="", bundle={}, scripts=[], target=1000, calls_a_process=1)
    parts = [part for share, ways in zip(whole.split(len(cores)), cores, strict=True) for part in share.split(ways)]
    assert sum(part.of(level) for part in parts) == level


def test_the_result_of_a_large_test_fits_an_assistants_reply():
    result = World(drops=lambda up: up > 400).run(target=500, hold_seconds=30, stepped=True)
    result.timeline.target = result.timeline.connected = result.timeline.ringing = [500] * 7200
    counts = {"attempts_finished": 0, "attempts_passed": 0, "attempts_total": 0}
    run = RunSummary(run_id="r", status="failed", agent="a", started_at=now(), data=result.model_dump(), **counts)
    summary = LoadSummary.of(run, ASSISTANT.reply_bytes)
    assert size_of(summary) <= ASSISTANT.reply_bytes
    assert (len(summary.data["groups"]), summary.data["timeline"]["step_s"], summary.note) == (8, 360, None)
