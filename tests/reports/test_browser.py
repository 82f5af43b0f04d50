import re

import pytest
from playwright.sync_api import expect

from agenttest_runtime.grading.results import MetricResult
from agenttest_runtime.store import calls, runs
from tests.support.agents import SAYS_OK, deploy
from tests.support.results import attempt, spoken_attempt, store_load_test, store_run

expect.set_options(timeout=20_000)

HOSTILE = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'><!--\x1b[2J{{7*7}}"


@pytest.fixture(params=["viewer", "file"])
def open_run(request, sdk, page):
    """Opens a run in the viewer, or its report from disk."""

    def go(run_id, **options):
        if request.param == "viewer":
            page.goto(f"{request.getfixturevalue('viewer')}/runs/{run_id}")
        else:
            page.goto(f"file://{sdk.make_report(run_id, save=True, **options).file}")

    return go


def position(page):
    return page.locator("audio").evaluate("audio => audio.currentTime")


def sought(page, act):
    """Where the player went, however far it has played since."""
    page.locator("audio").evaluate("audio => { audio.pause(); audio.playbackRate = 0 }")
    act()
    return position(page)


def test_one_click_leads_from_a_red_run_to_hearing_its_failure(sdk, page, open_run):
    open_run(store_run(sdk, {"hours": "P", "pays": [spoken_attempt(sdk)]}))
    expect(page.locator("#tests .row").first).to_contain_text("pays")
    page.get_by_role("link", name="Hear it at 00:14").click()
    expect(page.locator(".player.playing")).to_be_visible()
    assert position(page) >= 12
    expect(page.locator(".turn.now.fault")).to_contain_text("That comes to $95")
    assert page.locator("audio").evaluate("audio => audio.played.start(0)") == pytest.approx(12, abs=0.1)


def test_times_in_reasons_evidence_turns_and_the_waveform_seek(sdk, page, open_run):
    open_run(store_run(sdk, {"pays": [spoken_attempt(sdk)]}))
    page.locator("#tests a").first.click()
    expect(page.locator(".player.ready")).to_be_visible()
    tile = page.locator("#metric-max_latency")
    expect(tile.get_by_text("the caller waited")).to_be_hidden()
    tile.locator("summary").click()
    expect(tile.locator("button")).to_have_text(["00:10"])  # not the time that the caller said
    assert sought(page, tile.locator("button").click) == 10
    assert sought(page, page.locator(".outcome", has_text="price").locator("button").click) == 14
    assert sought(page, page.locator(".turn", has_text="like to pay").locator("button").click) == 2.6
    expect(page.locator(".turn.now")).to_contain_text("like to pay")
    assert sought(page, page.locator(".wave input").click) == pytest.approx(10, abs=0.2)


def test_a_call_shows_both_channels_tools_keys_and_evidence(sdk, page, open_run):
    open_run(store_run(sdk, {"pays": [spoken_attempt(sdk, agent_channel=0)]}))
    page.locator("#tests a").first.click()
    expect(page.locator(".player.ready")).to_be_visible()
    for side, (start, end) in {"caller": (2.6, 18.3), "agent": (0.2, 16.5)}.items():
        bars = re.findall(r"M([\d.]+) [\d.]+v([\d.e-]+)", page.locator(f"path.{side}").get_attribute("d"))
        loud = [float(across) / 50 for across, height in bars if float(height) > 8]
        assert (loud[0], loud[-1]) == pytest.approx((start, end), abs=0.2)
    expect(page.locator(".tool summary .pill")).to_have_text(["stubbed", "real"])
    expect(page.locator(".aside").first).to_contain_text("keys 2 heard")
    expect(page.locator(".pair dd")).to_have_text(["$95", "80"])
    expect(page.locator(".outcome", has_text="Is polite")).to_contain_text("judged by fake:judge")
    page.locator(".outcome", has_text="Calls charge").locator("button").click()
    expect(page.locator(".tool.pointed")).to_contain_text("charge")
    assert "4111" not in page.locator("main").inner_text()


def test_a_call_shows_its_review_its_mos_and_what_stands_behind_a_tile(sdk, page, open_run):
    call, grade = spoken_attempt(sdk)
    grade.metrics["mean_opinion_score"] = MetricResult(value=4.1, status="passed", rating="Good")
    grade.metrics["toxicity"] = MetricResult(value=5, status="passed", details={"confidence": "low"})
    open_run(store_run(sdk, {"pays": [(call, grade)]}))
    page.locator("#tests a").first.click()
    expect(page.locator(".points")).to_contain_text(["look price up", "It gave $95.", "Is polite."])
    expect(page.get_by_title("Mean opinion score")).to_have_text("MOS 4.1")
    expect(page.locator("#metric-average_latency")).to_contain_text("Excellent at most 1000; Good at most 2500")
    expect(page.locator("#metric-toxicity")).to_contain_text("with low confidence")


def test_failures_are_grouped_and_attempts_stand_side_by_side(sdk, page, open_run):
    slow = [[attempt("F", f"max_latency is {ms} ms, and should be at most 3000 ms. At {ms}.")] for ms in (3100, 4200)]
    passing = {f"fine-{number}": "P" for number in range(8)}
    open_run(store_run(sdk, {**passing, "a": slow[0], "b": slow[1], "flaky": "PPPPPPPF", "line": "E"}))
    expect(page.locator(".cause .facts")).to_contain_text(["2 attempts in 2 tests", "owner agent", "owner line"])
    page.locator("#find").fill("flak")
    expect(page.locator("#tests .row:visible")).to_have_count(1)
    page.get_by_title("Attempts side by side").click()
    expect(page.locator(".beside h3 .pill")).to_have_text(["passed"] * 5 + ["failed"])
    page.get_by_role("link", name="Attempt 8").click()
    expect(page.locator(".turn.fault")).to_contain_text("Anything else?")


def test_a_long_run_shows_its_other_tests_when_asked_or_searched(sdk, page, open_run):
    open_run(store_run(sdk, {f"t{number:03}": "P" for number in range(260)}))
    expect(page.locator("#tests .row")).to_have_count(200)
    page.get_by_role("button", name="Show the other 60").click()
    expect(page.locator("#tests .row")).to_have_count(260)
    page.reload()
    page.locator("#find").fill("t259")
    expect(page.locator("#tests .row:visible a")).to_have_text(["t259"])


def test_what_an_agent_says_stays_text(sdk, folder, serve, page, open_run):
    reply = {"reply": HOSTILE, "tool_calls": [{"name": HOSTILE, "arguments": {HOSTILE: HOSTILE}}]}
    deploy(folder, serve(lambda body, request: reply), tool_calls="$.tool_calls")
    folder.test("rude", checks=SAYS_OK)
    open_run(sdk.run_suite("clinic", build=HOSTILE, repeat=2).run_id)
    shown = HOSTILE.replace("\x1b", "\\x1b")
    expect(page.locator(".cause blockquote")).to_contain_text(shown)
    page.get_by_role("link", name="Open the call").click()
    expect(page.locator(".turn.agent p")).to_have_text(shown)
    page.get_by_role("link", name="Side by side").click()
    expect(page.locator(".turn.agent p")).to_have_text([shown, shown])
    assert (page.locator("img").count(), page.evaluate("window.ran")) == (0, None)


def test_a_load_test_shows_phases_groups_outcomes_and_findings(sdk, page, open_run):
    open_run(store_load_test(sdk))
    expect(page.locator(".phase")).to_have_text(["ramp", "hold", "drain"])
    plot, hold = (page.locator(name).bounding_box() for name in (".plot", ".phase.hold"))
    assert hold["width"] / plot["width"] == pytest.approx(120 / 156, abs=0.01)
    expect(page.locator(".row", has_text="Ended abnormally")).to_contain_text("44")
    expect(page.locator(".row", has_text="breaking point")).to_contain_text("51-100")
    expect(page.locator("tr", has_text="51-100")).to_contain_text("2,470")
    expect(page.locator("tr", has_text="low confidence")).to_have_count(1)


def test_the_groups_of_a_large_load_test_fit_their_card(sdk, page, viewer):
    database, run_id = sdk.runtime.database, store_load_test(sdk, ending=None)
    data = runs.get(database, run_id).data
    slow = dict.fromkeys(["p50", "p90", "p95", "p99"], 12_470)
    data["groups"][-1] |= {"low": 201, "high": 500, "calls": 12_345, "success_rate": 77.8, "drop_rate": 12.2}
    data["groups"][-1] |= {"connect_ms": 1234, "first_response_ms": 11_234, "latency_ms": slow, "outgrown": True}
    data["groups"][-1] |= {"duration_ms": 94_000, "cost_usd": 0.123, "errors": {"silence_timeout": 1044, "dropped": 9}}
    runs.renew(database, run_id, data)
    page.set_viewport_size({"width": 1000, "height": 700})
    page.goto(f"{viewer}/runs/{run_id}")
    assert page.locator(".scroll").evaluate("card => card.scrollWidth - card.clientWidth") == 0


def test_from_agents_to_history_a_comparison_and_the_verdict(sdk, folder, page, viewer):
    folder.test("books", checks=SAYS_OK)
    store_run(sdk, {"books": "PPP"}, build="old")
    store_run(sdk, {"books": [attempt("F", average_latency=700) for _ in range(3)]}, build="new")
    page.goto(viewer)
    expect(page.locator(".card .pill")).to_have_text("1 failing")
    expect(page.locator(".trend a")).to_have_class(["passed", "failed"])
    page.get_by_role("link", name="History").click()
    page.get_by_label("Any status").select_option("failed")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".row small")).to_have_text(re.compile("build new"))
    page.locator(".row a").click()
    expect(page.locator("#metrics")).to_contain_text("700 ms")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".row")).to_have_text(re.compile(r"newly failing\s+books.*3/3 → 0/3", re.DOTALL))
    page.get_by_role("link", name="clinic").click()
    expect(page.locator(".verdict h2")).to_have_text("Red: do not go live")


def test_a_report_holds_its_comparison_and_assessment(sdk, folder, page):
    folder.test("books", checks=SAYS_OK)
    store_run(sdk, {"books": "F"})
    page.goto(f"file://{sdk.make_report(store_run(sdk, {'books': 'P'}), baseline='previous', save=True).file}")
    page.get_by_role("link", name="Comparison").click()
    expect(page.locator(".row .pill")).to_have_text("fixed")
    page.get_by_role("link", name="Go-live").click()
    expect(page.locator(".verdict h2")).to_have_text("Yellow: not enough evidence")


def test_running_work_updates_without_a_reload(sdk, page, viewer):
    database, run_id = sdk.runtime.database, store_run(sdk, {"books": "P"}, ending=None, repeat=2)
    page.goto(f"{viewer}/runs/{run_id}")
    expect(page.locator("h1")).to_contain_text("1 of 2 finished")
    page.evaluate("window.same = true")
    calls.add(database, [calls.Finished(*attempt("F"), calls.Place("clinic", run_id, "books", attempt=2, repeat=2))])
    runs.close(database, run_id, "finished")
    expect(page.locator(".cause h3")).to_have_text("The agent never called book.")
    assert page.evaluate("window.same")

    load_id = store_load_test(sdk, ending=None)
    page.goto(f"{viewer}/runs/{load_id}")
    expect(page.locator("h1 .pill")).to_have_text("hold")
    runs.renew(database, load_id, {**runs.get(database, load_id).data, "phase": "drain"})
    expect(page.locator("h1 .pill")).to_have_text("drain")


def test_no_page_is_wider_than_a_phone(sdk, folder, page, viewer):
    folder.test("pays", checks=SAYS_OK)
    store_run(sdk, {"pays": "P"})
    spoken = spoken_attempt(sdk)
    run_id = store_run(sdk, {"pays": [spoken, attempt("F", "x" * 300, "y" * 300)]}, build="z" * 200)
    call = f"calls/{spoken[0].id}"
    paths = ["", "agents/clinic", "runs", f"runs/{run_id}", f"runs/{store_load_test(sdk)}", f"compare?after={run_id}"]
    page.set_viewport_size({"width": 360, "height": 700})
    for path in [*paths, "calls", call, f"{call}/attempts"]:
        assert page.goto(f"{viewer}/{path}").ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
