"""An `http` connection from another tool's file, and as one."""

import json
import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic_core import from_json

from agenttest_runtime.connections.http import HttpSpec
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.endpoints.curl import from_curl, to_curl
from agenttest_runtime.endpoints.drafting import Draft, without_credentials
from agenttest_runtime.endpoints.postman import SETTINGS, from_postman
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.templates import as_text
from agenttest_runtime.text.files import advice_on, unfenced

MAX_BYTES = 20_000_000
_IN_POSTMAN = {"type", "method", "url", "headers", "body", "encoding", "basic_auth", "login", "session"}


def read_endpoint(paths: list[Path], curl: str | None, chosen: str | None) -> tuple[dict[str, Any], list[str]]:
    """The connection, and what its user must still do."""
    texts = [(path.name, _read(path)) for path in paths] + ([("curl", curl)] if curl else [])
    documents = [_parsed(name, text) for name, text in texts]
    environments = [each for each in documents if isinstance(each, dict) and isinstance(each.get("values"), list)]
    sources = [each for each in documents if each not in environments]
    if len(sources) != 1:
        raise DefinitionError("Give one Postman collection, with its environment if it has one, or one cURL command.")
    try:
        draft = _draft(sources[0], {"values": [row for each in environments for row in each["values"]]}, chosen)
    except AttributeError, KeyError, TypeError, RecursionError:
        raise DefinitionError(
            f"{texts[0][0]} is not laid out as a collection. Export it again as Collection v2.1."
        ) from None
    spec = validate(HttpSpec, {"type": "http", **draft.connection}, texts[0][0])
    hosts = list(dict.fromkeys(urlsplit(request.url).hostname for _, request in _requests(spec)))
    used = {name.removeprefix("secret.") for _, request in _requests(spec) for name in request.placeholders}
    for name in sorted(used & draft.secrets.keys()):
        draft.notes.append(
            f"Set AGENTTEST_SECRET_{name}, and add {name} = {json.dumps(hosts)} under [secrets] in agenttest.toml."
        )
    return {"type": "http"} | spec.dump(), draft.notes


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DefinitionError(f"{path.name} is over {MAX_BYTES:,} bytes. Export only the folder with the chat.")
        return unfenced(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise DefinitionError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise DefinitionError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def _parsed(name: str, text: str) -> Any:
    if not text.strip():
        raise DefinitionError(f"{name} is empty. Export it again.")
    if not text.lstrip().startswith(("{", "[", "//", "/*")):
        return "\n".join(line for line in text.split("\n") if not line.startswith("#"))
    try:
        return from_json(text)
    except ValueError as error:
        raise DefinitionError(
            f"{name} is not valid JSON: {error}. {advice_on(text, error, 'Export it again')}."
        ) from None


def _draft(source: Any, environment: dict[str, Any], chosen: str | None) -> Draft:
    if isinstance(source, str):
        return from_curl(source)
    if "requests" in source:
        raise DefinitionError("This is a Postman v1 collection. Export it again as Collection v2.1.")
    return (
        _from_json(source) if "url" in source else from_postman(source.get("collection", source), environment, chosen)
    )


def _from_json(source: dict[str, Any]) -> Draft:
    draft = Draft()
    draft.connection = without_credentials(source, draft)
    for phase in ("login", "session"):
        if steps := source.get(phase):
            listed = steps if isinstance(steps, list) else [steps]
            draft.connection[phase] = [without_credentials(step, draft) for step in listed]
    return draft


def _requests(spec: HttpSpec) -> list[tuple[str, HttpRequest]]:
    return [*(("login", step) for step in spec.login), *(("session", step) for step in spec.session), ("chat", spec)]


def exported(spec: HttpSpec, name: str, form: Literal["postman", "curl", "json"]) -> str:
    """Secrets are named, and never given."""
    if form == "curl":
        return "\n\n".join(f"# {phase}\n{to_curl(request)}" for phase, request in _requests(spec)) + "\n"
    data = spec.dump()
    if form == "postman":
        names = sorted({name for _, request in _requests(spec) for name in request.placeholders if name[0] != "$"})
        samples = {"message": "Hello", "conversation_id": "trial", **spec.values}
        data = {
            "info": {"name": name, "schema": "https://schema.getpostman.com/json/collection/v2.1.0/collection.json"},
            "item": [_item(phase, request) for phase, request in _requests(spec)],
            "variable": [{"key": key, "value": as_text(samples.get(key, ""))} for key in names],
        }
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def _item(phase: str, spec: HttpRequest) -> dict[str, Any]:
    headers = [{"key": name, "value": value} for name, value in spec.headers.items()]
    request: dict[str, Any] = {"method": spec.method, "url": spec.url, "header": headers}
    if spec.body is not None and spec.method != "GET":
        if spec.encoding in ("form", "multipart"):
            mode = "urlencoded" if spec.encoding == "form" else "formdata"
            request["body"] = {"mode": mode, mode: [{"key": k, "value": as_text(v)} for k, v in spec.body.items()]}
        else:
            is_json = spec.encoding == "json"
            raw = json.dumps(spec.body, indent=2, ensure_ascii=False) if is_json else as_text(spec.body)
            request["body"] = {"mode": "raw", "raw": raw, "options": {"raw": {"language": spec.encoding}}}
    if spec.basic_auth:
        user, _, password = spec.basic_auth.partition(":")
        request["auth"] = {
            "type": "basic",
            "basic": [{"key": "username", "value": user}, {"key": "password", "value": password}],
        }
    script = [_keeping(name, source) for name, source in getattr(spec, "extract", {}).items()]
    settings = {key: value for key, value in spec.dump().items() if key not in _IN_POSTMAN}
    return {
        "name": phase.title(),
        "request": request,
        **({"event": [{"listen": "test", "script": {"type": "text/javascript", "exec": script}}]} if script else {}),
        SETTINGS: settings | ({} if phase == "chat" else {"phase": phase}),
    }


def _keeping(name: str, source: str) -> str:
    kind, _, key = source.partition(":")
    places = {"header": "pm.response.headers", "cookie": "pm.cookies"}
    if kind in places:
        code = f"{places[kind]}.get({json.dumps(key.strip())})"
    elif re.fullmatch(r"\$(\.[A-Za-z_]\w*|\[\d+\])*", source):
        code = f"pm.response.json(){source[1:]}"
    else:
        return f"// Set {name} from {json.dumps(source)}"
    return f"pm.collectionVariables.set({json.dumps(name)}, {code});"
