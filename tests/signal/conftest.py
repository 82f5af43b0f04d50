import pytest

from tests.support.folders import shared_data


@pytest.fixture
def recordings():
    """The public recordings that calls are built from."""
    for name in ("harper-valley", "vapi-barge-in", "ami-overlap", "p835-mos", "dtmf-audio", "hold-music"):
        shared_data(name)
    return shared_data("asterisk-prompts").parent
