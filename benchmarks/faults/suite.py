"""Runs the suite in workspace/ on one deployment, of which it knows only the addresses."""

from dataclasses import dataclass
from pathlib import Path

from agenttest_sdk import AsyncAgentTest

_FILES = Path(__file__).with_name("workspace")


@dataclass
class Result:
    """One attempt at a test, or the load test."""

    suite: str
    via: str
    test: str
    status: str
    blame: str | None
    reason: str
    failed: list[str]

    @property
    def alarm(self) -> bool:
        """With no judge, the best that the judged tests can be is incomplete."""
        return (self.status, self.blame) != (("incomplete", "judge") if self.suite == "judged" else ("passed", None))

    @property
    def blames_agent(self) -> bool:
        return self.status in ("failed", "error") and self.blame == "agent"


def write_workspace(folder: Path, web_url: str, phone_url: str = "ws://127.0.0.1") -> Path:
    for file in _FILES.rglob("*.*"):
        copy = folder / file.relative_to(_FILES)
        copy.parent.mkdir(parents=True, exist_ok=True)
        text = file.read_text(encoding="utf-8").replace("WEB_URL", web_url).replace("PHONE_URL", phone_url)
        copy.write_text(text, encoding="utf-8")
    return folder


async def chat(client: AsyncAgentTest) -> list[Result]:
    parts = ("chat", "prompt"), ("chat", "staging"), ("live", "production"), ("judged", "staging")
    return await _run_tests(client, *parts)


async def calls(client: AsyncAgentTest) -> list[Result]:
    return await _run_tests(client, ("phone", "phone"))


async def load(client: AsyncAgentTest) -> list[Result]:
    run = await client.start_perf_test(
        "clinic", target=40, hold_seconds=6, ramp=20, suite="live", via="production", max_p95_ms=3000
    )
    missed = [mark for mark in run.data["pass_marks"] if not mark["passed"]]
    blame = next((mark["blame"] for mark in missed if (mark["blame"] == "agent") == (run.status == "failed")), None)
    failed = [f"pass mark: {mark['name']}" for mark in missed if mark["blame"] == "agent"]
    reason = " ".join(mark["reason"] for mark in missed) or run.summary
    return [Result("load", "production", "load test", run.status, blame, reason, failed)]


async def _run_tests(client: AsyncAgentTest, *parts: tuple[str, str]) -> list[Result]:
    results = []
    for suite, via in parts:
        for test in (await client.run_suite("clinic", suite=suite, via=via)).tests:
            for attempt in test.attempts:
                outcomes = (await client.get_call(attempt.call_id)).outcomes if attempt.status == "failed" else []
                failed = [f"{each.kind}: {each.name}" for each in outcomes if each.status == "failed"]
                results.append(Result(suite, via, test.test, attempt.status, attempt.blame, attempt.reason, failed))
    return results
