"""Schedules and pruning."""

from agenttest_sdk.operation import Operations


class TeamOperations(Operations):
    pass
