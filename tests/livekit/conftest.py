import pytest

from tests.livekit.exchange import Exchange, unavailable


@pytest.fixture(scope="session")
def can_exchange():
    from agenttest_runtime.speech.recognition import recogniser
    from agenttest_runtime.speech.synthesis import synthesize

    if reason := unavailable():
        pytest.skip(f"Calls through LiveKit are not tested. {reason}")
    synthesize("Hello.")  # models cannot be fetched from inside an exchange
    recogniser()


@pytest.fixture(scope="module")
def exchange(can_exchange, tmp_path_factory):
    with Exchange(tmp_path_factory.mktemp("exchange")) as started:
        yield started
