"""Plant each fault and run the suite on it, then run it on the sound receptionist: python -m benchmarks.faults

The suite's stages are chat, spoken calls and load. As in a pipeline, a stage that blames the agent is the last.
It exits with 1 if a fault is missed or the sound receptionist raises an alarm.
"""

import argparse
import asyncio
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from agenttest_sdk import AsyncAgentTest
from benchmarks.faults import suite
from benchmarks.faults.catalogue import FAULTS, FOR_A_JUDGE
from benchmarks.faults.deployments import deployments

STAGES = {"chat": suite.chat, "calls": suite.calls, "load": suite.load}


@dataclass
class Trial:
    fault: str
    folder: Path
    results: list[suite.Result] = field(default_factory=list)

    @property
    def findings(self) -> list[suite.Result]:
        return [result for result in self.results if result.blames_agent]

    @property
    def as_it_should_be(self) -> bool:
        if self.fault in FAULTS and self.fault not in FOR_A_JUDGE:
            return bool(self.findings)
        return not any(result.alarm for result in self.results)


async def run_stage(stage: str, trials: list[Trial], at_once: int) -> None:
    places = asyncio.Semaphore(at_once)

    async def run(trial: Trial) -> None:
        async with places, AsyncAgentTest(trial.folder) as client:
            results = await STAGES[stage](client)
        trial.results += results
        for each in results:
            if each.alarm:
                where = f"{trial.folder.name}, {each.test} via {each.via}"
                print(f"{where}: {each.status} ({each.blame}). {each.reason}", file=sys.stderr)

    await asyncio.gather(*(run(trial) for trial in trials if not trial.findings))


def row(trial: Trial) -> str:
    vias = ", ".join(dict.fromkeys(each.via for each in trial.findings))
    if trial.findings:
        first = trial.findings[0]
        found = f"`{first.test}`: {'; '.join(first.failed) or first.status}"
    elif trial.fault in FOR_A_JUDGE:
        judged = {each.status for each in trial.results if each.suite == "judged"}
        found = f"Nothing. The judged tests end {' or '.join(sorted(judged))}"
    else:
        found = "**Missed**"
    return f"| {FAULTS[trial.fault].what} | {found} | {vias} | {'Yes' if trial.fault in FOR_A_JUDGE else 'No'} |"


def report(trials: list[Trial]) -> None:
    if faulty := [trial for trial in trials if trial.fault in FAULTS]:
        print("| Fault | First found by | Connections | Needs a judge |\n|---|---|---|---|")
        print(*map(row, faulty), sep="\n")
        counted = [trial for trial in faulty if trial.fault not in FOR_A_JUDGE]
        print(f"\nFound {sum(trial.as_it_should_be for trial in counted)} of the {len(counted)} that need no judge.")
    if sound := [trial for trial in trials if trial.fault not in FAULTS]:
        results = [result for trial in sound for result in trial.results]
        print(
            f"Sound receptionist: {sum(trial.as_it_should_be for trial in sound)} of {len(sound)} runs had no alarm. "
            f"Of {len(results)} results, {sum(each.alarm for each in results)} were alarms, "
            f"and {sum(each.blames_agent for each in results)} blamed the agent."
        )


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="*", choices=FAULTS, default=list(FAULTS), metavar="FAULT")
    parser.add_argument("--sound", type=int, default=20, help="runs on the sound receptionist")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--at-once", type=int, default=4, help="runs side by side")
    parser.add_argument("--keep", type=Path, help="a folder to keep the workspaces in, for `agenttest view`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, deployments("calls" in options.stages) as urls:
        trials = []
        for number, fault in enumerate(["warm-up", *options.faults, *["sound"] * options.sound]):
            folder = (options.keep or Path(scratch)) / f"{fault}-{number}"
            trials.append(Trial(fault, suite.write_workspace(folder, *(f"{url}/{fault}/{number}" for url in urls))))
        warm_up = trials.pop(0)  # it fills the receptionist's caches of speech, and is not counted
        if "calls" in options.stages:
            await run_stage("calls", [warm_up], 1)
        for stage in options.stages:
            await run_stage(stage, trials, options.at_once)
    report(trials)
    return 0 if all(trial.as_it_should_be for trial in trials) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
