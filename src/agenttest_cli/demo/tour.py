"""What `agenttest demo` does."""

from pathlib import Path

from agenttest_cli.showing import show_run
from agenttest_cli.terminal import echo, say, styled
from agenttest_runtime.definitions.writing import write_atomically
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.record import Record
from agenttest_runtime.runs.summary import RunSummary
from agenttest_sdk.client import AsyncAgentTest

_FILES = Path(__file__).with_name("workspace")
_BUGGY = "verifies-before-cancelling"
_EXPLANATION = (
    "That failure is the planted bug: the receptionist cancels a visit without asking who is calling. "
    "The line marked > is the tool call that came too early."
)
_SPOKEN = """\
  spoken:                     # the receptionist on a Twilio media stream; its tools point to the stub server
    type: stream
    url: ws://127.0.0.1:{port}/media
    parameters: {{tools: "{{{{stub_url}}}}"}}
    stub_server: true
    max_late_ms: 2000         # the agent shares our process here, and these tests check no timing
"""


class DemoResult(Record):
    workspace: str
    as_expected: bool = True
    runs: list[RunSummary] = []
    report: str | None = None


def write_workspace(folder: Path, port: int, stream_port: int | None = None) -> None:
    """Refuses a folder that holds anything but an earlier demo, since its files would be replaced."""
    settings, mark = folder / "agenttest.toml", (_FILES / "agenttest.toml").read_bytes().splitlines()[0]
    if folder.is_file():
        raise AgentTestError(f"{folder} is a file. Name a new folder for the demo.")
    if (
        folder.exists()
        and any(folder.iterdir())
        and not (settings.is_file() and settings.read_bytes().startswith(mark))
    ):
        raise AgentTestError(f"{folder} already holds other files. Name a new folder for the demo.")
    for file in _FILES.rglob("*.*"):
        text = file.read_text(encoding="utf-8")
        if stream_port and file.name == "agent.yaml":
            text += _SPOKEN.format(port=stream_port)
        write_atomically(folder / file.relative_to(_FILES), text.replace("PORT", str(port)))


async def tour(client: AsyncAgentTest, quiet: bool, voice: bool = False) -> DemoResult:
    result = DemoResult(workspace=str(client.workspace.root))

    async def run(title: str, via: str, tests: list[str]) -> None:
        summary = await client.run_suite("clinic", tests=tests, via=via)
        result.runs.append(summary)
        result.as_expected &= all(
            test.status == ("failed" if test.test == _BUGGY else "passed") for test in summary.tests
        )
        if not quiet:
            echo(styled(f"\n{title}\n", bold=True))
            await show_run(client, summary)

    every_test = sorted(file.stem for file in _FILES.glob("agents/clinic/tests/*.yaml"))
    await run("The clinic's receptionist, in chat, with stubbed tools and keypad entries", "prompt", every_test)
    if not quiet and result.as_expected:
        say(f"\n{_EXPLANATION}")
    await run(
        "The same tests on the deployed receptionist, over HTTP",
        "deployed",
        ["books-a-cleaning", "gives-opening-hours"],
    )
    if voice:
        if not quiet:
            say("\nCalling the receptionist, in real time. This takes about half a minute.")
        await run("The same tests as spoken calls, on a media stream", "spoken", ["admits-a-failed-booking", _BUGGY])
    result.report = (await client.make_report(result.runs[-1 if voice else 0].run_id, save=True)).file
    return result
