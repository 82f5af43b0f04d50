"""The delay that our own path through LiveKit adds to every reply.

Coding and resampling add a fixed part. WebRTC reports two more during each call: our jitter buffer, which grows with
load, and the round trip to the server. The buffer that our own voice waits in cannot be read, but it meets the same
jitter, so it is taken to be like ours. benchmarks/line_delay.py measures what is left over.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Any

from agenttest_runtime.conversation.call import LineDelay

_USUAL_BUFFER_MS = 45
_STARVED_MS = 200  # our buffer grows beyond this only when the machine cannot keep up, and then other queues do too


@dataclass(frozen=True)
class Path:
    name: str
    rate: int
    fixed_ms: int
    far_buffer_ms: tuple[int, int]
    """The least and the most that the buffer in the other direction holds."""
    codecs: tuple[str, ...] = ()

    def far_ms(self, our_buffer_ms: int) -> int:
        return min(max(our_buffer_ms, self.far_buffer_ms[0]), self.far_buffer_ms[1])


PATHS = {
    "g711": Path("LiveKit SIP in G.711", 8000, 143, (40, 80), ("PCMU", "PCMA")),
    "g722": Path("LiveKit SIP in G.722", 16000, 70, (40, 80), ("G722",)),
    "room": Path("a LiveKit room", 16000, 35, (20, 200)),
}


class DelayGauge:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._buffers_ms: list[float] = []
        self._read_at: list[float] = []
        self._network_ms = 0
        self._totals = (0.0, 0)

    def read(self, stats: Iterable[Any], now: float) -> None:
        """Take WebRTC's running totals for the track that we hear."""
        for entry in stats:
            inbound, pair = entry.inbound_rtp.inbound, entry.candidate_pair.candidate_pair
            waited, count = inbound.jitter_buffer_delay, inbound.jitter_buffer_emitted_count
            if count > self._totals[1]:
                self._buffers_ms.append(1000 * (waited - self._totals[0]) / (count - self._totals[1]))
                self._read_at.append(now)
                self._totals = waited, count
            if pair.nominated and pair.responses_received:
                self._network_ms = round(1000 * pair.total_round_trip_time / pair.responses_received)

    def unsteady_ms(self) -> int:
        """The furthest that our buffer strayed from the one figure that is taken out for it."""
        usual = median(self._buffers_ms or [0])
        return round(max((abs(each - usual) for each in self._buffers_ms), default=0))

    def delay_at(self, time: float) -> tuple[int, int]:
        """The delay of a sound that was heard at `time`, and by how much that may be off."""
        path, buffers = self._path, self._buffers_ms or [_USUAL_BUFFER_MS]
        index = min(bisect_left(self._read_at, time), len(buffers) - 1)
        ours = round(buffers[index])
        swing = max(abs(round(each) - ours) for each in buffers[max(0, index - 1) : index + 2])
        doubt = max(swing, ours - _STARVED_MS, path.far_ms(ours) - path.far_buffer_ms[0])
        return self._round_trip_ms(ours), doubt

    def delay(self) -> LineDelay:
        path = self._path
        ours = round(median(self._buffers_ms or [_USUAL_BUFFER_MS]))
        far = path.far_ms(ours)
        how = "measured" if self._buffers_ms else "assumed, as the call was too short to measure"
        return LineDelay(
            ms=self._round_trip_ms(ours),
            method=f"{path.fixed_ms} ms known for {path.name}; our jitter buffer of {ours} ms and "
            f"{self._network_ms} ms of network, {how}; {far} ms inferred for the buffer in the other direction.",
        )

    def _round_trip_ms(self, our_buffer_ms: int) -> int:
        return self._path.fixed_ms + our_buffer_ms + self._path.far_ms(our_buffer_ms) + self._network_ms
