"""One time that a schedule fired."""

from datetime import datetime

from agenttest_runtime.record import Record


class Firing(Record):
    due: datetime
    status: str = "running"
    run_id: str | None = None
    note: str | None = None
