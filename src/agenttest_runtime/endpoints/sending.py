"""A profile's requests: retries, and the values that are kept from their answers."""

import asyncio
from dataclasses import dataclass
from typing import Any

import httpx2

from agenttest_runtime import jsonpath
from agenttest_runtime.endpoints.answers import Answer, documents_of, fetch
from agenttest_runtime.endpoints.credentials import names_a_credential
from agenttest_runtime.endpoints.json_text import mended
from agenttest_runtime.endpoints.profile import Retry, Stream
from agenttest_runtime.errors import Fault
from agenttest_runtime.safety.network import Client, NotSent
from agenttest_runtime.templates import names_in

LONGEST_WAIT = 60.0

Log = list[tuple[str, Answer]]
"""Each exchange, with the name of its phase."""


@dataclass
class Sender:
    client: Client
    retry: Retry | None
    log: Log | None = None

    async def send(self, phase: str, request: httpx2.Request, timeout: float, stream: Stream | None = None) -> Answer:
        """Every try is the very same request, so an idempotency key in it stays the same."""
        retry = self.retry or Retry(times=0)
        repeatable = phase != "chat" or retry.resend
        await request.aread()
        tries = 0
        while True:
            pause, last = retry.wait * 2**tries, tries == retry.times
            try:
                answer = await fetch(self.client, request, timeout, stream)
            except Fault as fault:
                if last or not (repeatable or isinstance(fault, NotSent)):
                    raise
            else:
                if self.log is not None:
                    self.log.append((phase, answer))
                if last or not repeatable or answer.response.status not in retry.statuses:
                    return answer
                asked = answer.response.headers.get("retry-after", "")
                pause = int(asked) if asked.isascii() and asked.isdecimal() and len(asked) < 9 else pause
            await asyncio.sleep(min(pause, LONGEST_WAIT))
            tries += 1


def find_values(answer: Answer, sources: dict[str, str], client: Client) -> dict[str, Any]:
    """What each source finds in an answer, unmasked. In a stream, the last event that has it stands."""
    response, found = answer.response, {}
    for name, source in sources.items():
        kind, _, key = source.partition(":")
        matches: list[Any]
        if kind == "header":
            matches = response.headers.get_list(key.strip())
        elif kind == "cookie":
            matches = [cookie.value for cookie in client.http.cookies.jar if cookie.name == key.strip()]
        else:
            matches = [match for data in reversed(_unmasked(answer)) for match in jsonpath.find(source, data)]
        if values := [match for match in matches if match not in (None, "")]:
            found[name] = values[0]
    return found


def _unmasked(answer: Answer) -> list[Any]:
    if answer.events is not None:
        return [mended(event.parsed) for event in answer.events]
    try:
        return [answer.response.json(masked=False)]
    except Fault:
        return []


def require_values(phase: str, answer: Answer, sources: dict[str, str], client: Client) -> dict[str, Any]:
    """The answer is never quoted, since the credential that we could not find is somewhere in it."""
    answer.response.require_success()
    documents_of(answer)
    found = find_values(answer, sources, client)
    for name in sources.keys() - found.keys():
        keys = ", ".join(key for data in _unmasked(answer)[:1] if isinstance(data, dict) for key in list(data)[:12])
        raise Fault(
            "test",
            f"The {phase} at {answer.response.where} gave nothing for {name} at {sources[name]}"
            f"{f' (its answer has {keys})' if keys else ''}. Correct that path; check_setup shows the exchange.",
        )
    return found


def credentials_in(values: dict[str, Any], sources: dict[str, str], headers: dict[str, str]) -> dict[str, str]:
    """The values that are named as credentials, come from a place that is, or fill a header that is."""
    in_headers = " ".join(value for name, value in headers.items() if names_a_credential(name))
    return {
        name: value
        for name, value in values.items()
        if isinstance(value, str)
        and (names_a_credential(name) or names_a_credential(sources.get(name, "")) or name in names_in(in_headers))
    }
