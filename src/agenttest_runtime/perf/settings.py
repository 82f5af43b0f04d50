"""What a load test is asked to do."""

from agenttest_runtime.record import Record

RAMP = 5.0
MIN_LOAD = 90.0
MIN_SUCCESS = 95.0


class Settings(Record):
    target: int
    hold_seconds: float
    ramp: float = RAMP
    stepped: bool = False
    max_minutes: float | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    cost_per_minute: float | None = None
    min_load: float = MIN_LOAD
    min_success: float = MIN_SUCCESS
    max_p95_ms: float | None = None
