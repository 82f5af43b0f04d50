import asyncio
import itertools
import signal
import subprocess
import sys
import threading

import pytest

from agenttest_sdk import AgentTest, NotFoundError
from tests.support.agents import SAYS_OK, deploy, ok
from tests.support.folders import AGENTTEST
from tests.support.processes import until


@pytest.fixture
def stalled(folder, serve):
    """Two tests, of which `slow` waits until the event is set."""
    release = threading.Event()

    async def handle(body, request):
        while body["message"] == "slow" and not release.is_set():
            await asyncio.sleep(0.02)
        return ok(body, request)

    deploy(folder, serve(handle))
    for name in ("quick", "slow"):
        folder.test(name, [name], checks=SAYS_OK)
    yield release
    release.set()


def statuses(run):
    return {test.test: test.status for test in run.tests}


def test_a_run_shows_progress_and_asking_again_returns_it(sdk, folder, stalled):
    run_id = sdk.run_suite("clinic", wait_seconds=0).run_id
    until(lambda: sdk.get_run(run_id).attempts_finished == 1)
    assert sdk.list_tests("clinic").badge.text == "Running 1/2"
    with AgentTest(folder) as other:
        assert other.run_suite("clinic", wait_seconds=0).run_id == run_id
    stalled.set()
    assert sdk.get_run(run_id, wait_seconds=60).status == "passed"


def test_cancelling_from_another_process_keeps_what_finished(sdk, folder, stalled):
    run_id = sdk.run_suite("clinic", wait_seconds=0).run_id
    until(lambda: sdk.get_run(run_id).attempts_finished == 1)
    assert folder.cli("cancel-run", run_id, "--json").json["status"] == "cancelled"
    assert statuses(sdk.get_run(run_id)) == {"quick": "passed", "slow": "cancelled"}
    assert {test.id: test.status for test in sdk.list_tests("clinic").tests} == {"quick": "passed", "slow": "not_run"}
    [result] = sdk.list_tests("clinic").tests[-1].results
    assert abs(result.run_at - sdk.get_run(run_id).started_at).total_seconds() < 1


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, "error"), (signal.SIGINT, "cancelled"), (signal.SIGTERM, "cancelled")]
)
def test_a_run_whose_process_ends_is_closed_with_its_results(sdk, folder, stalled, stop, status):
    on_interrupt = signal.SIG_DFL if stop == signal.SIGINT else signal.SIG_IGN  # as for a script's background job
    with subprocess.Popen(
        [*AGENTTEST, "run", "clinic"], cwd=folder.root, preexec_fn=lambda: signal.signal(signal.SIGINT, on_interrupt)
    ) as process:
        run_id = until(lambda: [run for run in sdk.list_runs().runs if run.attempts_finished])[0].run_id
        process.send_signal(stop)
    assert process.returncode in (2, -signal.SIGKILL)
    run = sdk.get_run(run_id)
    assert (run.status, statuses(run)) == (status, {"quick": "passed", "slow": status})
    stalled.set()
    assert statuses(sdk.run_suite("clinic", rerun=run_id)) == {"slow": "passed"}


def test_a_client_that_is_left_open_closes_its_runs_at_exit(sdk, folder, stalled):
    program = "import agenttest_sdk; client = agenttest_sdk.AgentTest(); client.run_suite('clinic', wait_seconds=0)"
    done = subprocess.run([sys.executable, "-c", program], cwd=folder.root, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert [run.status for run in sdk.list_runs().runs] == ["error"]


def test_attempts_run_25_at_once(folder, sdk, serve):
    going, peak = set(), []

    async def handle(body, request):
        going.add(body["conversation_id"])
        peak.append(len(going))
        while len(peak) < 25:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        going.remove(body["conversation_id"])
        return ok(body, request)

    deploy(folder, serve(handle))
    folder.test("t", checks=SAYS_OK, repeat=60)
    assert (sdk.run_suite("clinic").attempts_passed, max(peak)) == (60, 25)


def test_every_repeat_must_pass(folder, sdk, serve):
    replies = itertools.cycle(["OK", "OK", "OK", "No"])
    deploy(folder, serve(lambda *_: {"reply": next(replies)}))
    folder.test("t", checks=SAYS_OK, repeat=4)
    run = sdk.run_suite("clinic")
    assert (run.status, run.tests[0].passed, run.tests[0].attempts[0].status) == ("failed", 3, "failed")
    assert run.pass_k == {"1": 0.75, "2": 0.5, "3": 0.25, "4": 0}


def test_a_suite_selects_by_name_and_tag(folder, sdk, serve):
    deploy(folder, serve(ok))
    for name, tags in (("a", ["smoke"]), ("b", []), ("c", [])):
        folder.test(name, checks=SAYS_OK, tags=tags)
    sdk.write_definition("suite", "clinic", {"name": "Smoke", "tests": ["b"], "tags": ["smoke"]})
    assert list(statuses(sdk.run_suite("clinic", "smoke"))) == ["a", "b"]
    sdk.write_definition("suite", "clinic", {"tags": ["smoek"]}, "typo")
    with pytest.raises(NotFoundError, match="Did you mean 'smoke'"):
        sdk.run_suite("clinic", "typo")


def test_badges_follow_versions_and_edits(folder, sdk, models):
    def badge(version=None):
        return sdk.list_tests("clinic", version).badge.text

    models.script("agent", lambda body: body["messages"][0]["content"])
    folder.agent(prompt="OK")
    assert badge() == "No tests"
    folder.test("t", checks=SAYS_OK)
    assert badge() == "Not run"
    sdk.run_suite("clinic")
    first = sdk.publish_agent("clinic")
    assert (first.version, first.warning, badge("published"), sdk.publish_agent("clinic").changed) == (
        1,
        None,
        "Passing 1/1",
        False,
    )
    folder.agent(prompt="Changed")
    assert (badge(), badge("1")) == ("Stale", "Passing 1/1")
    assert (sdk.run_suite("clinic").status, sdk.run_suite("clinic", version="1").status, badge()) == (
        "failed",
        "passed",
        "1 failing",
    )
    second = sdk.publish_agent("clinic")
    assert (second.version, "1 failed" in second.warning) == (2, True)
    assert sdk.list_agents().agents[0].published_badge.state == "failing"
    folder.test("t", ["Edited"], checks=SAYS_OK)
    assert badge() == "Not run"


def test_a_pass_on_one_connection_hides_no_failure_on_another(folder, sdk, serve):
    urls = {"good": serve(ok), "bad": serve(lambda *_: {"reply": "No"})}
    folder.agent(connections={name: {"type": "http", "url": url} for name, url in urls.items()})
    folder.test("t", checks=SAYS_OK)
    assert [sdk.run_suite("clinic", via=via).status for via in ("bad", "good")] == ["failed", "passed"]
    assert sdk.list_tests("clinic").badge.text == "1 failing"
