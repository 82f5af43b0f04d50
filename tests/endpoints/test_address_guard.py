"""The address guard, with a fake resolver and transport. No socket is opened and no name is looked up."""

import socket
from contextlib import suppress
from ipaddress import ip_address

import httpx2
import pytest

from agenttest_runtime.definitions.request import HttpRequest
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError, NotAllowedError
from agenttest_runtime.safety.network import Network
from agenttest_runtime.safety.secrets import Secrets

pytestmark = pytest.mark.anyio

PUBLIC = "93.184.216.34"
NAMES = {
    "agent.example": [PUBLIC],
    "other.example": [PUBLIC],
    "inside.example": ["10.0.0.5"],
    "both.example": [PUBLIC, "10.0.0.5"],
    "metadata.example": ["169.254.169.254"],
}
PRIVATE = [
    "10.0.0.5",
    "167772165",
    "0xa000005",
    "012.0.0.5",
    "10.5",
    "[::ffff:10.0.0.5]",
    "[64:ff9b::a00:5]",
    "[fd00::1]",
]
PRIVATE += ["inside.example", "INSIDE.example.", "both.example", "agent.example@10.0.0.5", "100.64.0.1", "127.0.0.2"]
NEVER = [
    "169.254.169.254",
    "2852039166",
    "0xa9.0xfe.0xa9.0xfe",
    "[::ffff:a9fe:a9fe]",
    "[2002:a9fe:a9fe::]",
    "[fe80::1]",
]
NEVER += ["metadata.example", "0.0.0.0", "0", "[::]", "100.100.100.200", "[fd00:ec2::254]"]


class Pretend(Network):
    def __init__(self, folder):
        workspace = Workspace(folder.root)
        super().__init__(workspace, Secrets(workspace), self.resolve)
        self.reached, self.lookups = [], 0

    async def resolve(self, host):
        """Reads numeric spellings as the system's resolver does."""
        self.lookups += 1
        with suppress(ValueError):
            return [str(ip_address(host))]
        return NAMES.get(host.rstrip(".")) or [socket.inet_ntoa(socket.inet_aton(host))]

    def transport(self, secure):
        def answer(request):
            self.reached.append((request.url.host, request.headers["host"]))
            away = request.url.params.get("to")
            return httpx2.Response(307, headers={"location": away}) if away else httpx2.Response(200)

        return httpx2.MockTransport(answer)

    async def get(self, url, **keys):
        return await self.client().send(HttpRequest(url=url, **keys), {})


@pytest.mark.parametrize("redirected", [False, True])
@pytest.mark.parametrize("host", PRIVATE + NEVER)
async def test_no_spelling_reaches_an_address_that_is_not_allowed(folder, host, redirected):
    if host in NEVER:
        folder.configure(allow={"hosts": ["0.0.0.0/0", "::/0", host.strip("[]")]})
    network = Pretend(folder)
    with pytest.raises(AgentTestError, match=r"private address|never reachable|not a valid URL|Invalid"):
        await network.get(f"http://agent.example/?to=http://{host}/" if redirected else f"http://{host}/")
    assert network.reached == [(PUBLIC, "agent.example")] * redirected


@pytest.mark.parametrize("entry", ["inside.example", "*.example", "10.0.0.5", "10.0.0.0/8"])
async def test_a_listed_host_is_reached_at_the_address_that_was_checked(folder, entry):
    folder.configure(allow={"hosts": [entry]})
    network = Pretend(folder)
    await network.get("http://inside.example/?to=/again")
    assert (network.reached, network.lookups) == ([("10.0.0.5", "inside.example")] * 2, 1)


async def test_a_secret_does_not_follow_a_redirect_to_another_host(folder, monkeypatch):
    monkeypatch.setenv("AGENTTEST_SECRET_KEY", "hunter2-hunter2")
    folder.configure(secrets={"KEY": ["agent.example"]})
    network = Pretend(folder)
    with pytest.raises(NotAllowedError, match=r"may not go to other\.example"):
        await network.get("http://agent.example/?to=http://other.example/", headers={"X-Key": "{{secret.KEY}}"})
    assert len(network.reached) == 1


@pytest.mark.parametrize("place", ["file:///etc/passwd", "ftp://other.example/"])
async def test_a_redirect_to_another_scheme_is_refused(folder, place):
    network = Pretend(folder)
    with pytest.raises(AgentTestError):
        await network.get(f"http://agent.example/?to={place}")
    assert len(network.reached) == 1
