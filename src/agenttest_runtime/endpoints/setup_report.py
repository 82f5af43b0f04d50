"""What trying a connection showed."""

from typing import Literal

from pydantic import Field

from agenttest_runtime.errors import Blame
from agenttest_runtime.record import Record


class Exchange(Record):
    phase: str
    request: str
    headers: dict[str, str]
    body: str | None = None
    status: int
    response: str
    duration_ms: int


class SetupReport(Record):
    status: Literal["works", "broken", "not_dialled"]
    via: str
    destination: str
    problem: str | None = None
    blame: Blame | None = None
    transcript: list[str] = []
    proposed: dict[str, str] = Field(default={}, description="Keys to set on the connection.")
    notes: list[str] = []
    exchanges: list[Exchange] = Field(default=[], description="An http connection's requests, with secrets masked.")

    @property
    def ok(self) -> bool:
        return self.status != "broken"
