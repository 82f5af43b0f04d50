"""Finding the conversations in files, whatever their format."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TextIO

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.importers.building import Entry, Unreadable, reading
from agenttest_runtime.importers.formats import elevenlabs, livekit, messages, retell, vapi
from agenttest_runtime.importers.ordering import in_order, is_newest_first
from agenttest_runtime.importers.records import documents, opened, parsed
from agenttest_runtime.importers.rows import CONVERSATION, Row, fields_of, gathered
from agenttest_runtime.importers.tables import read_table

_JSON_START = re.compile(r'\s*(?:\{|\[\s*(?:[{\["]|\]\s*$))')
_TRACE_START = re.compile(rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"resource_?[sS]pans"')
_BINARY_TRACES = (".bin", ".pb", ".binpb", ".protobuf", ".otlp", ".gz")
_VENDORS = (vapi, retell, elevenlabs, livekit)
_PAGES = ("results", "items", "calls", "conversations", "data")
_AGENT_KEYS = {"response_engine", "general_prompt", "conversation_config", "conversationConfig", "start_node_id"}
_AGENT_KEYS |= {"firstMessage", "members"}
_CONTENT: Any = {
    "turns": {"__all__": {"speaker", "text", "start_ms"}},
    "tool_calls": {"__all__": {"name", "arguments", "result", "error"}},
}


def _refuse(problem: Unreadable) -> None:
    raise problem


def read_calls(
    paths: Iterable[Path], agent_speaker: str | None = None, skip: Callable[[Unreadable], None] = _refuse
) -> Iterator[Call]:
    """The conversations in exports and transcripts. It blocks. `skip` hears of each that cannot be read."""
    traces: list[Path] = []
    for path in paths:
        if _is_trace(path):
            traces.append(path)
            continue
        seen: Counter[str] = Counter()
        for source, record in _records(path, skip):
            with skipping(source, skip):
                call = read_record(record, agent_speaker)
                call.source = source
                call.external_id = call.external_id or _identity(call, record, seen)
                yield call
    if traces:
        yield from _traced_calls(traces, skip)


def _is_trace(path: Path) -> bool:
    if path.suffix.lower() in _BINARY_TRACES:
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(_TRACE_START.match(file.read(200)))
    return False


def _traced_calls(paths: list[Path], skip: Callable[[Unreadable], None]) -> Iterator[Call]:
    """One conversation's spans are sent in batches, so the files are read together."""
    from agenttest_runtime.traces.calls import calls_from
    from agenttest_runtime.traces.otlp import read_file

    source = paths[0].name + (f" and {len(paths) - 1} more" if paths[1:] else "")
    try:
        calls = calls_from([span for path in paths for span in read_file(path)], source)
    except AgentTestError as error:
        skip(Unreadable(str(error)))
        return
    if not (conversations := [call for call in calls if call.turns or call.tool_calls]):
        skip(Unreadable(f"{source} has no span with a turn or a tool call. Export the whole trace, with its content."))
    yield from conversations


@contextmanager
def skipping(where: str, skip: Callable[[Unreadable], None]) -> Iterator[None]:
    try:
        with reading(where):
            yield
    except Unreadable as problem:
        skip(problem)


def read_record(record: Any, agent_speaker: str | None = None) -> Call:
    if not isinstance(record, dict):
        raise Unreadable("is not a conversation. Give an exported call, or a list of messages with role and content.")
    for vendor in _VENDORS:
        if vendor.matches(record):
            call: Call = vendor.read(record)
            return call
    if not record.keys().isdisjoint(_AGENT_KEYS):
        raise Unreadable("is an agent's setup, not a conversation. Import it with import_agent.")
    if not messages.matches(record):
        raise Unreadable(
            f"has no `messages` or `transcript` (its keys: {shorten(', '.join(record), 120) or 'none'}). "
            "Give a Vapi, Retell, ElevenLabs or LiveKit export, a trace, or a list of messages with role and content."
        )
    return messages.read(record, agent_speaker)


def _records(path: Path, skip: Callable[[Unreadable], None]) -> Iterator[tuple[str, Any]]:
    """Each conversation's record, with its place in the file."""
    problems: list[Unreadable] = []
    with skipping(path.name, problems.append), opened(path) as file:
        start = file.read(4096)
        file.seek(0)
        if not start:
            raise Unreadable("is empty. Export it again.")
        if "\0" in start:
            raise UnicodeError
        if path.suffix.lower() in (".csv", ".tsv"):
            turns, transcripts = read_table(file)
            yield from ((f"{path.name}:{line}", record) for line, record in transcripts)
            yield from _conversations(gathered(turns) if turns else {}, path.name, {}, problems.append)
        elif not _JSON_START.match(start) and path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
            yield path.name, {"transcript": file.read()}
        else:
            yield from _json_records(file, path.name, problems)
    for problem in problems:
        skip(problem)


def _json_records(file: TextIO, name: str, problems: list[Unreadable]) -> Iterator[tuple[str, Any]]:
    loose: list[Row] = []
    for line, text in documents(file):
        source = f"{name}:{line}" if line else name
        with skipping(source, problems.append):
            value = parsed(text)
            if line and messages.is_message(value):
                loose.append(_row(f":{line}", value))
                continue
            for place, record in _unpacked(value, source):
                yield from _split(record, place, problems.append, is_one=place != name)
    if loose and not problems:  # a conversation that lacks a line would be another conversation
        yield from _conversations(gathered(loose), name, {}, problems.append)


def _row(place: str, message: Entry) -> Row:
    return Row(place, message, fields_of(message), messages.speaker_label(message))


def _split(record: Any, source: str, skip: Callable[[Unreadable], None], *, is_one: bool) -> Iterator[tuple[str, Any]]:
    """A list of messages may be a log of many conversations, unless its record has a conversation's id."""
    with skipping(source, skip):
        is_ours = isinstance(record, dict) and not any(vendor.matches(record) for vendor in _VENDORS)
        listed = messages.listed_in(record) if is_ours else None
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            yield source, record
            return
        rows, own = [_row(f"#{number}", each) for number, each in enumerate(listed, 1)], fields_of(record)
        named = not own.keys().isdisjoint(CONVERSATION)
        found: dict[str | None, list[Row]] = {None: rows} if named else gathered(rows, is_one=is_one or "id" in own)
        yield from _conversations(found, source, record, skip)


def _conversations(
    found: dict[str | None, list[Row]], source: str, around: Entry, skip: Callable[[Unreadable], None]
) -> Iterator[tuple[str, Entry]]:
    """`around` is the record that held the rows."""
    several = len(found) > 1
    newest_first = several and any(map(is_newest_first, found.values()))
    for named, rows in found.items():
        place = source + rows[0].place if several else source
        with skipping(place, skip):
            record = around | {"messages": [row.message for row in in_order(rows, newest_first=newest_first)]}
            yield place, record | ({"id": named} if named and (several or "id" not in around) else {})


def _unpacked(value: Any, source: str) -> Iterator[tuple[str, Any]]:
    """A value is one conversation, a list of them, or a page of an API's listing."""
    if isinstance(value, dict) and not livekit.matches(value):
        value = next((value[key] for key in _PAGES if _are_conversations(value.get(key))), value)
    if value == []:
        raise Unreadable("is an empty list. Export it again, with its conversations.")
    if _are_conversations(value):
        yield from ((f"{source}#{number}", _wrapped(each)) for number, each in enumerate(value, 1))
    else:
        yield source, _wrapped(value)


def _are_conversations(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and not any(map(messages.is_message, value[:3]))


def _wrapped(value: Any) -> Any:
    return {"messages": value} if isinstance(value, list) else value


def _identity(call: Call, record: Entry, seen: Counter[str]) -> str:
    """For a conversation with no id from a platform: its content. Twins within a file are each kept."""
    named = repr([record.get(key) for key in (*messages.IDS, "started_at", "created_at")])
    digest = sha256((named + call.model_dump_json(include=_CONTENT)).encode()).hexdigest()[:32]
    seen[digest] += 1
    return f"content:{digest}:{seen[digest]}"
