"""Load tests."""

from agenttest_sdk.operation import Operations


class PerfOperations(Operations):
    pass
