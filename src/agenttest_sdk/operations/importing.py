"""Importing calls and agents."""

from agenttest_sdk.operation import Operations


class ImportOperations(Operations):
    pass
