"""The viewer has no login, so it answers only the user's own browser, and only for its own pages."""

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agenttest_runtime.reports.pages.drawing import content_policy

_LOOPBACK = ("127.0.0.1", "localhost")


def _allowed(headers: Headers) -> bool:
    """Any port will do, since an SSH tunnel may change it. A name that merely resolves to loopback will not."""
    host = headers.get("host", "")
    name, _, port = host.partition(":")
    if name not in _LOOPBACK or (port and not port.isdecimal()):
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    followed_link = (headers.get("sec-fetch-mode"), headers.get("sec-fetch-dest")) == ("navigate", "document")
    return headers.get("sec-fetch-site", "none") in ("none", "same-origin") or followed_link


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._headers = [
            (b"content-security-policy", f"{content_policy()}; frame-ancestors 'none'".encode()),
            (b"x-content-type-options", b"nosniff"),
            (b"cross-origin-resource-policy", b"same-origin"),
            (b"referrer-policy", b"no-referrer"),
            (b"cache-control", b"no-store"),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *self._headers]
            await send(message)

        refusal = PlainTextResponse("The viewer answers only its own pages. Open it at http://127.0.0.1.", 403)
        await (self._app if _allowed(Headers(scope=scope)) else refusal)(scope, receive, with_headers)
