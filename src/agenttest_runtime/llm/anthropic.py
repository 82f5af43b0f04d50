"""Anthropic's models, through its SDK."""

from typing import Any

import anthropic

from agenttest_runtime.errors import ModelError
from agenttest_runtime.llm.base import Message, Provider, Reply, Request, ToolUse, TransientError, status_error
from agenttest_runtime.llm.usage import Usage

# Later Claude models refuse a temperature, and the SDK no longer has the parameter.
_TAKE_TEMPERATURE = ("claude-haiku-4-5", "claude-sonnet-4-5", "claude-sonnet-4-6", "claude-opus-4-5", "claude-opus-4-6")
_CACHED = {"type": "ephemeral"}


class AnthropicProvider(Provider):
    def __init__(self) -> None:
        self._client = anthropic.AsyncAnthropic(max_retries=0, timeout=None, open_telemetry=False)

    async def complete(self, model: str, request: Request) -> Reply:
        try:
            answer = await self._client.messages.create(model=model, **_options(model, request))
        except anthropic.APIStatusError as error:
            raise status_error(
                "Anthropic", error.status_code, error.response.headers, error.response.text, "ANTHROPIC_API_KEY"
            ) from None
        except anthropic.APIError as error:
            raise TransientError(
                f"Could not reach {self._client.base_url} ({error.message}). Check the network."
            ) from None
        if not isinstance(answer, anthropic.types.Message) or answer.content is None:
            raise ModelError(f"{self._client.base_url} did not answer as Anthropic does. Check ANTHROPIC_BASE_URL.")
        message = Message(
            "assistant",
            "".join(block.text for block in answer.content if block.type == "text"),
            [ToolUse(block.id, block.name, dict(block.input)) for block in answer.content if block.type == "tool_use"],
        )
        if any(block.type in ("thinking", "redacted_thinking") for block in answer.content):
            message.native = [block.model_dump(exclude_none=True) for block in answer.content]
        usage = Usage(
            input_tokens=answer.usage.input_tokens,
            output_tokens=answer.usage.output_tokens,
            cache_read_tokens=answer.usage.cache_read_input_tokens or 0,
            cache_write_tokens=answer.usage.cache_creation_input_tokens or 0,
        )
        if answer.stop_reason in ("max_tokens", "model_context_window_exceeded", "schema_enforcement_failed"):
            return Reply(message, "cut_off", usage)
        return Reply(message, "refused" if answer.stop_reason == "refusal" else "done", usage)

    async def aclose(self) -> None:
        await self._client.close()


def _options(model: str, request: Request) -> dict[str, Any]:
    options: dict[str, Any] = {"max_tokens": request.max_tokens, "messages": _messages(request.messages)}
    if request.system:
        options["system"] = [{"type": "text", "text": request.system, "cache_control": _CACHED}]
    if len(request.messages) > 1:  # a conversation that grows: its next request starts with this one
        options["cache_control"] = _CACHED
    if request.tools:
        options["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools
        ]
    if request.schema:
        options["output_config"] = {
            "format": {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
        }
    if request.temperature is not None and model.startswith(_TAKE_TEMPERATURE):
        options["extra_body"] = {"temperature": min(request.temperature, 1)}
    return options


def _messages(messages: list[Message]) -> list[dict[str, Any]]:
    """The results of one turn's tool calls must share a message, so neighbours of one role are joined."""
    joined: list[dict[str, Any]] = []
    for message in messages:
        if message.wav:
            raise ModelError("Anthropic's models do not take audio. Name another in [models] audio_judge.")
        blocks: list[dict[str, Any]]
        if message.role == "tool":
            result = {"tool_use_id": message.tool_use_id, "content": message.text, "is_error": message.is_error}
            blocks = [{"type": "tool_result", **result}]
        else:
            blocks = [{"type": "text", "text": message.text}] if message.text.strip() else []
            blocks += [
                {"type": "tool_use", "id": u.id, "name": u.name, "input": u.arguments} for u in message.tool_uses
            ]
        role = "assistant" if message.role == "assistant" else "user"
        if joined and joined[-1]["role"] == role:
            joined[-1]["content"] += message.native or blocks
        elif blocks:
            joined.append({"role": role, "content": list(message.native or blocks)})
    return joined
