import re
import shutil
import subprocess

import pytest

from tests.support.agents import SAYS_OK, deploy, ok
from tests.support.folders import AGENTTEST


def addresses_tried(folder, *args):
    """Every IP address and port that the command, its threads and its children connect or send to."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed.")
    log = folder.root / "trace"
    watched = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-s", "0", "-o", log]
    subprocess.run([*watched, *AGENTTEST, *args], cwd=folder.root, check=True, capture_output=True)
    return {(host, int(port)) for port, host in re.findall(r'sin6?_port=htons\((\d+)\).*?"([^"]+)"', log.read_text())}


def test_a_run_reaches_only_its_agent(folder, serve):
    url = serve(ok)
    deploy(folder, url)
    folder.test("t", checks=SAYS_OK)
    assert addresses_tried(folder, "run", "clinic", "--html", "report.html") == {
        ("127.0.0.1", int(url.rpartition(":")[2]))
    }
