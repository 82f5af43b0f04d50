"""How well our own delay is taken out of calls through LiveKit, and what a call costs us.

    python -m benchmarks.line_delay

It needs what tests/livekit needs, and an idle machine.
"""

import asyncio
import json
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path
from statistics import median

from agenttest_runtime.connections.sip import SipSpec
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.livekit_caller.dialling import DiallingLine
from agenttest_runtime.livekit_caller.probe import Probe, lags_ms
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.speech.recognition import recogniser
from agenttest_runtime.speech.synthesis import synthesize
from tests.livekit import sipp
from tests.livekit.exchange import ROOT, Exchange, unavailable
from tests.livekit.far_ends import DELAYS_MS, Phonebook, call_steady_agents

ROUNDS, TURNS, CALLS, SECONDS = 5, 3, 10, 12


def whole_calls():
    """The buffers that we cannot read settle differently in each call, so a delay is met in several."""
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder, Exchange(folder) as exchange:
            rounds.append(call_steady_agents(exchange, exchange.folder / "whole", TURNS))
    for line in ("sip", "room"):
        for delay in DELAYS_MS:
            calls = [call for each in rounds for call in each[f"{line}-{delay}"]]
            errors = [[turn.wait_ms - delay for turn in call.turns if turn.wait_ms is not None] for call in calls]
            assert all(len(each) == TURNS for each in errors), [call.reason for call in calls]
            print(
                f"{line} {delay} ms: median error {median(chain(*errors)):+.0f}; by call {list(map(median, errors))}; "
                f"took out {[call.line_delay.ms for call in calls]}"
            )


async def bare_lines(workspace, connection):
    """Runs inside the exchange: tone bursts on many lines at once, to an echo."""
    spec = SipSpec.model_validate(json.loads(connection))
    async with Runtime(Workspace(Path(workspace))).scope() as scope:
        lines = [DiallingLine(spec, scope, Call(), {}, 60) for _ in range(CALLS)]
        probes = [Probe(line.rate) for line in lines]

        async def hold(line, probe):
            await line.open()
            line.start(probe)

        try:
            await asyncio.gather(*map(hold, lines, probes, strict=True))
            before = time.process_time()
            await asyncio.sleep(SECONDS)
            cost = (time.process_time() - before) / CALLS / SECONDS * 60
        finally:
            await asyncio.gather(*(line.close() for line in lines))
    lags = [median(lags_ms(probe.sent, probe.heard)) for probe in probes]
    errors = sorted(round(lag - line.delay.ms) for lag, line in zip(lags, lines, strict=True))
    print(f"{CALLS} lines in {spec.codec}: path {median(lags):.0f} ms, errors {errors}, {cost:.2f} CPU s a call-minute")


def main():
    if reason := unavailable():
        sys.exit(reason)
    synthesize("Hello.")  # models cannot be fetched from inside an exchange
    recogniser()
    whole_calls()
    with tempfile.TemporaryDirectory() as folder, Exchange(folder) as exchange:
        book = Phonebook(exchange.folder / "bare", exchange)
        for port, (codec, name) in enumerate({"g711": "PCMU", "g722": "G722"}.items(), 5090):
            connection = book.sip(codec, port, sipp.answers(codec=name), codec=codec, calls_per_second=4)
            exchange.run([sys.executable, "-m", __spec__.name, book.root, json.dumps(connection)], cwd=ROOT, check=True)


if __name__ == "__main__":
    asyncio.run(bare_lines(*sys.argv[1:])) if sys.argv[1:] else main()
