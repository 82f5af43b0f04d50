"""Putting a `Call` together from an export's entries, in the order in which they happened."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from agenttest_runtime.conversation.call import Call, KeyPress, Speaker, ToolCall, Turn
from agenttest_runtime.conversation.events import VariableSet, consequences
from agenttest_runtime.endpoints.replies import read_tool_call
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.importers.agents.keys import without_keys
from agenttest_runtime.templates import as_text

Entry = dict[str, Any]

NEVER_SPOKE = ("busy", "no_answer", "not_connected", "voicemail", "cancelled", "error")
_DATETIME = TypeAdapter(datetime)
_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("caller", "user", "customer", "human", "client", "patient", "guest", "visitor"), "caller"),
    **dict.fromkeys(("agent", "assistant", "ai", "bot", "gpt", "model", "operator", "receptionist", "rep"), "agent"),
}


class Unreadable(AgentTestError):
    """An export is unknown or partial. Readers give the rest of a sentence whose subject is the file or record."""


class Unfinished(Unreadable):
    def __init__(self, status: object) -> None:
        super().__init__(f"has not ended (its status is {shorten(str(status), 30)}). Import it once it has.")
        self.status = status


@contextmanager
def reading(where: str) -> Iterator[None]:
    """Turns whatever is wrong with an export into a sentence about `where`."""
    try:
        yield
    except Unreadable as error:
        error.args = (f"{where} {error}",)
        raise
    except KeyError as error:
        raise Unreadable(f"{where} lacks the key {shorten(str(error), 60)}. Export it again, whole.") from None
    except (AttributeError, IndexError, TypeError, ValueError, OverflowError, RecursionError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        what = f"{first['input']!r}: {first['msg']}" if first else str(error)
        raise Unreadable(f"{where} has a value of the wrong kind ({shorten(what)}). Export it again.") from None


def speaker_of(label: str) -> Speaker | None:
    return _SPEAKERS.get(label.strip().casefold())


def unknown_role(role: object) -> Unreadable:
    """Leaving out what such a speaker said would make it another conversation."""
    return Unreadable(f"has a turn with the unknown role '{shorten(str(role), 40)}'. Export it again, unedited.")


def millis(seconds: Any) -> int | None:
    if seconds is None:
        return None
    if not abs(float(seconds)) < 2_000_000:
        raise ValueError(f"{seconds} s is not a time within a call")
    return max(0, round(float(seconds) * 1000))


def moment(value: Any) -> datetime:
    """An ISO time, or seconds or milliseconds since 1970. One with no zone is UTC."""
    parsed = _DATETIME.validate_python(value)
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def part(record: Any, *path: str) -> Entry:
    """The object at a path of keys, or an empty one."""
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record if isinstance(record, dict) else {}


def first_of(record: Entry, *keys: str) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


class CallBuilder:
    def __init__(self, **fields: Any) -> None:
        self.call = Call(**fields)
        self._waiting: dict[Any, list[ToolCall]] = {}
        self._lost_a_tool = False

    def says(self, speaker: Speaker, text: str | None, **fields: Any) -> None:
        if text and (text := text.strip()):
            if speaker == "agent" and not self.call.turns:
                fields.setdefault("kind", "greeting")
            self.call.turns.append(Turn(speaker=speaker, text=text, **fields))

    def presses(self, keys: str) -> None:
        """Keys that follow one another are one entry, up to a #."""
        turns, keypad = self.call.turns, self.call.keypad
        if turns and turns[-1].kind == "keypad" and not turns[-1].text.endswith("#"):
            turns[-1].text = keypad[-1].keys = turns[-1].text + keys
        else:
            keypad.append(KeyPress(keys=keys, delivery="heard", turn=len(turns)))
            turns.append(Turn(speaker="caller", text=keys, kind="keypad"))

    def calls(self, item: Entry, key: Any, at_ms: int | None = None) -> ToolCall | None:
        """A tool call in any usual shape. Its result comes later, under the same `key`."""
        if (made := read_tool_call(item)) is None:
            self._lost_a_tool = True
            if not isinstance(name := first_of(item | part(item, "function"), "name", "tool_name"), str):
                return None
            made = ToolCall(name=name, arguments_seen=False, error="Its arguments were not a JSON object.")
        made.turn, made.at_ms = len(self.call.turns), at_ms
        self.call.tool_calls.append(made)
        self._waiting.setdefault(key, []).append(made)
        return made

    def returns(self, key: Any, result: Any, *, failed: bool = False, at_ms: int | None = None) -> ToolCall | None:
        if not self._waiting.get(key):
            self._lost_a_tool = True
            return None
        made = self._waiting[key].pop(0)
        if failed:
            made.error = as_text(result) if result else "The tool failed."
        else:
            made.result = _unwrapped(result)
        if at_ms is not None and made.at_ms is not None:
            made.duration_ms = max(0, at_ms - made.at_ms)
        return made

    def note(self, variables: Entry | None = None, **facts: Any) -> None:
        """`variables` are those that the call was started with, which can include keys."""
        facts["variables"] = without_keys(variables)
        self.call.metadata |= {name: fact for name, fact in facts.items() if fact not in (None, "", {}, [])}

    def finish(self, *, lists_tools: bool) -> Call:
        """`lists_tools` says that the source would show every tool call."""
        call = self.call
        call.tools_complete = lists_tools and not self._lost_a_tool
        for event in (event for made in call.tool_calls for event in consequences(made)):
            if isinstance(event, VariableSet):
                call.variables[event.name] = event.value
            else:
                call.disposition = call.disposition or event.disposition
                call.end_reason = event.reason if call.end_reason == "unknown" else call.end_reason
        if call.end_reason != "unknown":
            call.observed = [*call.observed, "hangup"]
        if call.duration_ms is None:
            call.duration_ms = max((turn.end_ms for turn in call.turns if turn.end_ms is not None), default=None)
        return call


def _unwrapped(result: Any) -> Any:
    """Tools answer in text, which usually holds JSON."""
    if isinstance(result, str) and result.lstrip()[:1] in ("{", "["):
        with suppress(ValueError):
            return from_json(result, allow_inf_nan=False)
    return result
