"""The base of everything that we produce and store, as opposed to what users write."""

import os
import time
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Validators are built on first use, which keeps start-up quick."""

    model_config = ConfigDict(defer_build=True)


def new_id(prefix: str) -> str:
    """An id that sorts by the time it was made."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{os.urandom(4).hex()}"


def first_id(prefix: str, moment: datetime) -> str:
    """Ids made before `moment` sort before this."""
    return f"{prefix}_{max(0, int(moment.timestamp() * 1e6)):013x}"


def time_of(made_id: str) -> datetime:
    return datetime.fromtimestamp(int(made_id.rpartition("_")[2][:13], 16) / 1e6, UTC)


def now() -> datetime:
    return datetime.now(UTC)
