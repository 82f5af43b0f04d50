"""A chat over HTTP with a full profile: a login, a session, kept values, retries and files."""

import asyncio
from typing import TYPE_CHECKING, Any

import httpx2

from agenttest_runtime.conversation.call import Attachment, Turn
from agenttest_runtime.conversation.events import Event
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.endpoints import files
from agenttest_runtime.endpoints.answers import Answer, documents_of
from agenttest_runtime.endpoints.chat import HttpConnection
from agenttest_runtime.endpoints.login import Grant, Login
from agenttest_runtime.endpoints.replies import flat
from agenttest_runtime.endpoints.sending import Log, Sender, credentials_in, find_values, require_values
from agenttest_runtime.errors import Fault
from agenttest_runtime.jsonpath import find
from agenttest_runtime.templates import as_text, render_json

if TYPE_CHECKING:
    from agenttest_runtime.connections.http import HttpSpec
    from agenttest_runtime.runs.job import Attempt

_NOT_COPIED = (b"content-", b"accept", b"cookie", b"transfer-")


class ProfileConnection(HttpConnection):
    """With a `log`, it keeps every exchange."""

    def __init__(self, spec: HttpSpec, attempt: Attempt, log: Log | None = None) -> None:
        super().__init__(spec, attempt)
        self._sender = Sender(self.client, spec.retry, log)
        self._login: Login | None = None
        self._grant: Grant | None = None
        self._downloaded: list[Attachment] = []
        self._downloads = 0

    async def begin(self) -> None:
        spec = self.spec
        for name, template in spec.values.items():
            self.values[name] = render_json(template, self.values)
        for name in spec.extract:
            self.values.setdefault(name, None)
        # What a secret was traded for is as good as the secret, so it goes only where the secret may.
        self.client.standing_secrets.update(spec.setup_secrets)
        if spec.login:
            self._login = await Login.shared(spec, dict(self.values), self.attempt.scope)
        for step in spec.session:
            answer = await self._send("session", step, {})
            self._keep(answer, require_values("session", answer, step.extract, self.client), step.extract)
            for greeting in flat(find(step.greeting, answer.response.json())) if step.greeting else ():
                self.say(as_text(greeting or ""))
        await super().begin()

    def emit(self, event: Event) -> None:
        if isinstance(event, Turn) and event.speaker == "agent":
            event.files, self._downloaded = self._downloaded, []
        super().emit(event)

    async def exchange(self, said: dict[str, Any], step: Step | None) -> None:
        spec = self.spec
        more, uploads = await self._upload(step.files if step else [])
        answer = await self._send("chat", spec, said | more, uploads)
        self.left_at(answer.sent_at)
        answer.response.require_success()
        self._keep(answer, find_values(answer, spec.extract, self.client), spec.extract)
        if spec.files and answer.response.headers.get("content-disposition", "").lower().startswith("attachment"):
            await self._save(files.file_in(answer.response))
        else:
            if spec.files:
                await self._download(answer, spec.files)
            self.take(answer)
        if self._downloaded:
            self.emit(Turn(speaker="agent", text="", start_ms=self.now_ms(), end_ms=self.now_ms()))

    def _keep(self, answer: Answer, found: dict[str, Any], sources: dict[str, str]) -> None:
        self.values |= found
        for name, value in credentials_in(found, sources, self.spec.headers).items():
            self.client.hide(value, name)
        answer.response.secrets = self.client.secrets

    async def _send(self, phase: str, spec: HttpRequest, said: dict[str, Any], uploads: Any = None) -> Answer:
        """A request that was refused for its login never reached the agent, so it is made again with a new one."""
        refused = None
        while True:
            if self._login:
                self._use(await self._login.grant(self._sender.log, refused))
            request = self.client.build(spec, self.values | said, **({"uploads": uploads} if uploads else {}))
            self.attempt.secrets = self.client.secrets  # a talk is shown before it closes
            answer = await self._sender.send(
                phase, request, spec.timeout, self.spec.stream if phase == "chat" else None
            )
            if refused or not self._login or answer.response.status not in self.spec.renew_on:
                return answer
            refused = self._grant

    def _use(self, grant: Grant) -> None:
        if grant is not self._grant:
            self._grant = grant
            self.values |= grant.values
            for cookie in grant.cookies:
                self.client.http.cookies.jar.set_cookie(cookie)
            for name, value in grant.credentials.items():
                self.client.hide(value, name)

    async def _upload(self, names: list[str]) -> tuple[dict[str, Any], list[Any]]:
        """The placeholders that the step's files fill, and the parts that they add to the chat request."""
        workspace, upload = self.attempt.runtime.workspace, self.spec.upload
        paths = [files.upload_path(workspace, self.attempt.case.agent_name, name) for name in names]
        sent = [await asyncio.to_thread(files.read_upload, path) for path in paths]
        if sent and self._asking:
            secrets = self.client.secrets
            self._asking.files = [
                f.attachment(workspace.relative(p), secrets) for f, p in zip(sent, paths, strict=True)
            ]
        if upload is None:
            return {"files": [file.inline() for file in sent]}, []
        parts = [(upload.field, (file.name, file.content, file.media_type)) for file in sent]
        if upload.request is None:
            return {}, parts
        ids: list[Any] = []
        sources = {"id": upload.id} if upload.id else {}
        for part in parts:
            answer = await self._send("upload", upload.request, {}, [part])
            ids += require_values("upload", answer, sources, self.client).values()
        return {"file_ids": ids}, []

    async def _download(self, answer: Answer, path: str) -> None:
        started = self.now_ms()
        whole = answer.events is None and answer.response.content.strip()
        documents = [answer.response.json(masked=False)] if whole else documents_of(answer)
        entries = [entry for data in documents for entry in flat(find(path, data)) if entry]
        if len(entries) > files.MAX_DOWNLOADS:
            raise Fault(
                "agent", f"One reply had {len(entries)} files; the limit is {files.MAX_DOWNLOADS}. Narrow `files`."
            )
        for entry in entries:
            file = files.described(entry)
            await self._save(file if isinstance(file, files.File) else await self._follow(answer, *file))
        if self._asked_ms is not None and self._asked_ms >= 0 and whole:
            self._asked_ms += self.now_ms() - started

    async def _follow(self, answer: Answer, link: str, name: str | None) -> files.File:
        """Our headers and cookies go with a link only to the chat's own origin."""
        chat = answer.request.url
        try:
            url = chat.join(link)
        except httpx2.InvalidURL:
            raise Fault("agent", "The link to a file in the reply is not a URL. See what `files` points at.") from None
        ours = (url.scheme, url.netloc) == (chat.scheme, chat.netloc)
        client = self.client if ours else self.attempt.runtime.network.client()
        headers = [(k, v) for k, v in answer.request.headers.raw if ours and not k.lower().startswith(_NOT_COPIED)]
        extensions = {"secrets": answer.request.extensions["secrets"] if ours else []}
        try:
            request = client.http.build_request("GET", url, headers=headers, extensions=extensions)
            response = (await Sender(client, self.spec.retry).send("download", request, self.spec.timeout)).response
        finally:
            if not ours:
                await client.aclose()
        if response.status >= 300:
            raise Fault("agent", f"The reply's file at {response.where} gave HTTP {response.status}. See its logs.")
        return files.file_in(response, name)

    async def _save(self, file: files.File) -> None:
        self._downloads += 1
        place = self.attempt.runtime.workspace, self.call.id, self._downloads
        self._downloaded.append(await asyncio.to_thread(files.keep, file, *place, self.client.secrets))
