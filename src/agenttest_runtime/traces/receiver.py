"""The OTLP/HTTP receiver, and waiting at the end of a call for its trace."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.listening import Service
from agenttest_runtime.runs.job import Attempt
from agenttest_runtime.traces.calls import attach, tools_with_arguments
from agenttest_runtime.traces.conventions import Tree
from agenttest_runtime.traces.inbox import MOST_SPANS, Inbox, Watch
from agenttest_runtime.traces.matching import ids_of, is_whole
from agenttest_runtime.traces.otlp import from_bytes

IDENTITY = "agenttest receives OTLP traces at /v1/traces"
MAX_BODY = 32_000_000
PATIENCE = 10.0  # OpenTelemetry's batch exporter sends every 5 s
QUIET = 0.1
_ANSWERS = {"application/x-protobuf": b"", "application/json": b"{}"}


def make_app(inbox: Inbox) -> Starlette:
    async def export(request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind not in _ANSWERS:  # which also keeps out a web page's form
            return PlainTextResponse(f"Send {' or '.join(_ANSWERS)}.", 415)
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    return PlainTextResponse(f"The export is over {MAX_BODY:,} bytes. Send smaller batches.", 413)
            spans = await asyncio.to_thread(from_bytes, bytes(body), "The export", MAX_BODY)
        except (AgentTestError, ClientDisconnect) as error:
            return PlainTextResponse(str(error), 400)
        inbox.deliver(spans, max(len(body), 500 * len(spans)))
        return Response(_ANSWERS[kind], media_type=kind)

    routes = [Route("/v1/traces", export, methods=["POST"]), Route("/", PlainTextResponse(IDENTITY), methods=["GET"])]
    return Starlette(routes=routes)


RECEIVER = Service("traces", "trace receiver", IDENTITY, Inbox, lambda inbox, _: make_app(inbox))


@asynccontextmanager
async def receiving(attempt: Attempt) -> AsyncIterator[None]:
    inbox, url = await RECEIVER.up(attempt.scope)
    call, trace_id = attempt.call, os.urandom(16).hex()
    call.metadata["trace_id"] = trace_id
    attempt.more_values |= {"traceparent": f"00-{trace_id}-{trace_id[:16]}-01", "traces_url": f"{url}/v1/traces"}
    began = time.time_ns()  # an agent's session may start while its phone still rings
    with inbox.watching(ids_of(call)) as watch:
        yield
        inbox.widen(watch, ids_of(call))
        if not call.trouble:
            await _wait(inbox, watch, call, began)
    if watch.spans:
        seen_all = call.tools_complete
        attach(call, watch.spans, tools_with_arguments(attempt.case.test))
        if len(watch.spans) >= MOST_SPANS:
            call.tools_complete, call.metadata["trace_whole"] = seen_all, False
    else:
        why = "none named this call" if inbox.received else "none arrived"
        call.metadata["tools_missing"] = f"Spans were awaited at {url}/v1/traces for {PATIENCE:g} s, and {why}."


async def _wait(inbox: Inbox, watch: Watch, call: Call, began: int) -> None:
    """Until the trace is whole and no more of it is coming, or it is late."""
    give_up, ended = time.monotonic() + PATIENCE, time.time_ns()
    while (left := give_up - time.monotonic()) > 0:
        # An agent behind a phone line cannot be told our id.
        if not watch.spans and call.channel == "audio" and inbox.claim_by_time(watch, began, ended):
            call.metadata["trace_matched_by"] = "time"
        whole, count = is_whole(Tree(watch.spans), call), len(watch.spans)
        watch.arrived.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(watch.arrived.wait(), min(left, QUIET) if whole else left)
        if whole and len(watch.spans) == count:
            return
