"""Any server that speaks OpenAI's chat completions: OpenAI itself, Ollama, vLLM, llama.cpp."""

import base64
from collections import defaultdict
from typing import Any

import httpx2
from pydantic_core import from_json

from agenttest_runtime.errors import ModelError, shorten
from agenttest_runtime.llm.base import Message, Provider, Reply, Request, ToolUse, TransientError, status_error
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.safety.network import MAX_RESPONSE_BYTES, ssl_context
from agenttest_runtime.templates import as_text

OPENAI_URL = "https://api.openai.com/v1"
_FIXED_TEMPERATURE = ("o1", "o3", "o4", "gpt-5")


class OpenAIProvider(Provider):
    def __init__(self, base_url: str, key: str | None, key_name: str) -> None:
        self._url = base_url.rstrip("/") + "/chat/completions"
        self._where = str(httpx2.URL(self._url).copy_with(userinfo=b""))
        self._key_name = key_name
        self._refused: dict[str, set[str]] = defaultdict(set)
        self._client = httpx2.AsyncClient(
            verify=ssl_context(httpx2.URL(self._url).scheme == "https"),
            timeout=None,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
            headers={"authorization": f"Bearer {key.strip()}"} if key else {},
        )

    async def complete(self, model: str, request: Request) -> Reply:
        body = self._body(model, request)
        response, text = await self._post(body)
        if response.status_code in (400, 422):
            # Servers differ in the optional parameters that they take, and say so only by refusing one.
            for name in body.keys() & {"temperature", "max_tokens", "response_format"}:
                if name in text:
                    self._refused[model].add(name)
                    return await self.complete(model, request)
        if response.status_code != 200:
            raise status_error(self._where, response.status_code, response.headers, text, self._key_name)
        try:
            return _reply(from_json(text))
        except ValueError, LookupError, TypeError, AttributeError:
            raise ModelError(
                f'{self._where} did not answer with a chat completion: "{shorten(text, 120)}". Check the URL.'
            ) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _post(self, body: dict[str, Any]) -> tuple[httpx2.Response, str]:
        content = bytearray()
        try:
            async with self._client.stream("POST", self._url, json=body) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_RESPONSE_BYTES:
                        raise ModelError(f"{self._where} sent over {MAX_RESPONSE_BYTES:,} bytes. Check that server.")
        except httpx2.HTTPError as error:
            detail = shorten(str(error) or type(error).__name__, 100)
            raise TransientError(
                f"Could not reach {self._where} ({detail}). Start that server, or correct its URL."
            ) from None
        return response, content.decode(errors="replace")

    def _body(self, model: str, request: Request) -> dict[str, Any]:
        refused = self._refused[model]
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: dict[str, Any] = {"model": model, "messages": [*system, *map(_message, request.messages)]}
        newer = self._url.startswith(OPENAI_URL) or "max_tokens" in refused
        body["max_completion_tokens" if newer else "max_tokens"] = request.max_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        if request.schema and "response_format" not in refused:
            schema = {"name": "answer", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if (
            request.temperature is not None
            and "temperature" not in refused
            and not model.startswith(_FIXED_TEMPERATURE)
        ):
            body["temperature"] = request.temperature
        return body


def _message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        sent["tool_call_id"] = message.tool_use_id
    if message.wav:
        audio = {"data": base64.b64encode(message.wav).decode(), "format": "wav"}
        sent["content"] = [{"type": "text", "text": message.text}, {"type": "input_audio", "input_audio": audio}]
    if message.tool_uses:
        sent["content"] = message.text or None
        sent["tool_calls"] = [
            {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": as_text(use.arguments)}}
            for use in message.tool_uses
        ]
    return sent


def _reply(data: Any) -> Reply:
    choice, counts = data["choices"][0], data.get("usage") or {}
    said = choice["message"]
    uses = [_tool_use(index, call) for index, call in enumerate(said.get("tool_calls") or ())]
    cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    usage = Usage(
        input_tokens=(counts.get("prompt_tokens") or 0) - cached,
        output_tokens=counts.get("completion_tokens") or 0,
        cache_read_tokens=cached,
    )
    content = said.get("content") or said.get("refusal") or ""
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    if text.lstrip().startswith("<think>"):  # some servers leave a model's reasoning in its reply
        text = text.partition("</think>")[2].lstrip()
    message = Message("assistant", text, uses)
    if said.get("refusal") or choice.get("finish_reason") == "content_filter":
        return Reply(message, "refused", usage)
    return Reply(message, "cut_off" if choice.get("finish_reason") == "length" else "done", usage)


def _tool_use(index: int, call: Any) -> ToolUse:
    use = ToolUse(call.get("id") or f"call_{index}", call["function"]["name"], {})
    sent = call["function"].get("arguments") or {}
    try:
        arguments = from_json(sent) if isinstance(sent, str) else sent
    except ValueError:
        arguments = None
    if isinstance(arguments, dict):
        use.arguments = arguments
    else:
        use.malformed = as_text(sent)
    return use
