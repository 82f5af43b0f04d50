"""One HTTP exchange with an agent, whether its answer comes whole or as a stream of events."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from agenttest_runtime.endpoints.json_text import mended, with_halves
from agenttest_runtime.endpoints.profile import Stream
from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.safety.network import MAX_RESPONSE_BYTES, Client, Response

LONGEST_CONNECT = 0.5  # seconds. Making a connection is our delay, but past this the server is not accepting it
_LINES = ("application/x-ndjson", "application/jsonl", "application/x-jsonlines")
_OF_A_PART = ("type", "event", "name", "tool", "tool_name", "tool_call_id")  # beside these, an error is a tool's


@dataclass
class Event:
    name: str
    data: str
    at: float
    parsed: Any = None
    """The data as JSON, or None where it is not. Its strings may hold half of a character, until `mended`."""


@dataclass
class Answer:
    request: httpx2.Request
    response: Response
    """For a stream, its content is the events' data, one a line."""
    events: list[Event] | None
    sent_at: float
    """When the request left, after whatever we had to load or connect."""
    ended_at: float = field(default_factory=time.monotonic)


def media_type(headers: httpx2.Headers) -> str:
    return str(headers.get("content-type", "")).partition(";")[0].strip().lower()


async def fetch(client: Client, request: httpx2.Request, timeout: float, stream: Stream | None = None) -> Answer:
    steps: dict[str, float] = {}

    async def note(step: str, _: object) -> None:
        steps.setdefault(step, time.monotonic())

    asked_at, request.extensions = time.monotonic(), {**request.extensions, "trace": note}
    async with client.stream(request, timeout) as response:
        written_at = steps.get("http11.send_request_headers.started", asked_at)
        sent_at = min(written_at, steps.get("connection.connect_tcp.started", written_at) + LONGEST_CONNECT)
        kind = media_type(response.headers)
        if response.status_code >= 300 or (kind != "text/event-stream" and kind not in _LINES):
            return Answer(request, await client.read(response), None, sent_at)
        where = client.where(request)
        events = await _collect(_events(response, kind), stream.until if stream else None, where)
    content = "\n".join(event.data for event in events).encode()
    return Answer(
        request, Response(where, response.status_code, response.headers, content, client.secrets), events, sent_at
    )


async def _events(response: httpx2.Response, kind: str) -> AsyncIterator[tuple[str, str]]:
    if kind not in _LINES:
        closed = httpx2.Response(
            200, headers={"content-type": kind}, content=_closed(response), request=response.request
        )
        async for event in httpx2.EventSource(closed, MAX_RESPONSE_BYTES):
            yield event.event, event.data
        return
    rest = bytearray()
    async for chunk in response.aiter_bytes():  # not aiter_lines, which also breaks at U+2028 inside a string
        rest += chunk
        if b"\n" in chunk or len(rest) > MAX_RESPONSE_BYTES:
            *lines, rest = (rest + b"\n" * (len(rest) > MAX_RESPONSE_BYTES)).split(b"\n")
            for line in filter(bytearray.strip, lines):
                yield "message", line.decode(errors="replace")
    if rest.strip():
        yield "message", rest.decode(errors="replace")


async def _closed(response: httpx2.Response) -> AsyncIterator[bytes]:
    """Servers often leave out the blank line after their last event, which would then be dropped."""
    async for chunk in response.aiter_bytes():
        yield chunk
    yield b"\n\n"


async def _collect(source: AsyncIterator[tuple[str, str]], until: str | None, where: str) -> list[Event]:
    events: list[Event] = []
    size = 0
    async for name, data in source:
        if (size := size + len(data) + 50) > MAX_RESPONSE_BYTES:
            raise Fault("agent", f"{where} sent over {MAX_RESPONSE_BYTES:,} bytes in one reply. Make it send less.")
        if data == (until or "[DONE]"):
            return events
        event = Event(name, data, time.monotonic())
        if data.lstrip().startswith(("{", '"')):
            with suppress(ValueError):
                event.parsed = with_halves(data)
        events.append(event)
        if name == until:
            return events
    if until and not any(map(_is_error, events)):
        raise Fault(
            "agent",
            f"The stream from {where} ended before '{until}', so the reply is cut off. "
            "See its logs, or correct `stream.until`.",
        )
    return events


def _is_error(event: Event) -> bool:
    data = event.parsed if isinstance(event.parsed, dict) else {}
    if "error" in (event.name, data.get("type"), data.get("event")):
        return True
    return bool(data.get("error")) and event.name == "message" and data.keys().isdisjoint(_OF_A_PART)


def documents_of(answer: Answer, combine: Callable[[list[Any]], list[Any]] = list) -> list[Any]:
    """A stream's JSON events, masked after they are combined. An event that reports an error is the agent's trouble."""
    response = answer.response
    for event in filter(_is_error, answer.events or ()):
        said = shorten(response.secrets.mask(event.data), 160)
        raise Fault("agent", f'{response.where} sent an error in its stream: "{said}". See its logs.')
    objects = [event.parsed for event in answer.events or () if isinstance(event.parsed, dict)]
    return [response.secrets.mask_json(mended(each)) for each in combine(objects)]
