"""How long large runs take to open, export and compare, and how often a comparison is wrong.

Run: python -m benchmarks.reports [speed | noise]
"""

import gc
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from agenttest_cli.demo.server import serving
from agenttest_cli.viewer.app import make_app
from agenttest_runtime.conversation.call import Turn
from agenttest_runtime.grading.results import MetricResult
from agenttest_runtime.reports.comparing import PASS_RATE, kind_of, metric_change
from agenttest_runtime.reports.intervals import ALPHA
from agenttest_runtime.reports.sides import Tally
from agenttest_runtime.store.results import Tried
from agenttest_sdk import AgentTest
from tests.support.browser import chromium
from tests.support.folders import AGENTTEST, Folder
from tests.support.results import attempt, store_run

WORDS = "the a my your for on at to we can book move cancel visit appointment cleaning Tuesday 10:30 morning $95"
METRICS = ("average_latency", "max_latency", "turn_count", "turn_brevity", "duration")
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def an_attempt(chance: random.Random) -> Any:
    """Ten turns that no other call has, and five metrics. One in five fails, for one of 40 causes."""
    texts = [" ".join(chance.choices(WORDS.split(), k=chance.randint(5, 20))) for _ in range(10)]
    reason = f'No reply contains "word {chance.randrange(40)}". The last was "{texts[-1]}".'
    values = {name: chance.randint(200, 3000) for name in METRICS}
    metrics = {name: MetricResult(value=ms, status="info", reason=f"It was {ms}.") for name, ms in values.items()}
    call, grade = attempt("F" if chance.random() < 0.2 else "P", reason, **metrics)
    call.turns = [Turn(speaker="agent" if at % 2 else "caller", text=text) for at, text in enumerate(texts)]
    return call, grade


def seconds(work: Callable[[], Any]) -> str:
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.2f} s"


def opening(browser: Any, url: str) -> str:
    """From the start of navigation to the first frame after the whole page has loaded, in a new tab each time."""
    times = []
    for _ in range(5):
        page = browser.new_page()
        page.goto(url)
        times.append(page.evaluate(PAINTED) / 1000)
        page.close()
    return f"median {statistics.median(times):.2f} s, first {times[0]:.2f} s, worst {max(times):.2f} s"


def speed() -> None:
    chance = random.Random(0)
    for tests, repeat in ((5000, 1), (500, 10)):
        with tempfile.TemporaryDirectory() as place, AgentTest(folder := Folder(Path(place))) as sdk:
            folder.agent(prompt="Book visits.")
            for _ in range(2):
                attempts = {f"test-{n}": [an_attempt(chance) for _ in range(repeat)] for n in range(tests)}
                run_id = store_run(sdk, attempts)
            del attempts
            gc.collect()
            print(f"{tests} tests, {repeat} attempts each")
            for form in ("html", "junit", "markdown", "csv"):
                print(f"  make {form}:", seconds(partial(sdk.make_report, run_id, form)))
            print("  compare:", seconds(partial(sdk.compare_runs, run_id)))
            file = folder.root / "report.html"
            command = partial(subprocess.run, [*AGENTTEST, "report", "--html", file], cwd=place, capture_output=True)
            print("  agenttest report --html:", seconds(command), f"{file.stat().st_size / 1e6:.1f} MB")
            with serving(make_app(sdk.runtime)) as port, chromium() as browser:
                print("  open in the viewer:", opening(browser, f"http://127.0.0.1:{port}/runs/{run_id}"))
                print("  open the file:", opening(browser, file.as_uri()))


def regressed(chance: random.Random, before: list[float], after: list[float], repeat: int, slower: float) -> bool:
    """One comparison of tests with these chances of passing, and two metrics of which one may be slower."""

    def tally(odds: float) -> Tally:
        statuses = chance.choices(["passed", "failed"], [odds, 1 - odds], k=repeat)
        return Tally(repeat, [Tried("", "", "", "", status, "agent") for status in statuses])  # type: ignore[arg-type]

    def waits(scale: float) -> list[float]:
        return [scale * chance.lognormvariate(6.8, 0.3) for _ in range(repeat)]

    tallies = [(tally(old), tally(new)) for old, new in zip(before, after, strict=True)]
    varying = sum(old.mixed or new.mixed for old, new in tallies)
    metrics = [(PASS_RATE, "%", [(old.marks, new.marks) for old, new in tallies])]
    metrics += [("max_latency", "ms", [(waits(1), waits(scale)) for _ in before]) for scale in (slower, 1)]
    return any(kind_of(*pair, ALPHA / max(1, varying)) == "newly_failing" for pair in tallies) or any(
        metric_change(*each, ALPHA / len(metrics)).verdict == "worse" for each in metrics
    )


def noise(trials: int = 500) -> None:
    chance, steady = random.Random(0), [1.0] * 30
    flaky = [0.8] * 5 + steady[5:]
    cases = {
        "nothing changed, no test is flaky": (steady, steady, 1.0),
        "nothing changed, 5 tests pass 80% of the time": (flaky, flaky, 1.0),
        "one steady test broke": (flaky, [*flaky[:-1], 0.0], 1.0),
        "one steady test now passes half the time": (flaky, [*flaky[:-1], 0.5], 1.0),
        "every test fails 15% more often": (flaky, [odds - 0.15 for odds in flaky], 1.0),
        "one latency is 30% longer": (steady, steady, 1.3),
    }
    print("Called a regression, of 30 tests at 1, 3, 5 and 10 attempts:")
    for name, (before, after, slower) in cases.items():
        counts = [sum(regressed(chance, before, after, k, slower) for _ in range(trials)) for k in (1, 3, 5, 10)]
        print(f"| {name} |", " | ".join(f"{count / trials:.1%}" for count in counts), "|")


if __name__ == "__main__":
    noise() if sys.argv[1:] == ["noise"] else speed()
