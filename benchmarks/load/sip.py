"""Hold calls through a real LiveKit server and SIP service, all on this machine, to an agent with a known delay.

    python -m benchmarks.load.sip [CALLS [SECONDS]]

Then ten calls by us, and ten by a stock livekit-agents session, for their costs. It needs what tests/livekit needs.
"""

import sys
import tempfile

from agenttest_runtime.speech.synthesis import synthesize
from benchmarks.load.common import DELAY_MS, SCRIPT, between, cost, describe, perf, watched
from tests.livekit import sipp
from tests.livekit.exchange import Exchange, unavailable
from tests.livekit.far_ends import NUMBER, Phonebook, start_steady, wait_for_steady

FEW, BRIEFLY = 10, 15


def main(calls=30, seconds=40):
    synthesize(SCRIPT[0])  # nothing can be downloaded from inside the exchange
    with tempfile.TemporaryDirectory() as folder, Exchange(folder) as exchange:
        start_steady(exchange, "audio", "rtp", f"6000={DELAY_MS}", words="All right. What else?")
        wait_for_steady(exchange, "audio")
        book = Phonebook(exchange.folder / "load", exchange)
        line = book.sip("far", 5070, sipp.answers(6000), greeting_timeout=1, max_late_ms=200)
        book.add("clinic", line, SCRIPT)

        def run(command):
            return watched(exchange.command(command), cwd=book.root, env=exchange.environment())

        if calls:
            result, readings = run(perf("--target", calls, "--hold", seconds))
            describe(result, readings)
            print(f"  P50 is {result['latency_ms']['p50'] - DELAY_MS:+.0f} ms from the true {DELAY_MS} ms")
        ours = describe(*run(perf("--target", FEW, "--hold", BRIEFLY)))
        stock = [sys.executable, "-m", "benchmarks.load.with_livekit_agents", "127.0.0.1:5070", NUMBER, FEW, BRIEFLY]
        held, readings = run(stock)
        theirs = cost(between(readings, held["from"], held["until"]), FEW)
        print(f"A stock session: {theirs:.3f} CPU s a call-minute. Ours is {ours / theirs:.2f} of it.")


if __name__ == "__main__":
    sys.exit(unavailable() or main(*map(int, sys.argv[1:])))
