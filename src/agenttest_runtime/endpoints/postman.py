"""Reading a Postman collection, v2.0 or v2.1. Its scripts are read for the values that they keep, and never run."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agenttest_runtime.endpoints.credentials import names_a_credential
from agenttest_runtime.endpoints.drafting import (
    SESSION_KEYS,
    Draft,
    as_chat,
    message_key,
    request_of,
    without_credentials,
)
from agenttest_runtime.errors import DefinitionError, NotFoundError, nearest, spelling
from agenttest_runtime.templates import GENERATED, PLACEHOLDER, as_text, names_in

SETTINGS = "agenttest"
"""The key under which an exported request keeps what Postman has no place for."""

_SETS = re.compile(r"""(?:\.set|set(?:Environment|Global)Variable)\(\s*["'`]([\w.-]+)["'`]\s*,\s*([^;\n]{1,300})\)""")
_ASSIGNS = re.compile(r"(?:var|let|const)\s+(\w+)\s*=\s*([^;\n]{1,300})")
_BODY = re.compile(r"pm\.response\.json\(\)|JSON\.parse\((?:responseBody|pm\.response\.text\(\))\)")
_HEADER = re.compile(r"""pm\.(response\.headers|cookies)\.get\(["']([\w-]+)["']\)""")
_STEPS = re.compile(r"""\$(\.\w+|\[\d+\]|\[["'][^"']+["']\])*""")


@dataclass
class _Item:
    name: str
    request: dict[str, Any]
    auth: dict[str, Any] | None
    keeps: dict[str, str]
    settings: dict[str, Any]


def from_postman(collection: dict[str, Any], environment: dict[str, Any], chosen: str | None) -> Draft:
    items = list(_items(collection, None, ""))
    if not items:
        raise DefinitionError("The collection has no requests. Export it again from Postman as Collection v2.1.")
    draft = Draft()
    kept = {name for item in items for name in item.keeps}
    rows = [*collection.get("variable", ()), *environment.get("values", ())]
    reader = _Reader([row for row in rows if _key(row) not in kept and _is_on(row)], kept, draft)
    chat = _choose(items, chosen, reader)
    if not chosen and len(items) > 1:
        draft.notes.append(f"'{chat.name}' was taken as the chat request. To take another, pass `request`.")
    draft.secrets.clear()
    connection = as_chat(reader.request(chat), draft, kept) | chat.settings
    phases: dict[str, list[dict[str, Any]]] = {"login": [], "session": []}
    done = [chat]

    def add_setup_for(request: dict[str, Any]) -> None:
        for item in items:
            wanted = item.settings.get("phase") or item.keeps.keys() & names_in(request) - provided
            if wanted and not any(item is each for each in done):
                done.append(item)
                provided.update(item.keeps)
                add_setup_for(step := reader.request(item))
                logs_in = any(map(names_a_credential, item.keeps)) and not names_in(step) & {"conversation_id"}
                settings = dict(item.settings)
                phases[settings.pop("phase", "login" if logs_in else "session")].append(
                    step | {"extract": item.keeps} | settings
                )

    provided: set[str] = set()
    add_setup_for(connection)
    connection |= {phase: steps for phase, steps in phases.items() if steps}
    draft.connection = connection | ({"extract": chat.keeps} if chat.keeps else {})
    ours = {"message", "history", "conversation_id", *GENERATED, *kept, *connection.get("values", ())}
    if unset := sorted(name for name in names_in(connection) - ours if "." not in name and not chat.settings):
        draft.notes.append(f"The collection has no value for {', '.join(unset)}. Set each under `values`.")
    draft.notes += dict.fromkeys(note for item in done for note in reader.notes.get(item.name, ()))
    return draft


def _choose(items: list[_Item], chosen: str | None, reader: _Reader) -> _Item:
    if chosen:
        for item in sorted(items, key=lambda item: item.name != chosen):
            if chosen.casefold() in (item.name.casefold(), item.name.rpartition("/")[2].casefold()):
                return item
        raise NotFoundError(f"The collection has no request '{chosen}'. {nearest(chosen, [i.name for i in items])}")

    def likeness(item: _Item) -> int:
        try:
            request = reader.request(item)
        except DefinitionError:
            return -1
        words = f"{item.name} {request['url'].rpartition('/')[2]}"
        named = bool(re.search(r"(?i)chat|messag|ask|complet|convers|webhook", words))
        has_message = bool(message_key(request)) or "history" in names_in(request)
        return 4 * has_message + 2 * named + bool(request["method"] == "POST") - 9 * ("phase" in item.settings)

    return max(items, key=likeness)


def _items(folder: dict[str, Any], auth: dict[str, Any] | None, prefix: str) -> Iterator[_Item]:
    auth = folder.get("auth") or auth
    for item in folder.get("item", ()):
        name = prefix + str(item.get("name", "request"))
        if "item" in item:
            yield from _items(item, auth, f"{name}/")
        elif request := item.get("request"):
            request = {"url": request} if isinstance(request, str) else request
            yield _Item(name, request, request.get("auth") or auth, _keeps(item), item.get(SETTINGS, {}))


def _keeps(item: dict[str, Any]) -> dict[str, str]:
    """The variables that its test script sets from the response, each with its place there."""
    scripts = [
        event.get("script", {}).get("exec", "") for event in item.get("event", ()) if event.get("listen") == "test"
    ]
    script = "\n".join(_joined(lines, "\n") for lines in scripts)
    known: dict[str, str] = {}

    def place(code: str) -> str | None:
        if header := _HEADER.fullmatch(code.strip()):
            return f"{'cookie' if header[1] == 'cookies' else 'header'}:{header[2]}"
        code = _BODY.sub("$", code.strip().replace("?.", "."))
        code = re.sub(r"^\w+", lambda name: known.get(name[0], name[0]), code)
        return code if _STEPS.fullmatch(code) else None

    for name, code in _ASSIGNS.findall(script):
        known |= {name: found} if (found := place(code)) else {}
    return {name: found for name, code in _SETS.findall(script) if (found := place(code))}


def _key(row: dict[str, Any]) -> str:
    return str(row.get("key") or row.get("id") or "")


def _joined(parts: str | list[str], between: str) -> str:
    return parts if isinstance(parts, str) else between.join(parts)


def _is_on(row: dict[str, Any]) -> bool:
    return not row.get("disabled") and row.get("enabled") is not False


class _Reader:
    """Makes our requests of the collection's, with its variables filled in and its credentials left out."""

    def __init__(self, rows: list[dict[str, Any]], kept: set[str], draft: Draft) -> None:
        self._values = {_key(row): as_text(row["value"]) for row in rows if row.get("value") not in (None, "")}
        self._secret = {_key(row) for row in rows if row.get("type") == "secret"}
        self._kept, self._draft = kept, draft
        self.notes: dict[str, list[str]] = {}

    def _filled(self, text: Any, escape: bool = False, depth: int = 0) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1]
            if name in self._kept or name.startswith("secret.") or name == "message" or depth > 3:
                return match[0]
            given = self._values.get(name, "")
            if name in self._secret or (names_a_credential(name) and "://" not in given):
                return self._draft.secret(name, name)
            if spelling(name) in SESSION_KEYS:
                return "{{conversation_id}}"
            filled = self._filled(given, False, depth + 1)[:10_000] if given else match[0]
            return json.dumps(filled, ensure_ascii=False)[1:-1] if escape and filled[0] not in "[{" else filled

        return PLACEHOLDER.sub(value, as_text(text if text is not None else ""))

    def _pairs(self, rows: Any) -> dict[str, str]:
        if isinstance(rows, str):  # v2.0 allows headers as lines
            rows = [dict(zip(("key", "value"), line.split(":", 1), strict=False)) for line in rows.splitlines()]
        wanted = [row for row in rows or () if _key(row) and _is_on(row) and row.get("type") != "file"]
        return {_key(row).strip(): self._filled(row.get("value")).strip() for row in wanted}

    def request(self, item: _Item) -> dict[str, Any]:
        given, notes = item.request, self.notes.setdefault(item.name, [])
        headers, url = self._pairs(given.get("header")), self._url(given.get("url", ""), notes)
        body = given.get("body") or {}
        mode = None if body.get("disabled") else body.get("mode")
        content: Any = None
        if mode == "raw":
            content = self._filled(body.get("raw"), escape=str(body.get("raw")).lstrip().startswith(("{", "[")))
        elif mode in ("urlencoded", "formdata"):
            content = self._pairs(body.get(mode))
            headers |= {"Content-Type": "application/x-www-form-urlencoded"} if mode == "urlencoded" else {}
        elif mode == "graphql":
            variables = self._filled(body[mode].get("variables"), escape=True).strip() or "{}"
            content = f'{{"query": {json.dumps(body[mode].get("query", ""))}, "variables": {variables}}}'
        kind = (item.auth or {}).get("type", "noauth")
        rows = (item.auth or {}).get(kind) or {}
        auth = self._pairs([{"key": k, "value": v} for k, v in rows.items()] if isinstance(rows, dict) else rows)
        if kind in ("bearer", "oauth2"):
            token = auth.get("token") or auth.get("accessToken") or self._draft.secret("token", "")
            headers.setdefault("Authorization", f"Bearer {token}")
        elif kind == "apikey":
            name, key = auth.get("key", "X-API-Key"), auth.get("value", "")
            key = key if names_in(key) else self._draft.secret("api_key", key)
            if auth.get("in") == "query":
                url += f"{'&' if '?' in url else '?'}{name}={key}"
            else:
                headers[name] = key
        elif kind not in ("noauth", "basic"):
            notes.append(f"'{item.name}' signs in with {kind}, which was left out. Add its header by hand.")
        request = request_of(given.get("method", "GET"), url, headers, content)
        request |= {"basic_auth": f"{auth.get('username', '')}:{auth.get('password', '')}"} if kind == "basic" else {}
        files = [row for row in body.get("formdata") or () if mode == "formdata" and row.get("type") == "file"]
        for row in filter(_is_on, files):
            request["upload"] = {"field": _key(row)}
        return without_credentials(request, self._draft)

    def _url(self, url: Any, notes: list[str]) -> str:
        parts = url if isinstance(url, dict) else {"raw": url}
        raw = parts.get("raw")
        if not raw:
            host, path = _joined(parts.get("host", ""), "."), _joined(parts.get("path", ""), "/")
            query = "&".join(f"{name}={value}" for name, value in self._pairs(parts.get("query")).items())
            scheme = f"{parts['protocol']}://" if parts.get("protocol") else ""
            port = f":{parts['port']}" if parts.get("port") else ""
            raw = f"{scheme}{host}{port}/{path.lstrip('/')}?{query}".removesuffix("?")
        in_path = {_key(row): row.get("value") or f"{{{{{_key(row)}}}}}" for row in parts.get("variable", ())}
        text = self._filled(re.sub(r"(?<=/):([A-Za-z_]\w*)", lambda match: in_path.get(match[1], match[0]), raw))
        if base := re.match(rf"(?:\w+://)?{PLACEHOLDER.pattern}", text):
            notes.append(
                f"The collection has no value for {base[1]}, so the URL has unset.invalid. Put the host there."
            )
            return f"https://unset.invalid{text[base.end() :]}"
        return text if "://" in text else f"http://{text}"
