"""Requests to a vendor's API: it waits out rate limits and passing faults, and explains every refusal."""

import asyncio
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Literal

from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.errors import AgentTestError, Fault, NotAllowedError, NotFoundError, shorten

if TYPE_CHECKING:
    from agenttest_runtime.safety.network import Client, Response

TRIES = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 60
TIMEOUT = 60
MAX_REPLY_BYTES = 200_000_000


class Api:
    """`headers` may hold `{{secret.NAME}}`. Only for requests that change nothing, since any may be repeated."""

    def __init__(self, client: "Client", vendor: str, base_url: str, headers: dict[str, str]) -> None:
        self.vendor = vendor
        self._client, self._base_url, self._headers = client, base_url.rstrip("/"), headers

    async def get(self, path: str, params: Mapping[str, Any] | None = None) -> "Response":
        """`path` follows the base URL. Quote whatever part of it a user gave."""
        return await self._send("GET", path, params={k: v for k, v in (params or {}).items() if v is not None})

    async def post(self, path: str, body: Any) -> "Response":
        return await self._send("POST", path, json=body)

    async def _send(self, method: Literal["GET", "POST"], path: str, **options: Any) -> "Response":
        if not self._base_url.lower().startswith(("http://", "https://")):
            raise AgentTestError(f"'{shorten(self._base_url, 60)}' is not {self.vendor}'s URL. Start it with https://.")
        spec = HttpRequest.model_construct(method=method, url=self._base_url + path, headers=self._headers)
        tried = 0
        while True:
            tried += 1
            wait = FIRST_WAIT * 2 ** (tried - 1) * random.uniform(0.75, 1)
            try:
                async with self._client.stream(self._client.build(spec, {}, **options), TIMEOUT) as reply:
                    response = await self._client.read(reply, MAX_REPLY_BYTES)
            except Fault as fault:
                if tried > 1:
                    cause = str(fault).rpartition(". ")[0]
                    raise Fault("line", f"{cause}. Check the network and {self.vendor}'s URL.") from None
            else:
                if response.status < 300:
                    return response
                asked = _asked_wait(response)
                passing = response.status in (408, 429) or response.status >= 500
                limited = response.status == 403 and asked is not None
                if not (passing or limited) or tried == TRIES or (asked or 0) > LONGEST_WAIT:
                    raise self._refusal(response, asked)
                wait = max(asked or 0, 0) if asked is not None else wait
            await asyncio.sleep(wait)

    def _refusal(self, response: "Response", wait: float | None) -> AgentTestError:
        said = f' ("{shorten(response.text, 160)}")' if response.text.strip() else ""
        answer = f"{self.vendor} answered HTTP {response.status}{said}"
        if response.status == 429 or (response.status == 403 and (wait is not None or "LIMIT_EXCEEDED" in said)):
            when = f"in {wait:.0f} s" if wait and wait >= 1 else "later"
            return Fault("line", f"{answer}: its rate limit is used up. Try again {when}.")
        if response.status in (401, 403):
            return NotAllowedError(f"{answer}. Check that the key is current and may read this.")
        if response.status == 404:
            return NotFoundError(f"{answer} for {response.where}. Check the id, and that the key may see it.")
        if response.status >= 500 or response.status == 408:
            return Fault("line", f"{answer} {TRIES} times. Try again later.")
        return AgentTestError(f"{answer} for {response.where}. Correct what it names.")


def _asked_wait(response: "Response") -> float | None:
    """The seconds that the vendor asks us to wait."""
    headers = response.headers
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return float(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    if response.status == 429 or headers.get("x-ratelimit-remaining") == "0":
        with suppress(KeyError, ValueError):
            reset = float(headers["x-ratelimit-reset"])
            return reset - time.time() if reset > 1e9 else reset
    return None
