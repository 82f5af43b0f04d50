"""Which of a stream's events are the agent's words."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from agenttest_runtime import jsonpath
from agenttest_runtime.endpoints.answers import Answer, Event
from agenttest_runtime.endpoints.replies import flat
from agenttest_runtime.errors import Fault, shorten, spelling
from agenttest_runtime.templates import as_text

Piece = tuple[str, float]

_SIGNALS = ("ping", "heartbeat", "keepalive", "connected", "start", "done", "end", "close")
_OPENS_AN_OBJECT = re.compile(r"""\s*\{\s*(["']|$)""")
_OPENS_A_LIST = re.compile(r"""\s*\[\s*[]{"]""")


@dataclass(frozen=True)
class Reading:
    """How a connection takes words from a stream."""

    path: str
    event: str | None
    format: str
    other_paths: Collection[str]
    """An object in which one of these finds something is data, even among plain text."""

    def chosen(self, answer: Answer) -> list[Event]:
        return [event for event in answer.events or () if self.event in (None, event.name)]

    def pieces(self, answer: Answer) -> list[Piece]:
        """The pieces of text, each with its time. A `Fault` if an event that may have held some is broken."""
        events = self.chosen(answer)
        spoken = [event for event in events if self.event or event.name not in _SIGNALS]
        plain = [event for event in spoken if not isinstance(event.parsed, dict)]
        carriers = {event.name for event in events if any(not isinstance(each, list) for each in self._found(event))}
        if self.format == "text":
            is_text = not carriers or any(map(_is_prose, plain))
        else:
            only_plain = len(plain) == len(spoken) and not any(map(_is_broken, plain))
            is_text = not carriers and (only_plain or any(map(_is_prose, plain)))
        if is_text:
            return self._of_text(answer, spoken, plain)
        for event in [*(each for each in plain if not carriers or each.name in carriers), *(answer.events or [])[-1:]]:
            if _is_broken(event):
                raise _cut_off(answer, event)
        return [piece for event in events for piece in self._among_objects(event, carriers)] if carriers else []

    def _found(self, event: Event) -> list[object]:
        found = jsonpath.find(self.path, event.parsed) if isinstance(event.parsed, dict) else []
        return [each for each in found if each is not None and not isinstance(each, dict)]

    def _among_objects(self, event: Event, carriers: set[str]) -> list[Piece]:
        if isinstance(event.parsed, dict):
            found = flat(self._found(event))
            return [(as_text(each), event.at) for each in found if each is not None and not isinstance(each, dict)]
        if event.name in carriers and _is_prose(event) and not _OPENS_A_LIST.match(event.data):
            return [(event.data if event.parsed is None else event.parsed, event.at)]
        return []

    def _of_text(self, answer: Answer, spoken: list[Event], plain: list[Event]) -> list[Piece]:
        if plain and all(isinstance(event.parsed, str) for event in plain[:-1] or plain):
            if isinstance(plain[-1].parsed, str):
                return [(event.parsed, event.at) for event in plain]
            if plain[-1].data.startswith('"') and self.format != "text":
                raise _cut_off(answer, plain[-1])
        names = {event.name for event in plain or spoken}
        return [(event.data, event.at) for event in spoken if event.name in names and not self._is_data(event)]

    def _is_data(self, event: Event) -> bool:
        return isinstance(event.parsed, dict) and any(jsonpath.find(path, event.parsed) for path in self.other_paths)


def names_with_content(events: Iterable[Event]) -> list[str]:
    return list(dict.fromkeys(event.name for event in events if event.name not in _SIGNALS))


def _is_broken(event: Event) -> bool:
    return event.parsed is None and bool(_OPENS_AN_OBJECT.match(event.data))


def _is_prose(event: Event) -> bool:
    """Whether an event that is no object says something, unlike `ping` or `[END]`."""
    return bool(event.data.strip()) and not _is_broken(event) and spelling(event.data.strip(" []")) not in _SIGNALS


def _cut_off(answer: Answer, event: Event) -> Fault:
    response = answer.response
    return Fault(
        "agent",
        f"The stream from {response.where} has an event that is cut off or is not JSON: "
        f"{shorten(response.secrets.mask(event.data), 120)}. See its logs, or set `format: text` if that is its text.",
    )
