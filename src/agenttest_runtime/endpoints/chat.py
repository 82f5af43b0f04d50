"""A chat over HTTP with one request for each caller message."""

from typing import TYPE_CHECKING, Any

from agenttest_runtime.conversation.call import Turn
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.endpoints.answers import Answer, completion_of, documents_of, fetch, in_plain_words, pieces_of
from agenttest_runtime.endpoints.profile import Stream
from agenttest_runtime.endpoints.replies import JsonChat

if TYPE_CHECKING:
    from agenttest_runtime.connections.http import HttpSpec
    from agenttest_runtime.runs.job import Attempt


class HttpConnection(JsonChat):
    def __init__(self, spec: "HttpSpec", attempt: "Attempt") -> None:
        super().__init__(spec, attempt)
        self.spec = spec
        self.client = attempt.runtime.network.client()
        self.values = attempt.values()
        self._keys_apart = "keypad" in spec.named
        self._messages = 0

    async def begin(self) -> None:
        if self.spec.speaks_first:
            await self.exchange(self._said("", ""), None)

    async def respond(self, step: Step) -> None:
        keys = step.keypad or ""
        self._messages += 1
        self.history.append({"role": "user", "content": keys or step.text})
        await self.exchange(self._said(step.text if self._keys_apart else keys or step.text, keys), step)

    async def close(self) -> None:
        await super().close()
        await self.client.aclose()
        self.attempt.secrets = self.client.secrets

    def _said(self, message: str, keys: str) -> dict[str, Any]:
        return {"message": message, "keypad": keys, "history": self.history, "turn": self._messages}

    async def exchange(self, said: dict[str, Any], step: Step | None) -> None:
        request = self.client.build(self.spec, self.values | said)
        answer = await fetch(self.client, request, self.spec.timeout, self.spec.stream)
        self.left_at(answer.sent_at)
        self.take(answer)

    def take(self, answer: Answer) -> None:
        response = answer.response
        response.require_success()
        if answer.events is not None:
            self._take_stream(answer)
        elif self.spec.format == "text":
            self.read([], response.text)
        else:
            self.read([self._whole(response.json())] if response.content.strip() else [])

    def _whole(self, data: Any) -> Any:
        return in_plain_words(data) if self.spec.format == "openai" else data

    def _take_stream(self, answer: Answer) -> None:
        documents, settings = documents_of(answer), self.spec.stream or Stream()
        path = self.spec.reply
        if self.spec.format == "openai":
            documents, path = [completion_of(documents)], "$.choices[0].delta.content"
        pieces = pieces_of(answer.events or [], path, settings)
        if self.spec.format == "openai" and not any(piece for piece, _ in pieces):
            pieces = pieces_of(answer.events or [], "$.choices[0].delta.refusal", settings)
        if not pieces:
            self.read(documents)
            return
        text = pieces[-1][0] if settings.pieces == "replace" else "".join(piece for piece, _ in pieces)
        # Masked once it is whole, since a secret may be split over pieces.
        self.read(documents, answer.response.secrets.mask(text))
        if turn := self.last_said:
            _starts_at(turn, round((next((at for piece, at in pieces if piece.strip()), 0) - self.zero) * 1000))


def _starts_at(turn: Turn, first_piece_ms: int) -> None:
    """The caller's wait ends with the first words of a streamed reply."""
    if turn.wait_ms is not None and turn.start_ms is not None:
        turn.wait_ms = max(0, turn.wait_ms - (turn.start_ms - first_piece_ms))
    turn.start_ms = first_piece_ms
