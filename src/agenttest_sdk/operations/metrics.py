"""The metric catalogue, custom metrics, profiles, traces and calibration."""

from agenttest_sdk.operation import Operations


class MetricOperations(Operations):
    pass
