"""The one way to a model: it picks the provider, and adds deadlines, retries, limits, masking and metering."""

import asyncio
import json
import os
import random
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError, Fault, ModelError, nearest, shorten
from agenttest_runtime.llm.base import Message, Provider, Reply, Request, TransientError
from agenttest_runtime.llm.limiter import Limiter
from agenttest_runtime.llm.usage import Usage, cost_of
from agenttest_runtime.prompts import prompt
from agenttest_runtime.safety.secrets import Secrets

DEFAULT_MODEL = "anthropic:claude-haiku-4-5"
LONGEST_WAIT = 30.0

Role = Literal["judge", "caller", "agent", "author", "audio_judge"]


class MalformedAnswer(ModelError):
    """The model answered, but not in the form that was asked for."""


@dataclass
class Budget:
    """The tokens that one run may use. Requests in flight when it runs out still finish."""

    most: int | None = None
    used: Usage = field(default_factory=Usage)

    def require_more(self) -> None:
        if self.most is not None and self.used.tokens >= self.most:
            raise Fault("test", f"The run used up its {self.most:,} tokens. Raise [limits] tokens in agenttest.toml.")


class Gateway:
    def __init__(
        self, workspace: Workspace, secrets: Secrets, team_slot: Callable[[str, int], AbstractAsyncContextManager[None]]
    ) -> None:
        self._team_slot = team_slot
        self._workspace = workspace
        self._secrets = secrets
        self._providers: dict[tuple[str, str], tuple[Provider, Limiter]] = {}

    def name_for(self, role: Role) -> str | None:
        """The model that plays a part, or None when there is neither a setting nor a key."""
        models = self._workspace.config.models
        if named := getattr(models, role) or (models.judge if role == "author" else None):
            return str(named)
        return DEFAULT_MODEL if role != "audio_judge" and _anthropic_key() else None

    async def complete(self, name: str, request: Request) -> Reply:
        settings = self._workspace.config.models
        provider, limiter = await self._provider(name)
        mask = self._secrets.mask
        messages = [replace(message, text=mask(message.text)) for message in request.messages]
        request = replace(request, system=mask(request.system), messages=messages)
        failures = 0
        while True:
            try:
                team_slot = self._team_slot(name.partition(":")[0], settings.concurrency)
                async with limiter.slot(), team_slot, asyncio.timeout(settings.timeout):
                    reply = await provider.complete(name.partition(":")[2], request)
            except TimeoutError:
                failures += max(1, settings.retries)  # a time-out is slow, so it is tried only once more
                if failures > settings.retries:
                    raise ModelError(
                        f"{name} did not answer within {settings.timeout:g} s. Raise [models] timeout."
                    ) from None
            except TransientError as error:
                if (failures := failures + 1) > settings.retries:
                    raise ModelError(mask(f"{error} That was try {failures}.")) from None
                pause = 0.25 * 2**failures if error.retry_after is None else error.retry_after
                await asyncio.sleep(min(LONGEST_WAIT, pause * random.uniform(1, 1.25)))
            except ModelError as error:
                raise ModelError(mask(str(error))) from None
            else:
                reply.usage.requests = 1
                reply.usage.cost_usd = cost_of(name, reply.usage, self._workspace.config.prices)
                return reply

    def require(self, name: str) -> tuple[str, str | None, str]:
        """Check that a model can be reached at all. Returns its base URL, its key and the key's variable."""
        kind, providers = name.partition(":")[0], self._workspace.config.providers
        if kind in providers:
            url, variable = providers[kind].base_url, providers[kind].api_key_env or ""
            key, needs_key = os.environ.get(variable), bool(variable)
        elif kind == "openai":
            from agenttest_runtime.llm.openai import OPENAI_URL

            url, variable = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL, "OPENAI_API_KEY"
            key, needs_key = os.environ.get(variable), url == OPENAI_URL
        elif kind == "anthropic":
            url, variable, key, needs_key = "", "ANTHROPIC_API_KEY", _anthropic_key(), True
        else:
            raise DefinitionError(
                f"There is no model provider '{kind}'. {nearest(kind, ['anthropic', 'openai', *providers])}"
            )
        if needs_key and not key:
            raise Fault("test", f"{name} needs a key. Set {variable}, or choose a model that runs locally.")
        return url, key, variable or "[providers] api_key_env"

    async def aclose(self) -> None:
        for provider, _ in self._providers.values():
            await provider.aclose()

    async def _provider(self, name: str) -> tuple[Provider, Limiter]:
        url, key, variable = self.require(name)
        identity = url, key or ""
        if identity not in self._providers:
            # Anthropic's SDK takes over a second to import, which must not stall the calls that are going on.
            module = await asyncio.to_thread(import_module, f"agenttest_runtime.llm.{'openai' if url else 'anthropic'}")
            if identity not in self._providers:
                # Local servers are given placeholders such as "none" and "lm-studio", which are not secrets.
                if key and len(key) >= (8 if key.startswith("sk-") or any(map(str.isdecimal, key)) else 12):
                    self._secrets.hide(key, variable)
                provider = module.OpenAIProvider(url, key, variable) if url else module.AnthropicProvider()
                self._providers[identity] = provider, Limiter(self._workspace.config.models.concurrency)
        return self._providers[identity]


def _anthropic_key() -> str | None:
    return os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")


@dataclass
class MeteredModel:
    """A model whose requests are charged to one result and to its run's budget."""

    name: str
    gateway: Gateway
    usage: Usage
    budget: Budget

    async def complete(self, request: Request) -> Reply:
        self.budget.require_more()
        reply = await self.gateway.complete(self.name, request)
        self.usage.add(reply.usage)
        self.budget.used.add(reply.usage)
        return reply

    async def ask[Answer: BaseModel](
        self,
        answer: type[Answer],
        system: str,
        text: str,
        *,
        max_tokens: int = 4096,
        temperature: float | None = None,
        wav: bytes | None = None,
    ) -> Answer:
        """Ask for one JSON object. Every field is asked for; give a field a default to forgive its absence."""
        schema, form = _form(answer)
        messages = [Message("user", text, wav=wav)]
        reply = await self.complete(Request(f"{system}\n\n{form}", messages, [], schema, max_tokens, temperature))
        said = reply.message.text
        if reply.stop != "done":
            raise MalformedAnswer(f"{self.name} {'refused to answer' if reply.stop == 'refused' else 'was cut off'}.")
        try:
            return answer.model_validate_json(said[said.find("{") : said.rfind("}") + 1])  # some servers add a fence
        except ValidationError:
            raise MalformedAnswer(
                f'{self.name} did not answer in the JSON asked for: "{shorten(said, 100)}".'
            ) from None


@cache
def _form(answer: type[BaseModel]) -> tuple[dict[str, Any], str]:
    schema = _strict(answer.model_json_schema())
    return schema, prompt("answer_form", schema=json.dumps(schema, separators=(",", ":")))


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema as constrained decoding wants it: closed objects whose keys are all required."""
    strict = {key: value for key, value in schema.items() if key not in ("default", "title")}
    for key in strict.keys() & {"properties", "$defs"}:
        strict[key] = {name: _strict(value) for name, value in strict[key].items()}
    if "anyOf" in strict:
        strict["anyOf"] = [_strict(choice) for choice in strict["anyOf"]]
    if "items" in strict:
        strict["items"] = _strict(strict["items"])
    if "properties" in strict:
        strict |= {"required": list(strict["properties"]), "additionalProperties": False}
    return {"$ref": strict["$ref"]} if "$ref" in strict else strict
