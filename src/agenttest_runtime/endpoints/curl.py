"""cURL commands, read and written. None is ever run."""

import json
import re
import shlex
from typing import Any
from urllib.parse import quote, urlencode

from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.endpoints.drafting import Draft, as_chat, request_of, without_credentials
from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.templates import as_text

_DATA = ("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--json", "--data-urlencode")
_HEADERS = {"-b": "Cookie", "--cookie": "Cookie", "-e": "Referer", "--referer": "Referer"}
_WITH_VALUE = {
    *_DATA, *_HEADERS, "-X", "--request", "-H", "--header", "-u", "--user", "-F", "--form", "--form-string", "--url",
    "--oauth2-bearer", "-A", "--user-agent", "-o", "--output", "-m", "--max-time", "--connect-timeout", "-w",
    "--write-out", "-x", "--proxy", "--retry", "-c", "--cookie-jar", "--cacert", "--cert", "--key", "--resolve",
}  # fmt: skip
# A browser's "Copy as cURL" writes $'...' when the text has a quote or a line break.
_QUOTED = re.compile(r"""\$'((?:[^'\\]|\\.)*)'|'[^']*'|"(?:[^"\\]|\\.)*"|[\\^`][ \t]*\n|\\.""", re.DOTALL)
_SHELL_VARIABLE = re.compile(r"\$\{?([A-Z][A-Z0-9_]+)\}?")


def _words(command: str) -> list[str]:
    def plain(match: re.Match[str]) -> str:
        if match[1] is not None:
            return shlex.quote(match[1].encode("latin-1", "backslashreplace").decode("unicode_escape"))
        return " " if match[0].endswith("\n") else match[0]

    try:
        words = shlex.split(_QUOTED.sub(plain, command.replace("\r\n", "\n").strip().removeprefix("$ ")))
    except ValueError:
        raise DefinitionError("The cURL command has a quote that is never closed. Copy the whole command.") from None
    if not words or words[0].lower() not in ("curl", "curl.exe"):
        raise DefinitionError("This is not a cURL command or a collection. It must start with curl or {.")
    return words[1 : words.index("|") if "|" in words else None]


def _options(words: list[str]) -> list[tuple[str, str]]:
    options, rest = [], iter(words)
    for word in rest:
        if not word.startswith("-"):
            options.append(("--url", word))
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            options.append((name, value if equals or name not in _WITH_VALUE else next(rest, "")))
        else:  # short options run together, as in -sSXPOST
            for at, letter in enumerate(word[1:], 2):
                takes_value = f"-{letter}" in _WITH_VALUE
                options.append((f"-{letter}", (word[at:] or next(rest, "")) if takes_value else ""))
                if takes_value:
                    break
    return options


def from_curl(command: str) -> Draft:
    options, draft = _options(_words(command)), Draft()

    def given(*names: str) -> list[str]:
        return [value for name, value in options if name in names]

    urls = given("--url")
    if not (url := next((each for each in urls if "://" in each), urls[0] if urls else None)):
        raise DefinitionError("The cURL command has no URL. Copy the whole command.")
    if "curl" in urls:
        raise DefinitionError("There are several cURL commands. Import only the one that sends a message.")
    if "://" not in url:
        url = f"http://{url}"
    lines = [line.partition(":") for line in given("-H", "--header")]
    headers = {name.strip(): value.strip() for name, _, value in lines if value.strip()}
    headers |= {_HEADERS[name]: value for name, value in options if name in _HEADERS}
    for token in given("--oauth2-bearer"):
        headers["Authorization"] = f"Bearer {token}"
    for name, value in headers.items():
        headers[name] = _SHELL_VARIABLE.sub(lambda match: draft.secret(match[1], match[0]), value)
    parts = [
        "{}={}".format(value.partition("=")[0], quote(value.partition("=")[2])) if name == "--data-urlencode" else value
        for name, value in options
        if name in _DATA
    ]
    if from_file := next((part for part in parts if part.startswith("@")), None):
        raise DefinitionError(f"The body is in a file ({shorten(from_file, 40)}). Put its content in the command.")
    fields = dict(field.partition("=")[::2] for field in given("-F", "--form", "--form-string"))
    uploads = [name for name, value in fields.items() if value.startswith("@")]
    body: Any = {name: value.strip('"') for name, value in fields.items() if name not in uploads} or "&".join(parts)
    if given("-G", "--get") and parts:
        url, body = f"{url}{'&' if '?' in url else '?'}{body}", None
    request = request_of((given("-X", "--request") or ["POST" if body else "GET"])[-1], url, headers, body)
    for user in given("-u", "--user"):
        request["basic_auth"] = user
    if uploads:
        request["upload"] = {"field": uploads[0]}
    if given("-k", "--insecure"):
        draft.notes.append("Certificates are always checked. For a private authority, set SSL_CERT_FILE.")
    draft.connection = as_chat(without_credentials(request, draft), draft, set())
    return draft


def to_curl(request: HttpRequest) -> str:
    """Placeholders and secrets stay as they are written."""
    options = [("-X", request.method), *(("-H", f"{name}: {value}") for name, value in request.headers.items())]
    options += [("-u", request.basic_auth)] if request.basic_auth else []
    body = None if request.method == "GET" else request.body
    if body is not None and request.encoding == "multipart":
        options += [("--form-string", f"{name}={as_text(value)}") for name, value in body.items()]
    elif body is not None and request.encoding == "form":
        options.append(("--data-raw", urlencode({name: as_text(value) for name, value in body.items()}, safe="{}$")))
    elif body is not None:
        is_json = request.encoding == "json"
        if not any(name.lower() == "content-type" for name in request.headers):
            options.append(("-H", f"Content-Type: {'application/json' if is_json else 'text/plain'}"))
        options.append(("--data-raw", json.dumps(body, ensure_ascii=False) if is_json else as_text(body)))
    return " \\\n  ".join([f"curl -g {shlex.quote(request.url)}", *(shlex.join(option) for option in options)])
