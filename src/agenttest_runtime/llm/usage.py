"""Tokens and what they cost."""

from typing import TYPE_CHECKING

from pydantic import Field

from agenttest_runtime.record import Record

if TYPE_CHECKING:
    from agenttest_runtime.definitions.config import Price

# US dollars for a million input and output tokens. [prices] in agenttest.toml adds to these and overrides them.
_LIST_PRICES = {
    "anthropic:claude-haiku-4-5": (1, 5),
    "anthropic:claude-sonnet-4-6": (3, 15),
    "anthropic:claude-opus-4-5": (5, 25),
    "anthropic:claude-opus-4-6": (5, 25),
}
_CACHE_READ, _CACHE_WRITE = 0.1, 1.25


class Usage(Record):
    requests: int = 0
    input_tokens: int = Field(default=0, description="Without those read from or written to the prompt cache.")
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = Field(default=0.0, description="None when a model's price is not known.")

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def add(self, other: Usage) -> None:
        self.requests += other.requests
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cache_read_tokens += other.cache_read_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.cost_usd = (
            None if self.cost_usd is None or other.cost_usd is None else round(self.cost_usd + other.cost_usd, 8)
        )


def cost_of(model: str, usage: Usage, prices: dict[str, Price]) -> float | None:
    read = written = None
    if price := prices.get(model):
        given, made, read, written = price.input, price.output, price.cache_read, price.cache_write
    elif listed := next((pair for name, pair in _LIST_PRICES.items() if model.startswith(name)), None):
        given, made = listed
    else:
        return None
    return (
        usage.input_tokens * given
        + usage.output_tokens * made
        + usage.cache_read_tokens * (given * _CACHE_READ if read is None else read)
        + usage.cache_write_tokens * (given * _CACHE_WRITE if written is None else written)
    ) / 1e6
