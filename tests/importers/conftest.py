import json

import pytest

from agenttest_runtime.importers import api
from agenttest_runtime.importers.files import read_calls
from tests.support.platforms import KEY, ElevenLabs, Retell, Vapi
from tests.support.salesforce_server import Salesforce

SERVERS = {"vapi": Vapi, "retell": Retell, "elevenlabs": ElevenLabs, "agentforce": Salesforce}


@pytest.fixture
def saved(folder):
    """`saved(content, name)` writes a file in the workspace: text and bytes as they are, anything else as JSON."""

    def save(content, name="export.json"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        return folder.write(name, content.encode() if isinstance(content, str) else content)

    return save


@pytest.fixture
def read(saved):
    return lambda content, name="export.json", **options: list(read_calls([saved(content, name)], **options))


@pytest.fixture
def platform(folder, serve, monkeypatch):
    """`platform(name)` starts that platform's server. Its `home` is an agent's `platform` there."""
    monkeypatch.setenv("AGENTTEST_SECRET_PLATFORM_KEY", KEY)
    monkeypatch.setattr(api, "FIRST_WAIT", 0.001)
    folder.configure(secrets={"PLATFORM_KEY": ["127.0.0.1"]})

    def start(name):
        server = SERVERS[name]()
        server.home = {"name": name, "agent_id": "a1", "base_url": serve(server.handle), "secret": "PLATFORM_KEY"}
        return server

    return start
