"""Spans as they arrive, and the calls that wait for them."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from agenttest_runtime.conversation.call import Span
from agenttest_runtime.traces.conventions import SESSION_SPANS
from agenttest_runtime.traces.matching import labels

MOST_UNCLAIMED_BYTES = 64_000_000
MOST_SPANS = 50_000


@dataclass(eq=False)
class Watch:
    """One call's share of the inbox."""

    ids: set[str] = field(default_factory=set)
    traces: list[str] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    alone: bool = True
    """No other call of ours has been going at the same time."""


@dataclass
class _Unclaimed:
    spans: list[Span] = field(default_factory=list)
    size: float = 0


class Inbox:
    def __init__(self) -> None:
        self.received = 0
        self._watches: set[Watch] = set()
        self._by_label: dict[str, Watch] = {}
        self._unclaimed: dict[str, _Unclaimed] = {}
        self._size = 0.0

    @contextmanager
    def watching(self, ids: Iterable[str]) -> Iterator[Watch]:
        watch = Watch(alone=not self._watches)
        if len(self._watches) == 1:
            next(iter(self._watches)).alone = False
        self._watches.add(watch)
        self._register(watch, ids)
        try:
            yield watch
        finally:
            self._watches.discard(watch)
            for label in (*watch.ids, *watch.traces):
                self._by_label.pop(label, None)

    def deliver(self, spans: list[Span], size: int) -> None:
        self.received += len(spans)
        for span in spans:
            held = self._unclaimed.setdefault(span.trace_id, _Unclaimed())
            held.spans.append(span)
            held.size += size / len(spans)
            self._size += size / len(spans)
            if watch := next((self._by_label[each] for each in labels(span) if each in self._by_label), None):
                self._claim(watch, span.trace_id)
        while self._size > MOST_UNCLAIMED_BYTES and self._unclaimed:
            self._size -= self._unclaimed.pop(next(iter(self._unclaimed))).size
        if len(self._watches) == 1:
            next(iter(self._watches)).arrived.set()

    def widen(self, watch: Watch, ids: set[str]) -> None:
        """Also claim by ids that became known during the call."""
        if new := ids - watch.ids:
            self._register(watch, new)
            for trace_id, held in list(self._unclaimed.items()):
                if any(label in new for span in held.spans for label in labels(span)):
                    self._claim(watch, trace_id)

    def claim_by_time(self, watch: Watch, start_ns: int, end_ns: int) -> bool:
        """Take the only session that began during a call, if that was our only call."""
        began = [
            trace_id
            for trace_id, held in self._unclaimed.items()
            if any(span.name in SESSION_SPANS and start_ns <= span.start_ns <= end_ns for span in held.spans)
        ]
        if found := watch.alone and len(began) == 1:
            self._claim(watch, began[0])
        return found

    def _register(self, watch: Watch, ids: Iterable[str]) -> None:
        watch.ids.update(ids)
        self._by_label |= dict.fromkeys(watch.ids, watch)

    def _claim(self, watch: Watch, trace_id: str) -> None:
        held = self._unclaimed.pop(trace_id)
        self._size -= held.size
        if self._by_label.setdefault(trace_id, watch) is watch and trace_id not in watch.traces:
            watch.traces.append(trace_id)
        watch.spans += held.spans[: max(0, MOST_SPANS - len(watch.spans))]
        watch.arrived.set()
