"""The time in which input past a limit must be refused."""

import time
from contextlib import contextmanager


@contextmanager
def quickly():
    """It counts CPU time, which other work on the machine does not stretch."""
    began = time.process_time()
    yield
    assert time.process_time() - began < 1
