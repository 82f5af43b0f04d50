"""Checking that an agent can be reached, and importing and exporting endpoints."""

from agenttest_sdk.operation import Operations


class SetupOperations(Operations):
    pass
