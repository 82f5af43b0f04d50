import pytest

from tests.support.agents import deploy, ok


@pytest.fixture
def deployed(folder, serve):
    """An HTTP agent that answers OK."""
    deploy(folder, serve(ok), tool_calls="$.tool_calls")
