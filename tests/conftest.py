import os
import signal
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from agenttest_cli.demo.server import serving
from agenttest_sdk import AgentTest
from tests.support.folders import Folder
from tests.support.postgres import postgres
from tests.support.servers import FakeModels, app_of

# No test can reach a paid model, a real LiveKit project or the developer's own workspace, and nothing phones home.
for variable in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "LIVEKIT_", "AGENTTEST_"))]:
    if not variable.startswith("AGENTTEST_TESTS_"):
        del os.environ[variable]
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"
# A shell ignores Ctrl-C for a job in the background, and the commands that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "workspace")


@pytest.fixture
def sdk(folder):
    with AgentTest(folder) as client:
        yield client


@pytest.fixture
def serve():
    """`serve(handle)` or `serve(app=asgi)` starts a real server on loopback, and gives its URL."""
    with ExitStack() as stack:
        yield lambda handle=None, app=None: f"http://127.0.0.1:{stack.enter_context(serving(app or app_of(handle)))}"


@pytest.fixture
def models(folder, serve):
    fake = FakeModels()
    roles = {role: f"fake:{role}" for role in ("agent", "caller", "judge", "author")}
    folder.configure(providers={"fake": {"base_url": serve(fake.handle)}}, models={**roles, "retries": 0})
    return fake


@pytest.fixture(scope="session")
def database_server():
    with postgres() as server:
        yield server


@pytest.fixture
def team(folder, database_server):
    """The workspace, on PostgreSQL and handing its work to workers."""
    folder.configure(storage={"url": database_server.new_database()}, team={"workers": True})
    return folder
