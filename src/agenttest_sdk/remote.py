"""Carrying out operations on a server that `agenttest mcp --http` started."""

import asyncio
import glob
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from agenttest_runtime import errors
from agenttest_runtime.analysis.files import transcripts_beside
from agenttest_runtime.errors import AgentTestError, DefinitionError, NotFoundError, shorten
from agenttest_runtime.folders import expanded, files_under
from agenttest_sdk.operation import Operation

FILE_ARGUMENTS = ("path", "paths")
MAX_UPLOAD_BYTES = 2_000_000_000


def require_uploadable(name: str, size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise DefinitionError(f"{name} is over {MAX_UPLOAD_BYTES:,} bytes. Split it.")


class Remote:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = url.rstrip("/").removesuffix("/mcp")
        token = (token or os.environ.get("AGENTTEST_TOKEN", "")).strip()
        if not token.isascii():
            raise DefinitionError("The token holds a character outside ASCII, perhaps an invisible one. Copy it again.")
        headers = {"authorization": f"Bearer {token}"} if token else {}
        self._http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(None, connect=10))

    async def run(self, operation: Operation[..., Any], arguments: dict[str, Any]) -> Any:
        sent = operation.checked(arguments).model_dump(mode="json", exclude_unset=True)
        for name in FILE_ARGUMENTS:
            if isinstance(given := sent.get(name), list):
                sent[name] = [await self._upload(each) for each in given]
            elif given:
                sent[name] = await self._upload(given)
        answer = await self._request("POST", f"operations/{operation.name}", json=sent)
        return operation.hints["return"].model_validate_json(answer.content)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _upload(self, given: str) -> str:
        """Send a folder, or a file with its transcripts and those that share its stem. Gives the path there."""
        path, batch = expanded(given).resolve(), os.urandom(12).hex()
        if not path.exists():
            raise NotFoundError(f"There is no file {given} on this machine. Check the path.")
        beside = [file for file in path.parent.glob(f"{glob.escape(path.stem)}.*") if file.stem == path.stem]
        for file in sorted(files_under(path) if path.is_dir() else {path, *beside, *transcripts_beside(path)}):
            relative = file.relative_to(path.parent)
            if file.is_file():
                require_uploadable(file.name, file.stat().st_size)
                await self._request("PUT", f"uploads/{batch}/{quote(relative.as_posix())}", content=_chunks(file))
        return f".agenttest/uploads/{batch}/{path.name}"

    async def _request(self, method: str, route: str, **options: Any) -> httpx2.Response:
        try:
            response = await self._http.request(method, f"{self._url}/api/{route}", **options)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            detail = shorten(str(error) or type(error).__name__, 100)
            raise AgentTestError(f"Could not reach {self._url} ({detail}). Check the URL and the server.") from None
        if response.status_code == 200:
            return response
        kind = getattr(errors, response.headers.get("agenttest-error", ""), None)
        if isinstance(kind, type) and issubclass(kind, AgentTestError) and kind is not errors.Fault:
            raise kind(response.json()["error"])
        raise AgentTestError(
            f'{self._url} answered HTTP {response.status_code}: "{shorten(response.text)}". Check the URL.'
        )


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, 1 << 20):
            yield chunk
