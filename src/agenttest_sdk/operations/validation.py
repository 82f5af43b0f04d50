"""Checking the facts that an agent states."""

from agenttest_sdk.operation import Operations


class ValidationOperations(Operations):
    pass
