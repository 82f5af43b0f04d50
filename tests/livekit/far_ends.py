"""Starting what answers calls inside an exchange, and calling it. The benchmarks use this too."""

import json
import sys

from agenttest_sdk import AgentTest
from tests.livekit import sipp
from tests.support.folders import Folder

NUMBER = "+15555550100"
DELAYS_MS = (300, 700, 2500)
_MODULE = [sys.executable, "-m"]


def inside(exchange, *arguments):
    """What a program of inside.py prints."""
    done = exchange.run([*_MODULE, "tests.livekit.inside", *arguments], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return json.loads(done.stdout)


def call_agents(exchange, workspace, agents):
    """Run these agents' tests at once. Gives each one's calls."""
    ids = inside(exchange, "run", workspace, *agents)
    with AgentTest(workspace) as client:
        return {agent: [client.get_call(id) for id in each] for agent, each in ids.items()}


def left_over(exchange):
    return [name for name in inside(exchange, "made") if name.startswith("agenttest")]


def start_steady(exchange, name, *arguments, words="All right."):
    """A steady_agent.py that replies with `words`, or with a tone. Follow it with `wait_for_steady`.

    Start the words with a vowel: a phone line carries next to nothing of an opening "s".
    """
    reply = []
    if words:
        from agenttest_runtime.audio.wav import write_wav
        from agenttest_runtime.speech.synthesis import synthesize

        reply = ["--reply", exchange.folder / f"{name}.wav"]
        write_wav(reply[1], [synthesize(words, "linda")], 16000)
    exchange.start(name, [*_MODULE, "tests.livekit.steady_agent", *reply, *arguments])


def wait_for_steady(exchange, name):
    exchange.wait_until(name, lambda: "ready" in exchange.log(name))


def printed(exchange, name):
    """The lines of JSON in a process's output."""
    return [json.loads(line) for line in exchange.log(name).splitlines() if line.startswith("{")]


def start_baresip(exchange, port):
    """A softphone that answers NUMBER, and logs each key. It also takes the next port."""
    (folder := exchange.folder / "baresip").mkdir()
    modules = "".join(f"module {name}.so\n" for name in ("g711", "aubridge"))
    apps = "".join(f"module_app {name}.so\n" for name in ("account", "menu"))
    audio = "audio_source aubridge,in\naudio_player aubridge,out\naudio_alert aubridge,bell\n"
    settings = f"module_path /usr/lib/baresip/modules\nsip_listen 127.0.0.1:{port}\nnet_interface 127.0.0.1\n"
    (folder / "config").write_text(settings + audio + modules + apps)
    (folder / "accounts").write_text(f"<sip:{NUMBER}@127.0.0.1>;regint=0;answermode=auto\n")
    exchange.start("baresip", ["stdbuf", "-oL", "baresip", "-f", folder, "-v"], port=port)


class Phonebook(Folder):
    """A workspace with one agent for each far end."""

    def __init__(self, root, exchange):
        super().__init__(root)
        self.exchange = exchange
        self.agents = []
        self.configure(allow={"numbers": [NUMBER], "sip": []})

    def add(self, name, connection, script=("Hello.",), **test):
        """Unless a test is about them, waits are short, and a busy machine does not void the call."""
        brisk = {"greeting_timeout": 0.5, "reply_timeout": 4, "max_late_ms": 60_000}
        self.agent(name, connections={"line": brisk | connection})
        self.test("call", script, name, **{"checks": [{"type": "finishes_within_turns", "turns": 20}], **test})
        self.agents.append(name)

    def allow(self, way):
        self.configure(allow={"sip": [*self.settings["allow"]["sip"], way]})

    def sip(self, name, port, scenario=None, **settings):
        """A connection through a trunk at `port`, where SIPp plays `scenario`."""
        if scenario:
            sipp.start(self.exchange, name, port, scenario)
        self.allow(address := f"127.0.0.1:{port}")
        return {"type": "sip", "number": NUMBER, "trunk": {"address": address, "from": "+15555550199"}, **settings}

    def call_all(self):
        return call_agents(self.exchange, self.root, self.agents)


def call_steady_agents(exchange, root, turns):
    """Call agents with each of DELAYS_MS, over SIP and in a room, all at once. They are named like `sip-300`."""
    start_steady(exchange, "worker", "worker", "steady")
    start_steady(exchange, "audio", "rtp", *(f"{6000 + delay}={delay}" for delay in DELAYS_MS))
    book = Phonebook(root, exchange)
    script = ["Hello there."] * turns
    for port, delay in enumerate(DELAYS_MS, 5070):
        book.add(f"sip-{delay}", book.sip(f"sip-{delay}", port, sipp.answers(6000 + delay)), script)
        book.add(f"room-{delay}", {"type": "room", "agent_name": "steady", "metadata": {"delay_ms": delay}}, script)
    wait_for_steady(exchange, "worker")
    wait_for_steady(exchange, "audio")
    return book.call_all()
