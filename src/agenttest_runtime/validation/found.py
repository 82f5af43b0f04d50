"""What a lookup found."""

from typing import Any, Literal

from pydantic import Field

from agenttest_runtime.errors import Blame
from agenttest_runtime.record import Record


class Truth(Record):
    label: str
    status: Literal["fetched", "path_missing", "fetch_failed"]
    value: Any = None
    earlier: list[Any] = Field(default=[], description="Other values that the same tool returned in the call.")
    others: list[Any] = Field(default=[], exclude=True, description="What any tool returned under the same key.")
    source: str
    json_path: str
    reason: str | None = None
    blame: Blame | None = None


class Lookup(Record):
    """One endpoint's request and what came of it, with secrets masked."""

    endpoint: str
    request: str | None = None
    http_status: int | None = None
    duration_ms: int | None = None
    facts: list[Truth] = []
