"""A run and a call, for a person at a terminal."""

from collections.abc import Awaitable, Callable

from agenttest_cli.showing_load import show_load
from agenttest_cli.terminal import echo, say, styled
from agenttest_runtime.conversation.call import ToolCall, Turn
from agenttest_runtime.conversation.transcript import describe, ending, entries
from agenttest_runtime.errors import shorten
from agenttest_runtime.runs.summary import RunSummary
from agenttest_sdk.call_view import CallView
from agenttest_sdk.client import AsyncAgentTest

CONVERSATIONS_SHOWN = 5
PASSES_SHOWN = 50


def show_conversation(call: CallView) -> None:
    """`>` marks the turns and tool calls that a failure points to."""
    evidence = [each for outcome in call.outcomes if outcome.status == "failed" for each in outcome.evidence]
    turns = {each.turn for each in evidence}
    tools = {id(call.tool_calls[each.tool_call]) for each in evidence if each.tool_call is not None}
    for index, entry in entries(call):
        marked = index in turns if isinstance(entry, Turn) else id(entry) in tools
        who, text = (
            ("tool", f"{shorten(describe(entry), 400)} [{entry.mode.replace('_', '-')}]")
            if isinstance(entry, ToolCall)
            else (entry.speaker, describe(entry))
        )
        line = f"  {'>' if marked else ' '} {who:>6}: " + text.replace("\n", "\n" + " " * 12)
        echo(styled(line, "failed" if marked else None, bold=marked, dim=not marked and not isinstance(entry, Turn)))
    if call.turns:
        echo(styled(f"    ({ending(call)})", dim=True))


def show_call(call: CallView) -> None:
    echo(
        styled(f"{call.status or 'not graded'} ", call.status, bold=True),
        styled(f"{call.test or call.source}  {call.call_id}"),
    )
    if call.reason:
        say(f"  {call.blame}: {call.reason}")
    show_conversation(call)
    for outcome in call.outcomes:
        grader = "" if outcome.graded_by in ("code", "nobody") else f" (graded by {outcome.graded_by})"
        echo(styled(f"  {outcome.status:<11}", outcome.status), styled(f"{outcome.name}{grader}: {outcome.reason}"))
    for name, metric in call.metrics.items():
        if metric.value is not None:
            echo(
                styled(f"  {metric.status:<11}", metric.status),
                styled(f"{name}: {metric.value} {metric.unit or ''}".rstrip()),
            )
    for title, points in call.review or ():
        if points:
            echo(styled(f"  {title.capitalize()}", bold=True))
        for point in points:
            say(f"    - {point}")


async def show_run(
    client: AsyncAgentTest, run: RunSummary, get_call: Callable[[str], Awaitable[CallView]] | None = None
) -> None:
    """Failures come last here, because the end is what stays on the screen."""
    if run.kind == "perf":
        show_load(run)
    passes = [test for test in run.tests if test.status == "passed"]
    others = [test for test in run.tests if test.status != "passed"]
    for test in [*(passes if len(passes) <= PASSES_SHOWN else ()), *reversed(others)]:
        name = f"{test.test} [{test.variant}]" if test.variant else test.test
        tally = f"  {test.passed} of {test.repeat} attempts passed" if test.repeat > 1 else ""
        echo(styled(f"{test.status:<11}", test.status, bold=True), styled(name + tally))
        if test.status == "passed" or not test.attempts or not (worst := test.attempts[0]).blame:
            continue
        say(f"  {worst.blame}: {worst.reason}")
        if worst.call_id and test.status != "invalid":
            if test in others[:CONVERSATIONS_SHOWN]:
                show_conversation(await (get_call or client.get_call)(worst.call_id))
            echo(styled(f"  agenttest show {worst.call_id}", dim=True))
    say()
    if run.note and run.note != run.summary:
        say(run.note)
    if run.pass_k:
        say("  ".join(f"pass^{k} {value:.0%}" for k, value in run.pass_k.items()))
    if run.usage.requests:
        cost = "" if run.usage.cost_usd is None else f", ${run.usage.cost_usd:.4f}"
        say(f"{run.usage.requests} model requests, {run.usage.tokens:,} tokens{cost}")
    echo(styled(run.summary, run.status, bold=True), styled(f"  {run.run_id}", dim=True))
