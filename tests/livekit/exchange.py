"""A telephone exchange of our own: Redis, the LiveKit server and its SIP service, in a network namespace.

Nothing inside can reach anything outside, and the reverse, so whatever takes part in a call is started through
`Exchange.start` or `Exchange.run`. To run any command inside a new exchange:

    python -m tests.livekit.exchange python benchmarks/some_benchmark.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAMS = ("livekit-server", "livekit-sip", "redis-server", "sipp", "ip", "ss", "unshare", "nsenter", "setpriv")
SIP_ADDRESS = "127.0.0.1:5060"
KEY, SECRET = "tests", "a-secret-for-tests-in-a-closed-network"
VARIABLES = {"LIVEKIT_URL": "ws://127.0.0.1:7880", "LIVEKIT_API_KEY": KEY, "LIVEKIT_API_SECRET": SECRET}

_NEW_NAMESPACE = ["unshare", "--user", "--map-root-user", "--net"]
_DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]
_NODE = "10.77.0.1"
# WebRTC does not use loopback, so there is also an interface that leads nowhere.
_NETWORK = f"""
    ip link set lo up && ip link add name near type veth peer name far && ip address add {_NODE}/24 dev near &&
    ip link set near up && ip link set far up && echo ready && exec cat
"""
_SHARED = {"redis": {"address": "127.0.0.1:6379"}, "logging": {"level": "warn"}}
_SERVER = _SHARED | {
    "port": 7880,
    "bind_addresses": ["127.0.0.1"],
    "keys": {KEY: SECRET},
    # Without a STUN server of its own, the server would hand its clients public ones.
    "rtc": {"node_ip": _NODE, "udp_port": 7882, "use_external_ip": False, "stun_servers": [f"{_NODE}:3478"]},
}
_SIP = _SHARED | {
    "api_key": KEY,
    "api_secret": SECRET,
    "ws_url": VARIABLES["LIVEKIT_URL"],
    "listen_ip": "127.0.0.1",
    "nat_1_to_1_ip": "127.0.0.1",
    "rtp_port": "10000-20000",
}


def unavailable():
    """Why no exchange can be started on this machine, or None."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        return f"Not on PATH: {', '.join(missing)}."
    tried = subprocess.run([*_NEW_NAMESPACE, "true"], capture_output=True, text=True)
    return f"No network namespace can be made here: {tried.stderr.strip()}" if tried.returncode else None


class Exchange:
    """`max_cpu` is the machine's load above which the SIP service refuses calls. Its own default is 0.9."""

    def __init__(self, folder, max_cpu=1.0):
        self.folder = Path(folder)
        self.processes = {}
        self._sip = _SIP | {"max_cpu_utilization": max_cpu}

    def __enter__(self):
        self._holder = subprocess.Popen(
            [*_NEW_NAMESPACE, "sh", "-c", _NETWORK], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        try:
            assert self._holder.stdout.readline(), "The namespace's network could not be set up."
            self.start("redis", ["redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", self.folder], port=6379)
            self.start("livekit-sip", ["livekit-sip", "--config-body", json.dumps(self._sip)])
            self.start("livekit-server", ["livekit-server", "--config-body", json.dumps(_SERVER)], port=7880)
            self.wait_for_port("livekit-sip", 5060)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes.values()):
            process.kill()
            process.wait()
        self._holder.communicate()

    def command(self, arguments):
        """The command line that runs `arguments` inside, as the same process."""
        enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--net", "--preserve-credentials"]
        return [*enter, *_DIES_WITH_US, *map(str, arguments)]

    def environment(self, **more):
        return os.environ | VARIABLES | {"PYTHONPATH": str(ROOT), "ORT_DISABLE_TELEMETRY": "1"} | more

    def run(self, arguments, **options):
        return subprocess.run(self.command(arguments), **{"env": self.environment(), **options})

    def start(self, name, arguments, port=None, **options):
        """Start a process that ends with the exchange at the latest. Its output is `log(name)`."""
        with (self.folder / f"{name}.log").open("wb") as log:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": self.folder}
            self.processes[name] = subprocess.Popen(
                self.command(arguments), **{**defaults, "env": self.environment(), **options}
            )
        if port:
            self.wait_for_port(name, port)
        return self.processes[name]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def wait_for_port(self, name, port):
        self.wait_until(name, lambda: self.run(["ss", "-Hlntu", f"sport = {port}"], capture_output=True).stdout)

    def wait_until(self, name, ready, seconds=60):
        """Wait for something that the process `name` should bring about."""
        deadline = time.monotonic() + seconds
        while not ready():
            assert self.processes[name].poll() is None, f"{name} ended:\n{self.log(name)}"
            assert time.monotonic() < deadline, f"{name} took too long:\n{self.log(name)}"
            time.sleep(0.05)


if __name__ == "__main__":
    if reason := unavailable():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as temporary, Exchange(temporary) as exchange:
        sys.exit(exchange.run(sys.argv[1:]).returncode)
