"""A chat over HTTP with one request for each caller message."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agenttest_runtime.conversation.call import Turn
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.endpoints.answers import Answer, documents_of, fetch
from agenttest_runtime.endpoints.completions import completion_of, in_completion, in_plain_words
from agenttest_runtime.endpoints.json_text import mended
from agenttest_runtime.endpoints.pieces import Reading, names_with_content
from agenttest_runtime.endpoints.profile import Stream
from agenttest_runtime.endpoints.replies import JsonChat
from agenttest_runtime.errors import Fault, shorten

if TYPE_CHECKING:
    from agenttest_runtime.connections.http import HttpSpec
    from agenttest_runtime.runs.job import Attempt


class HttpConnection(JsonChat):
    def __init__(self, spec: HttpSpec, attempt: Attempt) -> None:
        super().__init__(spec, attempt)
        self.spec = spec
        self.client = attempt.runtime.network.client()
        self.values = attempt.values()
        self._keys_apart = "keypad" in spec.named
        self._messages = 0
        self._event_matched = False
        self._events_seen: dict[str, None] = {}
        if spec.format == "openai" and spec.tool_calls:
            self._tools_path = in_completion(spec.tool_calls)

    async def begin(self) -> None:
        if self.spec.speaks_first:
            await self.exchange(self._said("", ""), None)

    async def respond(self, step: Step) -> None:
        keys = step.keypad or ""
        self._messages += 1
        self.history.append({"role": "user", "content": keys or step.text})
        await self.exchange(self._said(step.text if self._keys_apart else keys or step.text, keys), step)

    async def finish(self) -> None:
        await super().finish()
        if self.spec.stream and self._events_seen and not self._event_matched:
            raise Fault(
                "test",
                f"No event was named '{self.spec.stream.event}'. The agent sent events named: "
                f"{shorten(', '.join(self._events_seen))}. Correct the connection's `stream.event`.",
            )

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
        spec, settings = self.spec, self.spec.stream or Stream()
        openai = spec.format == "openai"
        combine = (lambda chunks: [completion_of(chunks)]) if openai else list
        documents = documents_of(answer, combine)
        others = (spec.tool_calls, spec.ended, spec.disposition, spec.variables, spec.files, *spec.extract.values())
        paths = [path.removesuffix("[*]") for path in others if path and path.startswith("$")]
        reading = Reading("$.choices[0].delta.content" if openai else spec.reply, settings.event, spec.format, paths)
        pieces = reading.pieces(answer)
        if openai and not any(piece for piece, _ in pieces):
            pieces = replace(reading, path="$.choices[0].delta.refusal").pieces(answer)
        chosen = reading.chosen(answer)
        self._event_matched |= bool(chosen)
        self._events_seen |= dict.fromkeys(map(answer.response.secrets.mask, names_with_content(answer.events or ())))
        if not pieces:
            self.read(documents, replies=documents_of(replace(answer, events=chosen), combine) if chosen else [])
            return
        text = pieces[-1][0] if settings.pieces == "replace" else "".join(piece for piece, _ in pieces)
        # Mended and masked once it is whole, since a character or a secret may be split over pieces.
        self.read(documents, answer.response.secrets.mask(mended(text)))
        if turn := self.last_said:
            _starts_at(turn, round((next((at for piece, at in pieces if piece.strip()), 0) - self.zero) * 1000))


def _starts_at(turn: Turn, first_piece_ms: int) -> None:
    """The caller's wait ends with the first words of a streamed reply."""
    if turn.wait_ms is not None and turn.start_ms is not None:
        turn.wait_ms = max(0, turn.wait_ms - (turn.start_ms - first_piece_ms))
    turn.start_ms = first_piece_ms
