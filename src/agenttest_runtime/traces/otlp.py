"""OTLP trace exports, in protobuf or JSON, as spans."""

import base64
import gzip
import io
import math
import re
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from agenttest_runtime.conversation.call import Span
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.text.files import content_of, decoded, json_documents

MAX_BYTES = 200_000_000
_ADVICE = "Give an OTLP trace export, in protobuf or JSON."
_HEX = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")
_CREDENTIAL = re.compile(
    r"(?i)(?:^|[._-])(?:authorization|cookie|api[_-]?key|(?:access|auth)[_-]token|secret|password)$"
)
_STARTS_AS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*["}]|\xff\xfe|\xfe\xff')


def read_file(path: Path) -> list[Span]:
    return from_bytes(content_of(path, MAX_BYTES), path.name)


def from_bytes(body: bytes, source: str = "The trace", most: int = MAX_BYTES) -> list[Span]:
    """One export in protobuf, or any number in JSON. Either may be gzipped."""
    size = len(body)
    if body.startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=io.BytesIO(body))
        try:
            size = file.seek(most + 1)  # which stops at the end, and keeps nothing
            if size <= most:
                file.rewind()
                body = file.read()
        except OSError, EOFError, zlib.error:
            raise DefinitionError(f"{source} is a gzip file that is cut off or damaged. Export it again.") from None
    if size > most:
        raise DefinitionError(f"{source} is over {most:,} bytes. Split it up.")
    if not _STARTS_AS_JSON.match(body):
        return _from_protobuf(body, source)
    return [span for document in json_documents(decoded(body, source), source) for span in from_json(document, source)]


def from_json(export: Any, source: str = "The trace") -> list[Span]:
    if not isinstance(export, dict) or (export and _field(export, "resourceSpans") is None):
        raise DefinitionError(f"{source} has no resourceSpans. {_ADVICE}")
    try:
        return [
            _json_span(span, shared)
            for resource in _field(export, "resourceSpans") or ()
            for shared in [_of_resource(_json_pairs((resource.get("resource") or {}).get("attributes")))]
            for scope in _field(resource, "scopeSpans") or ()
            for span in scope.get("spans") or ()
        ]
    except AttributeError, TypeError, ValueError, OverflowError, RecursionError:
        raise DefinitionError(f"{source} has a span that lacks its ids or times, or is malformed. {_ADVICE}") from None


def _field(fields: dict[str, Any], name: str) -> Any:
    """Protobuf's JSON may keep the names in snake case."""
    return fields[name] if name in fields else fields.get(re.sub("[A-Z]", lambda big: f"_{big[0].lower()}", name))


def _json_span(span: dict[str, Any], shared: dict[str, Any]) -> Span:
    status, parent = span.get("status") or {}, _field(span, "parentSpanId")
    return Span(
        name=span.get("name") or "",
        trace_id=_json_id(_field(span, "traceId")),
        span_id=_json_id(_field(span, "spanId")),
        parent_id=_json_id(parent) if parent and parent.strip("0") else None,
        start_ns=int(_field(span, "startTimeUnixNano")),
        end_ns=int(_field(span, "endTimeUnixNano")),
        attributes=_without_credentials(shared | _json_pairs(span.get("attributes"))),
        error=status.get("message") or "error" if status.get("code") in (2, "STATUS_CODE_ERROR") else None,
    )


def _json_id(text: str) -> str:
    """OTLP writes ids in hex, and protobuf's own JSON in base 64."""
    if len(text) in (12, 24) and text.endswith("="):
        return base64.b64decode(text).hex()
    return text.lower() if _HEX.fullmatch(text) else text


def _json_pairs(pairs: Any) -> dict[str, Any]:
    return {pair.get("key", ""): _json_value(pair.get("value") or {}) for pair in pairs or ()}


def _json_value(value: dict[str, Any]) -> Any:
    for kind, content in value.items():
        if kind.startswith("array"):
            return [_json_value(each) for each in content.get("values") or ()]
        if kind.startswith("kvlist"):
            return _json_pairs(content.get("values"))
        if kind.startswith("double"):
            return _finite(float(content))
        return int(content) if kind.startswith("int") else content
    return None


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _of_resource(attributes: dict[str, Any]) -> dict[str, Any]:
    """A resource's attributes go on each of its spans, but for those that only describe the machine."""
    return {k: v for k, v in attributes.items() if not k.startswith(("telemetry.", "process.", "host.", "os."))}


def _without_credentials(attributes: dict[str, Any]) -> dict[str, Any]:
    """HTTP instrumentation can export a request's headers."""
    return {name: value for name, value in attributes.items() if not _is_credential(name)}


@lru_cache(4096)
def _is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


def _from_protobuf(body: bytes, source: str) -> list[Span]:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData  # the same on the wire as an export request

    try:
        export = TracesData.FromString(body)
    except DecodeError:
        export = None
    if export is None or (body and not export.resource_spans):
        raise DefinitionError(f"{source} is cut off, or is not a trace. {_ADVICE}")
    return [
        Span(
            name=span.name,
            trace_id=span.trace_id.hex(),
            span_id=span.span_id.hex(),
            parent_id=span.parent_span_id.hex() if any(span.parent_span_id) else None,
            start_ns=span.start_time_unix_nano,
            end_ns=span.end_time_unix_nano,
            attributes=_without_credentials(shared | _pairs(span.attributes)),
            error=span.status.message or "error" if span.status.code == 2 else None,
        )
        for resource in export.resource_spans
        for shared in [_of_resource(_pairs(resource.resource.attributes))]
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def _pairs(pairs: Any) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    content = getattr(value, kind) if kind else None
    if kind == "array_value":
        return [_value(each) for each in value.array_value.values]
    if kind == "kvlist_value":
        return _pairs(value.kvlist_value.values)
    if isinstance(content, bytes):
        return base64.b64encode(content).decode()
    return _finite(content) if isinstance(content, float) else content
