"""Voices, noises, and what this machine needs for calls."""

from agenttest_sdk.operation import Operations


class VoiceOperations(Operations):
    pass
