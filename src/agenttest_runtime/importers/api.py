"""Requests to a vendor's API: it waits out rate limits and passing faults, and explains every refusal."""

import asyncio
import random
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote, urlsplit

from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.errors import AgentTestError, Fault, NotAllowedError, NotFoundError, shorten
from agenttest_runtime.importers.refusals import RateLimited, asked_wait, complaint, is_rate_limit

if TYPE_CHECKING:
    from agenttest_runtime.safety.network import Client, Response

TRIES = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 60
TIMEOUT = 60
MAX_REPLY_BYTES = 200_000_000
MISSING: tuple[int, ...] = (404, 410)


class Api:
    """`headers` may hold `{{secret.NAME}}`. Only for requests that change nothing, since any may be repeated.

    `missing` are the statuses with which the vendor says that there is no such thing.
    """

    def __init__(
        self, client: Client, vendor: str, base_url: str, headers: dict[str, str], missing: tuple[int, ...] = MISSING
    ) -> None:
        self.vendor = vendor
        self._client, self._base_url, self._headers, self._missing = client, base_url.rstrip("/"), headers, missing

    async def get(self, path: str, params: Mapping[str, Any] | None = None) -> Response:
        """`path` follows the base URL. Quote whatever part of it a user gave."""
        return await self._send("GET", path, params={k: v for k, v in (params or {}).items() if v is not None})

    async def follow(self, link: str | None, followed: set[object]) -> Response:
        """The next page of a listing. The link's host is ignored, so a reply cannot send us anywhere else."""
        url = urlsplit(onward(link, followed, self.vendor))
        path = url.path.removeprefix(urlsplit(self._base_url).path).lstrip("/")
        place = f"/{path}?{url.query}" if url.query else f"/{path}"
        return await self._send("GET", quote(place, safe="%/?&=+,:;@"))  # quoted, braces are no placeholder

    async def post(self, path: str, body: Any) -> Response:
        return await self._send("POST", path, json=body)

    async def _send(self, method: Literal["GET", "POST"], path: str, **options: Any) -> Response:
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
                asked = asked_wait(response, tried)
                passing = response.status in (408, 429) or response.status >= 500
                limited = response.status == 403 and asked is not None
                if not (passing or limited) or tried == TRIES or (asked or 0) > LONGEST_WAIT:
                    raise self._refusal(response, asked, tried)
                wait = max(wait, asked or 0)  # by our clock, the time to wait for may have passed already
            await asyncio.sleep(wait)

    def _refusal(self, response: Response, wait: float | None, tried: int) -> AgentTestError:
        said = f' ("{words}")' if (words := complaint(response)) else ""
        answer = f"{self.vendor} answered HTTP {response.status}{said}"
        when = f"in {wait:.0f} s" if wait and wait >= 1 else "later"
        if is_rate_limit(response):
            return RateLimited("line", f"{answer}: its rate limit is used up. Try again {when}.")
        if response.status in (401, 403):
            return NotAllowedError(f"{answer}. Check that the key is current and may read this.")
        if response.status in self._missing:
            return NotFoundError(f"{answer} for {response.where}. Check the id, and that the key may see it.")
        if response.status >= 500 or response.status == 408:
            return Fault("line", f"{answer}{f' {tried} times' if tried > 1 else ''}. Try again {when}.")
        return AgentTestError(f"{answer} for {response.where}. Correct what it names.")


def onward(cursor: Any, seen: set[Any], vendor: str) -> Any:
    """A listing's next cursor, provided that it leads somewhere new."""
    if not cursor or cursor in seen:
        raise AgentTestError(f"{vendor} has more to list but gave no new cursor. Try again later.")
    seen.add(cursor)
    return cursor
