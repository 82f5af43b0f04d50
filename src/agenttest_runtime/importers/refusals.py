"""Reading a vendor's refusal: what it says, and how long it asks us to wait."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

from agenttest_runtime.errors import Fault, shorten

if TYPE_CHECKING:
    from agenttest_runtime.safety.network import Response

SECONDARY_WAIT = 60
_MACHINERY = {"documentation_url", "url", "request_id", "status", "type", "resource", "input", "ctx"}


class RateLimited(Fault):
    """The vendor takes no more requests for now."""


def is_rate_limit(response: Response) -> bool:
    """GitHub and Salesforce also give their limits as HTTP 403."""
    if response.status != 403:
        return response.status == 429
    return asked_wait(response) is not None or "REQUEST_LIMIT_EXCEEDED" in response.text


def asked_wait(response: Response, tried: int = 1) -> float | None:
    """The seconds that the vendor asks us to wait, after refusing a request `tried` times."""
    headers = response.headers
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return float(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    # GitHub sends the time of its hourly reset with every answer. It matters only when nothing remains.
    if headers.get("x-ratelimit-remaining", "0" if response.status == 429 else "") == "0":
        with suppress(KeyError, ValueError):
            reset = float(headers["x-ratelimit-reset"])
            return reset - time.time() if reset > 1e9 else reset
        with suppress(KeyError, ValueError):  # Atlassian's form
            return datetime.fromisoformat(headers["x-ratelimit-reset"]).timestamp() - time.time()
    if "secondary rate limit" in response.text.lower():
        return SECONDARY_WAIT * 2.0 ** (tried - 1)
    return None


def complaint(response: Response) -> str:
    """The words of an error, out of whichever JSON the vendor wraps them in."""
    try:
        words = "; ".join(dict.fromkeys(_texts(response.json())))
    except Fault:
        words = ""
    return shorten(words or response.text, 300)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key not in _MACHINERY]
    if isinstance(value, list):
        for inner in value:
            yield from _texts(inner)
    elif isinstance(value, str) and value:
        yield value
