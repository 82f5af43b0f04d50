"""A suggested test, and why it is suggested."""

from typing import Any, Literal

from pydantic import Field

from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.record import Record

MOST_WAITING = 10

Source = Literal["recommended", "coaching", "guard"]


class Suggestion(Record):
    id: str
    name: str
    source: Source = Field(description="`guard` checks that an applied change holds.")
    reason: str
    call_id: str | None = None
    quote: str | None = Field(default=None, description="Words that code found in that call.")
    test: dict[str, Any] | None = Field(default=None, description="Left out of a long reply: ask for it by id.")
    state: Literal["waiting", "accepted", "dismissed"] = "waiting"
    test_id: str | None = Field(default=None, description="What it was saved as.")
    problem: str | None = Field(default=None, description="Why it could not be saved.")


def suggestion_id(agent: str, *about: object) -> str:
    """The same for the same idea, so that one that was dismissed does not come back."""
    return f"sug_{content_hash([agent, *about])[:12]}"
