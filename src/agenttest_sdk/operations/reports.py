"""Reports, comparisons and the go-live assessment."""

from agenttest_sdk.operation import Operations


class ReportOperations(Operations):
    pass
