"""From requests as another tool describes them to an `http` connection, with no credential left in it."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from agenttest_runtime.endpoints.credentials import names_a_credential
from agenttest_runtime.errors import DefinitionError, shorten, spelling
from agenttest_runtime.templates import PLACEHOLDER, names_in

MESSAGE_KEYS = (
    "message",
    "question",
    "query",
    "prompt",
    "text",
    "input",
    "chatinput",
    "utterance",
    "content",
    "msg",
    "q",
)
SESSION_KEYS = ("sessionid", "session", "conversationid", "threadid", "chatid", "sender", "senderid")
_DROPPED_HEADERS = ("host", "content-length", "connection", "accept-encoding", "user-agent", "postman-token")
_STRING_OR_BARE = re.compile(rf'"(?:[^"\\]|\\.)*"|({PLACEHOLDER.pattern})|//[^\n]*')


@dataclass
class Draft:
    """A connection in the making, and what its user should know."""

    connection: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    """The credential that each secret's name stands for, so that two never share a name. It is not written."""

    def secret(self, name: str, value: str) -> str:
        base = (
            re.sub(r"[^A-Z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])|^(?i:x-)", "_", name).upper()).strip("_") or "KEY"
        )
        names = (base if number == 1 else f"{base}_{number}" for number in range(1, len(self.secrets) + 2))
        name = next(each for each in names if self.secrets.setdefault(each, value) == value)
        return f"{{{{secret.{name}}}}}"


def request_of(method: str, url: str, headers: dict[str, str], body: str | dict[str, Any] | None) -> dict[str, Any]:
    """A request in our keys. A `body` that is text is read by its content type; fields are a multipart form."""
    kind = next((value.lower() for name, value in headers.items() if name.lower() == "content-type"), "")
    request: dict[str, Any] = {"method": method.upper(), "url": url.strip().replace(" ", "%20")}
    encoding = "json"
    if isinstance(body, dict):
        request["body"], encoding = body, "form" if "urlencoded" in kind else "multipart"
    elif body and body.strip():
        # Postman allows comments, and placeholders outside quotes.
        quoted = _STRING_OR_BARE.sub(lambda m: f'"{m[1]}"' if m[1] else "" if m[0].startswith("//") else m[0], body)
        try:
            request["body"] = json.loads(quoted)
        except ValueError, RecursionError:
            if "json" in kind:
                raise DefinitionError(
                    f"The body {shorten(body, 30)} is not JSON. Correct it, and import again."
                ) from None
            is_form = "urlencoded" in kind or (not kind and re.fullmatch(r"[^\s=]+=.*", body))
            request["body"] = dict(parse_qsl(body, keep_blank_values=True)) if is_form else body
            encoding = "form" if is_form else "text"
    usual = kind.partition(";")[0] in ("application/json", "application/x-www-form-urlencoded", "multipart/form-data")
    dropped = (*_DROPPED_HEADERS, *(["content-type"] if usual else []))
    if kept := {n: v for n, v in headers.items() if n.lower() not in dropped and not n.lower().startswith("sec-")}:
        request["headers"] = kept
    return request | ({} if encoding == "json" else {"encoding": encoding})


def rewritten(request: dict[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    """The request with `change(key, text)` in place of each text value of its query and body."""

    def inside(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: inside(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [inside(key, each) for each in value]
        return change(key, value) if isinstance(value, str) else value

    def in_query(pair: re.Match[str]) -> str:
        old = unquote_plus(pair[2])
        return pair[0] if (new := change(pair[1], old)) == old else f"{pair[1]}={new}"

    changed = request | {"url": re.sub(r"(?<=[?&])([^=&]+)=([^&#]*)", in_query, request["url"])}
    return changed | ({"body": inside("", request["body"])} if "body" in request else {})


def without_credentials(request: dict[str, Any], draft: Draft) -> dict[str, Any]:
    def hidden(key: str, text: str) -> str:
        return draft.secret(key, text) if text and names_a_credential(key) and not names_in(text) else text

    request = rewritten(request, hidden)
    if userinfo := re.match(r"(\w+://)([^/@?]+:[^/@?]*)@", request["url"]):
        request |= {"url": userinfo[1] + request["url"][userinfo.end() :], "basic_auth": userinfo[2]}
    if request.get("basic_auth") and not PLACEHOLDER.fullmatch(request["basic_auth"]):
        user, _, password = request["basic_auth"].partition(":")
        request["basic_auth"] = f"{user}:{hidden('password', password)}" if password else f"{hidden('api_key', user)}:"
    for name, value in request.get("headers", {}).items():
        scheme = re.match(r"(?i)(bearer|basic|token|apikey) +", value)
        request["headers"][name] = scheme[0] + hidden("token", value[scheme.end() :]) if scheme else hidden(name, value)
    return request


def message_key(request: dict[str, Any]) -> str | None:
    """The key of the query or the body that holds the caller's words."""
    keys: set[str] = set()
    rewritten(request, lambda key, text: keys.add(key) or text)  # type: ignore[func-returns-value]
    for wanted in MESSAGE_KEYS:
        for key in sorted(keys):
            if spelling(key) in (wanted, f"user{wanted}"):
                return key
    return None


def as_chat(request: dict[str, Any], draft: Draft, kept: set[str]) -> dict[str, Any]:
    """The request with our placeholders for its sample message and session. `kept` are names that a setup fills."""
    body = request.get("body")
    rows = body.get("messages") if isinstance(body, dict) else None
    if names_in(request) & {"message", "history"}:
        key = None
    elif isinstance(body, dict) and isinstance(rows, list) and all(isinstance(r, dict) and "role" in r for r in rows):
        key, request = None, request | {"body": body | {"messages": "{{history}}"}}
        if any(row["role"] == "system" for row in rows):
            draft.notes.append("The sample's system message was left out: {{history}} holds only the conversation.")
        if "chat/completions" in request["url"]:
            request["format"] = "openai"
    elif request.get("encoding") == "text":
        key, request = None, request | {"body": "{{message}}"}
    elif (key := message_key(request)) is None:
        draft.notes.append("No field looks like the caller's message. Put {{message}} where it belongs.")

    def placed(name: str, text: str) -> str:
        if name == key:
            return "{{message}}"
        return "{{conversation_id}}" if spelling(name) in SESSION_KEYS and not names_in(text) & kept else text

    return rewritten(request, placed)
