"""Tests that write themselves, and the playground."""

from agenttest_sdk.operation import Operations


class AuthoringOperations(Operations):
    pass
