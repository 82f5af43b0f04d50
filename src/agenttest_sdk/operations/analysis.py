"""Scoring recordings and stored calls."""

from agenttest_sdk.operation import Operations


class AnalysisOperations(Operations):
    pass
